/* The handlers of docs/api.md. The router has checked the caller and the names in the query, and
 * has read the body of a PUT, POST or PATCH. Each handler answers, now or later. */
#ifndef SNAG_CONTROL_DAEMON_ROUTES_H
#define SNAG_CONTROL_DAEMON_ROUTES_H

#include "control/daemon/call.h"
#include "control/daemon/parts.h"

/* route_rules.c */
void route_list_rules(struct call *call);
void route_replace_rules(struct call *call);
void route_add_rule(struct call *call);
void route_clear_rules(struct call *call);
void route_read_rule(struct call *call);
void route_put_rule(struct call *call);
void route_adjust_rule(struct call *call);
void route_remove_rule(struct call *call);
void route_keys(struct call *call);
void route_chaos(struct call *call);
void route_capabilities(struct call *call);

/* route_state.c */
void route_read_state(struct call *call);
void route_change_state(struct call *call);

/* route_traffic.c */
void route_read_stats(struct call *call);
void route_reset_stats(struct call *call);
void route_history(struct call *call);
void route_events(struct call *call);
void route_list_connections(struct call *call);
void route_cut_connection(struct call *call);

/* route_metrics.c */
void route_metrics(struct call *call);

#endif
