/* One walk through the members of one key, a page at a time, for OP_TAGGED or OP_HDEL_MATCHING. */
#pragma once

#include "invalidator/target/redis/removed.h"

struct walk_options {
    struct redis_target *target;
    struct op op; /* its bytes must last until `done` */
    atomic_uint_fast64_t *hits;
    struct removed *removed; /* takes the members that leave a tag; or NULL */
    void (*done)(void *data, enum outcome outcome, const char *reason);
    void *data;
};

void walk_start(const struct walk_options *options);
