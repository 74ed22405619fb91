/* The kinds of fault. */
#pragma once

#include "tests/torture/load.h"

/* Faults overlap, unless they need the same part. */
enum part {
    SIDECAR = 1 << 0,
    WORKER = 1 << 1,
    KAFKA = 1 << 2,
    SOURCE = 1 << 3,
    REPLICA = 1 << 4,
    REDIS = 1 << 5,
    MYSQL_LINK = 1 << 6,
    REDIS_LINK = 1 << 7,
    STATE_DISK = 1 << 8,
    EVERY_PART = (1 << 9) - 1,
};

enum trait {
    ENDS_SIDECAR = 1 << 0,
    SWEEPS_ALL = 1 << 1, /* it empties the cache, or sweeping every rule may be the right answer to it */
    NEEDS_KAFKA = 1 << 2,
    NEEDS_SINGLE = 1 << 3,
    NEEDS_SENTINEL = 1 << 4,
    NEEDS_CLUSTER = 1 << 5,
    NEEDS_REDIS_REPLICA = 1 << 6,
    NEEDS_MYSQL = 1 << 7,   /* not MariaDB */
    NEEDS_REPLICA = 1 << 8, /* of MySQL, outside any group */
    NEEDS_GROUP = 1 << 9,
};

/* One fault, from its beginning to its end. */
struct injection {
    const struct fault *fault;
    struct world *world;
    struct load *load;
    guint32 dice; /* for its own choices */
    struct server *server;
};

struct fault {
    const char *name;
    int weight;     /* slow ones are rare */
    unsigned holds; /* parts, until it ends */
    unsigned needs; /* more parts, only to begin */
    unsigned traits;
    void (*begin)(struct injection *injection);
    void (*end)(struct injection *injection); /* may be NULL */
};

extern const struct fault faults[];
extern const size_t fault_count;

bool fault_applies(const struct fault *fault, struct world *world);
