#pragma once

/* Which processes make up a target right now, be it one server, a Sentinel's primary or a Cluster. */

#include "invalidator/target/redis/node.h"
#include "invalidator/target/target.h"

struct topology;

/* `changed` is called when a node comes up, goes down or changes its role. The settings must outlast it. */
struct topology *topology_new(struct event_base *loop, const struct target_settings *settings,
                              void (*changed)(void *data), void *data, GError **error);
void topology_free(struct topology *topology);

bool topology_is_cluster(const struct topology *topology);
/* How many nodes a Cluster listed when it was last asked. */
unsigned topology_known_nodes(const struct topology *topology);
/* struct redis_node, primaries and others. A node can be freed whenever the loop runs, so keep its label instead. */
const GPtrArray *topology_nodes(const struct topology *topology);
struct redis_node *topology_find(const struct topology *topology, const char *label);
/* NULL if no one is known to have it. */
struct redis_node *topology_route(const struct topology *topology, struct bytes key);
/* The lowest slot of a node, or -1. */
int topology_first_slot(const struct topology *topology, const struct redis_node *node);
/* The node that a MOVED or ASK error from `asked` names. A MOVED also changes the route. */
struct redis_node *topology_redirect(struct topology *topology, const char *text, const char *asked_host);

struct target_health topology_health(const struct topology *topology);
