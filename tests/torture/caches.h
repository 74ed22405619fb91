/* The Redis side of the torture: one node, a pair under Sentinel, or a Cluster of three pairs. */
#pragma once

#include "tests/rig/cache.h"

enum cache_kind { CACHE_SINGLE, CACHE_SENTINEL, CACHE_CLUSTER };
enum { MOST_NODES = 6, SENTINEL_COUNT = 3 };

struct caches {
    enum cache_kind kind;
    int node_count;
    struct server *nodes[MOST_NODES];
    struct server *sentinels[SENTINEL_COUNT];
    /* As of the last caches_await_stable(). */
    int primary_count;
    struct server *primaries[MOST_NODES];
};

void caches_start(struct caches *caches, enum cache_kind kind);
/* The `redis` section of the settings, for Sentinel and Cluster. */
const char *caches_settings(const struct caches *caches);
/* Waits until all agree on the primaries and each has a replica in step. Every node must be running. */
void caches_await_stable(struct caches *caches);
/* Takes the snapshots that killed nodes restart from. */
void caches_save(struct caches *caches);

/* Kills a primary whose replica has missed its latest writes, and waits for that replica to take over. */
void caches_fail_over(struct caches *caches, struct server *primary);
/* Moves up to `count` slots from one primary of a Cluster to another. */
void caches_reshard(struct caches *caches, struct server *from, struct server *to, int first_slot, int count);
