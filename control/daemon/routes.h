/* The handlers of docs/api.md. The router has checked the caller and the names in the query, and
 * has read the body of a PUT, POST or PATCH. Each handler answers, now or later. */
#ifndef SNAG_CONTROL_DAEMON_ROUTES_H
#define SNAG_CONTROL_DAEMON_ROUTES_H

#include "control/daemon/api_request.h"
#include "control/daemon/parts.h"

/* route_rules.c */
void route_list_rules(struct api_request *call);
void route_replace_rules(struct api_request *call);
void route_add_rule(struct api_request *call);
void route_clear_rules(struct api_request *call);
void route_read_rule(struct api_request *call);
void route_put_rule(struct api_request *call);
void route_adjust_rule(struct api_request *call);
void route_remove_rule(struct api_request *call);

/* route_reference.c */
void route_keys(struct api_request *call);
void route_chaos(struct api_request *call);
void route_capabilities(struct api_request *call);

/* route_state.c */
void route_read_state(struct api_request *call);
void route_change_state(struct api_request *call);

/* route_traffic.c */
void route_read_stats(struct api_request *call);
void route_reset_stats(struct api_request *call);
void route_history(struct api_request *call);
void route_events(struct api_request *call);

/* route_connections.c */
void route_list_connections(struct api_request *call);
void route_cut_connection(struct api_request *call);

/* route_tls.c */
void route_ca(struct api_request *call);
void route_variables(struct api_request *call);

/* route_nodes.c */
void route_list_nodes(struct api_request *call);
void route_steer_service(struct api_request *call);
void route_partition(struct api_request *call);
void route_heal(struct api_request *call);

/* route_clock.c */
void route_read_clock(struct api_request *call);
void route_change_clock(struct api_request *call);

/* route_metrics.c */
void route_metrics(struct api_request *call);

/* route_cut.c */
void route_cut(struct api_request *call);

/* route_wait.c. The second answers all who wait. */
void route_wait(struct api_request *call);
void route_end_waits(struct daemon *daemon);

/* For a request that jobs_start has no room for. */
#define REASON_JOBS "%d changes are waiting for a name server, or the daemon is stopping"

#endif
