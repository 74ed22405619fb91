#include "tests/rig/topology.h"

#include <stdlib.h>
#include <string.h>

#define SLOTS 16384
/* Fast failovers, by any replica however far behind, and no outage of the rest while one shard is down. */
#define CLUSTER_OPTIONS                                                                                                \
    "--cluster --cluster-node-timeout 1500 --cluster-replica-validity-factor 0 --cluster-require-full-coverage no "    \
    "--cluster-allow-replica-migration no"

static struct server *launch(struct flavour flavour, const char *options)
{
    return server_launch(flavour.kind ? flavour.kind : "redis",
                         flavour.tls ? text("--tls %s %s", certs(), options) : options);
}

static struct server *start_node(struct flavour flavour, const char *options)
{
    struct server *node = launch(flavour, options);
    server_await(node);
    return node;
}

static void point_at(struct stack *s, struct flavour flavour, struct server *node)
{
    s->redis = node;
    s->redis_settings = flavour.tls ? text("url: 'rediss://%s', tls_ca: %s/ca.pem", node->address, certs())
                                    : text("url: 'redis://%s'", node->address);
}

static long info_number(struct server *node, const char *field)
{
    return strtol(redis_info(node, field), NULL, 10);
}

static bool info_is(struct server *node, const char *field, const char *value)
{
    return strcmp(redis_info(node, field), value) == 0;
}

struct server *standalone_start(struct stack *s, struct flavour flavour, const char *options)
{
    point_at(s, flavour, start_node(flavour, options));
    return s->redis;
}

void replica_catch_up(struct server *replica, struct server *primary)
{
    long offset = info_number(primary, "master_repl_offset");
    eventually(info_is(replica, "master_link_status", "up") && info_number(replica, "slave_repl_offset") >= offset,
               "%s does not catch up", replica->address);
}

void replica_cut_off(struct server *replica)
{
    redis(replica, "CONFIG SET masterauth wrong");
    redis(replica, "CLIENT KILL TYPE master");
}

void await_mark(struct stack *s, struct server *node)
{
    settle(s);
    long writes = info_number(node, "rdb_changes_since_last_save");
    eventually(info_number(node, "rdb_changes_since_last_save") > writes, "%s gets no mark", node->address);
}

struct sentinel_group sentinel_start(struct stack *s, struct flavour flavour)
{
    struct sentinel_group group = {.primary = standalone_start(s, flavour, "")};
    group.replica = start_node(flavour, text("--replicaof 127.0.0.1 %d", group.primary->port));
    replica_catch_up(group.replica, group.primary);
    /* Its epoch is that of a group that has failed over once. */
    group.sentinel =
        start_node(flavour, text("--sentinel 'sentinel monitor " SENTINEL_MASTER " 127.0.0.1 %d 1' "
                                 "'sentinel down-after-milliseconds " SENTINEL_MASTER " 1500' "
                                 "'sentinel current-epoch 1' 'sentinel config-epoch " SENTINEL_MASTER " 1' "
                                 "'sentinel failover-timeout " SENTINEL_MASTER " 3000'",
                                 group.primary->port));
    eventually(matches(redis_info(group.sentinel, "master0"), "slaves=1"), "the sentinel finds no replica");

    /* The first sentinel of the list is always down. With TLS the URL gives only the scheme, so it leads nowhere. */
    const char *nowhere = text("127.0.0.1:%d", port_reserve());
    s->redis_settings = text("%ssentinel: {master: " SENTINEL_MASTER ", nodes: ['%s', '%s']}",
                             flavour.tls ? text("url: 'rediss://%s', tls_ca: %s/ca.pem, ", nowhere, certs()) : "",
                             nowhere, group.sentinel->address);
    return group;
}

void sentinel_await_failover(struct stack *s, const struct sentinel_group *group)
{
    const char *promoted = text("address=%s,", group->replica->address);
    /* A sentinel that stalls for 2 s, as in an fsync of its file, takes no action for the next 30 s (TILT). */
    eventually_within(2 * DEADLINE_SECONDS, strstr(redis_info(group->sentinel, "master0"), promoted),
                      "the sentinel does not fail over");
    s->redis = group->replica;
}

const char *cluster_node_id(struct server *node)
{
    return redis(node, "CLUSTER MYID")->str;
}

int cluster_slot(struct server *node, const char *key)
{
    return (int)redis(node, "CLUSTER KEYSLOT %s", key)->integer;
}

void cluster_await_state(struct server *node, const char *state)
{
    const char *line = text("cluster_state:%s", state);
    eventually(strstr(redis(node, "CLUSTER INFO")->str, line), "%s never reports %s", node->address, line);
}

