/* Redis with replicas, under a Sentinel or as a Cluster. All of it ends with the case. */
#pragma once

#include "tests/rig/stack.h"

#define SENTINEL_MASTER "cache"
#define CLUSTER_SHARDS 3

/* How to start the nodes; all zero means Debian's Redis without TLS. */
struct flavour {
    const char *kind;
    bool tls;
};

struct sentinel_group {
    struct server *primary;
    struct server *replica;
    struct server *sentinel;
};

struct cluster {
    struct flavour flavour;
    struct server *shards[CLUSTER_SHARDS];
};

/* Each of these three points s->redis and s->redis_settings at what it started. */
struct server *standalone_start(struct stack *s, struct flavour flavour, const char *options);
struct sentinel_group sentinel_start(struct stack *s, struct flavour flavour);
struct cluster cluster_start(struct stack *s, struct flavour flavour);

/* Waits until the sentinel names the replica as the primary, and points s->redis at it. */
void sentinel_await_failover(struct stack *s, const struct sentinel_group *group);

/* A new primary without slots. */
struct server *cluster_add_node(const struct cluster *cluster);
struct server *cluster_add_replica(const struct cluster *cluster, struct server *primary);
/* Waits until the replica has taken over and serves, and points s->redis at it. */
void cluster_await_failover(struct stack *s, struct server *replica);
void cluster_await_state(struct server *node, const char *state);
const char *cluster_node_id(struct server *node);
int cluster_slot(struct server *node, const char *key);
/* The first id from `from` on whose key user:ID belongs to that shard, as cluster_start() dealt the slots. */
int cluster_user_on(const struct cluster *cluster, int shard, int from);

/* The steps of a reshard. Between the second and the third, `from` answers ASK for the keys of the slot. */
void slot_begin_move(int slot, struct server *from, struct server *to);
void slot_move_keys(int slot, struct server *from, struct server *to);
void slot_end_move(int slot, struct server *from, struct server *to);
/* All three. */
void slot_move(int slot, struct server *from, struct server *to);

/* Waits until the replica holds all that the primary has now. */
void replica_catch_up(struct server *replica, struct server *primary);
/* The replica gets no more writes, yet can still be promoted. */
void replica_cut_off(struct server *replica);

/* Settles, then waits until unstale has written its mark on this node once more. A stop gives its last mark
 * only a moment, so call this before one after which no work may be repeated. */
void await_mark(struct stack *s, struct server *node);
