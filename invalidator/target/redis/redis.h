/* Redis as a target: one server, a Sentinel's primary or a Cluster. */
#pragma once

#include "invalidator/target/redis/router.h"

/* A struct redis_target, which is also a struct target, for each in the settings. They connect once the loop runs. */
GPtrArray *redis_targets_new(struct event_base *loop, const struct ruleset *rules, GError **error);
