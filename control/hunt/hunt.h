/* The commands that search for faults and run a finding again: see docs/hunt.md.
 * argv[0] is the command's name. Each returns the exit status. */
#ifndef SNAG_CONTROL_HUNT_HUNT_H
#define SNAG_CONTROL_HUNT_HUNT_H

int hunt_command(int argc, char **argv);
int replay_command(int argc, char **argv);

#endif
