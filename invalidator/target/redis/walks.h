/*
 * Merges the walks that are asked for on one key: one runs, and all that are asked for meanwhile share the next. So
 * the cost follows the members, and not the commits.
 */
#pragma once

#include "invalidator/target/redis/router.h"

struct walk_request {
    atomic_uint_fast64_t *hits;
    int64_t second_delete_ms; /* or OFF */
    /* Called twice: when the walk is over, and then with `last` when its members' second delete is too. */
    void (*report)(void *data, struct op op, enum outcome outcome, const char *reason, bool last);
    void *data;
};

/* The op is copied. */
void walks_add(struct redis_target *target, struct op op, struct walk_request request);