static void await_view(struct server *node, const char *pattern)
{
    eventually(matches(redis(node, "CLUSTER NODES")->str, pattern), "%s never sees /%s/", node->address, pattern);
}

static int first_slot(int shard)
{
    return shard * SLOTS / CLUSTER_SHARDS;
}

/* Introduces it to each of the first `count` shards, which is faster than gossip. */
static void meet(const struct cluster *cluster, int count, struct server *node)
{
    for (int i = 0; i < count; i++)
        redis(cluster->shards[i], "CLUSTER MEET 127.0.0.1 %d %d", node->port, node->second_port);
    for (int i = 0; i < count; i++) {
        await_view(cluster->shards[i], cluster_node_id(node));
        await_view(node, text("^%s .* %d-", cluster_node_id(cluster->shards[i]), first_slot(i)));
    }
}

struct cluster cluster_start(struct stack *s, struct flavour flavour)
{
    struct cluster cluster = {.flavour = flavour};
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        cluster.shards[i] = launch(flavour, CLUSTER_OPTIONS " --appendonly yes --appendfsync no");
    for (int i = 0; i < CLUSTER_SHARDS; i++) {
        server_await(cluster.shards[i]);
        /* Redis 8 would redirect the rig, which has no TLS, to port 0. */
        if (flavour.tls)
            redis(cluster.shards[i], "CONFIG SET cluster-announce-port %d", cluster.shards[i]->port);
        redis(cluster.shards[i], "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
        redis(cluster.shards[i], "CLUSTER ADDSLOTSRANGE %d %d", first_slot(i), first_slot(i + 1) - 1);
        meet(&cluster, i, cluster.shards[i]);
    }
    for (int i = 0; i < CLUSTER_SHARDS; i++) {
        eventually(strstr(redis(cluster.shards[i], "CLUSTER INFO")->str, "slots_ok:16384"), "slots are missing");
        cluster_await_state(cluster.shards[i], "ok");
    }
    point_at(s, flavour, cluster.shards[0]);
    return cluster;
}

static struct server *join(const struct cluster *cluster)
{
    struct server *node = start_node(cluster->flavour, CLUSTER_OPTIONS);
    meet(cluster, CLUSTER_SHARDS, node);
    return node;
}

struct server *cluster_add_node(const struct cluster *cluster)
{
    struct server *node = join(cluster);
    cluster_await_state(node, "ok");
    return node;
}

struct server *cluster_add_replica(const struct cluster *cluster, struct server *primary)
{
    struct server *replica = join(cluster);
    redis(replica, "CLUSTER REPLICATE %s", cluster_node_id(primary));
    replica_catch_up(replica, primary);
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        await_view(cluster->shards[i], text("^%s \\S+ slave", cluster_node_id(replica)));
    return replica;
}

void cluster_await_failover(struct stack *s, struct server *replica)
{
    eventually(info_is(replica, "role", "master"), "%s is not promoted", replica->address);
    cluster_await_state(replica, "ok");
    s->redis = replica;
}

int cluster_user_on(const struct cluster *cluster, int shard, int from)
{
    for (int id = from;; id++) {
        int slot = cluster_slot(cluster->shards[shard], text("user:%d", id));
        if (slot >= first_slot(shard) && slot < first_slot(shard + 1))
            return id;
    }
}

void slot_begin_move(int slot, struct server *from, struct server *to)
{
    redis(to, "CLUSTER SETSLOT %d IMPORTING %s", slot, cluster_node_id(from));
    redis(from, "CLUSTER SETSLOT %d MIGRATING %s", slot, cluster_node_id(to));
}

void slot_move_keys(int slot, struct server *from, struct server *to)
{
    const redisReply *keys = NULL;
    while ((keys = redis(from, "CLUSTER GETKEYSINSLOT %d 100", slot))->elements > 0)
        for (size_t i = 0; i < keys->elements; i++)
            redis(from, "MIGRATE 127.0.0.1 %d %s 0 10000 REPLACE", to->port, keys->element[i]->str);
}

void slot_end_move(int slot, struct server *from, struct server *to)
{
    redis(to, "CLUSTER SETSLOT %d NODE %s", slot, cluster_node_id(to));
    redis(from, "CLUSTER SETSLOT %d NODE %s", slot, cluster_node_id(to));
}

void slot_move(int slot, struct server *from, struct server *to)
{
    slot_begin_move(slot, from, to);
    slot_move_keys(slot, from, to);
    slot_end_move(slot, from, to);
}
