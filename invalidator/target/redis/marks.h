/* Where a mark lies in Redis: under one name on every primary, and on a Cluster in the node's lowest slot. */
#pragma once

#include "invalidator/target/redis/router.h"

/* As struct target_calls describes `nodes` and `mark`. */
GArray *redis_mark_nodes(const struct target *target);
void redis_mark(struct target *target, const char *node, const char *name, const char *value, mark_handler *done,
                void *data);
