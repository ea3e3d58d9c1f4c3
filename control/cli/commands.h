/* The commands of `snag`. Each takes its own name as argv[0], and returns the status to exit with.
 */
#ifndef SNAG_CONTROL_CLI_COMMANDS_H
#define SNAG_CONTROL_CLI_COMMANDS_H

/* serve_commands.c */
int run_command(int argc, char **argv);
int daemon_command(int argc, char **argv);
int proxy_command(int argc, char **argv);
/* The relay processes that `proxy`, `run` and --tls start; not for users. */
int proxy_relay_command(int argc, char **argv);
int desk_command(int argc, char **argv);
int keeper_command(int argc, char **argv);

/* preload_commands.c */
int env_command(int argc, char **argv);
int ca_command(int argc, char **argv);
int doctor_command(int argc, char **argv);

/* rule_commands.c */
int add_command(int argc, char **argv);
int rm_command(int argc, char **argv);
int clear_command(int argc, char **argv);
int rules_command(int argc, char **argv);
int load_command(int argc, char **argv);
int check_command(int argc, char **argv);

/* switch_commands.c */
int on_command(int argc, char **argv);
int off_command(int argc, char **argv);
int spike_command(int argc, char **argv);
int cut_command(int argc, char **argv);
int wait_command(int argc, char **argv);

/* node_commands.c */
int nodes_command(int argc, char **argv);
int service_command(int argc, char **argv);
int partition_command(int argc, char **argv);
int heal_command(int argc, char **argv);
int clock_command(int argc, char **argv);

/* report_commands.c */
int stats_command(int argc, char **argv);
int conns_command(int argc, char **argv);
int events_command(int argc, char **argv);
int capabilities_command(int argc, char **argv);

#endif
