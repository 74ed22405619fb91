#include "tests/torture/caches.h"

#include <stdlib.h>
#include <string.h>

#define MASTER_NAME "torture"
#define CLUSTER_OPTIONS                                                                                                \
    "--cluster --cluster-node-timeout 1500 --cluster-replica-validity-factor 0 --cluster-require-full-coverage no "    \
    "--cluster-allow-replica-migration no"

enum { SLOTS = 16384, SHARDS = 3, CUT_OFF_US = 700000 };

static bool is_primary(struct server *node)
{
    return strcmp(redis_info(node, "role"), "master") == 0;
}

static const char *node_id(struct server *node)
{
    return redis(node, "CLUSTER MYID")->str;
}

static void start_sentinels(struct caches *caches)
{
    redis(caches->nodes[1], "REPLICAOF 127.0.0.1 %d", caches->nodes[0]->port);
    /* A sentinel asks for the replicas when it starts, and then only every ten seconds. */
    eventually(strcmp(redis_info(caches->nodes[1], "master_link_status"), "up") == 0, "the replica did not connect");
    for (int i = 0; i < SENTINEL_COUNT; i++)
        caches->sentinels[i] =
            server_start("redis", text("--sentinel 'sentinel monitor " MASTER_NAME " 127.0.0.1 %d 2' "
                                       "'sentinel down-after-milliseconds " MASTER_NAME " 1000' "
                                       "'sentinel failover-timeout " MASTER_NAME " 3000'",
                                       caches->nodes[0]->port));
}

static void form_cluster(struct caches *caches)
{
    for (int i = 0; i < caches->node_count; i++) {
        redis(caches->nodes[i], "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
        if (i < SHARDS)
            redis(caches->nodes[i], "CLUSTER ADDSLOTSRANGE %d %d", i * SLOTS / SHARDS, (i + 1) * SLOTS / SHARDS - 1);
        for (int j = 0; j < i; j++)
            redis(caches->nodes[i], "CLUSTER MEET 127.0.0.1 %d %d", caches->nodes[j]->port,
                  caches->nodes[j]->second_port);
    }
    for (int i = 0; i < SHARDS; i++)
        eventually(redis_try(caches->nodes[SHARDS + i], "CLUSTER REPLICATE %s", node_id(caches->nodes[i]))->type !=
                       REDIS_REPLY_ERROR,
                   "the nodes of the Cluster did not meet");
}

void caches_start(struct caches *caches, enum cache_kind kind)
{
    static const int node_counts[] = {[CACHE_SINGLE] = 1, [CACHE_SENTINEL] = 2, [CACHE_CLUSTER] = 2 * SHARDS};
    *caches = (struct caches){.kind = kind, .node_count = node_counts[kind]};
    for (int i = 0; i < caches->node_count; i++)
        caches->nodes[i] = server_start("redis", kind == CACHE_CLUSTER ? CLUSTER_OPTIONS : NULL);
    if (kind == CACHE_SENTINEL)
        start_sentinels(caches);
    if (kind == CACHE_CLUSTER)
        form_cluster(caches);
    caches_await_stable(caches);
}

const char *caches_settings(const struct caches *caches)
{
    if (caches->kind != CACHE_SENTINEL)
        return text("url: 'redis://%s'", caches->nodes[0]->address);
    return text("sentinel: {master: " MASTER_NAME ", nodes: ['%s', '%s', '%s']}", caches->sentinels[0]->address,
                caches->sentinels[1]->address, caches->sentinels[2]->address);
}

static const char *field(const redisReply *pairs, const char *name)
{
    for (size_t i = 0; i + 1 < pairs->elements; i += 2)
        if (strcmp(pairs->element[i]->str, name) == 0)
            return pairs->element[i + 1]->str;
    return "";
}

static bool sentinels_agree(struct caches *caches)
{
    struct server *primary = NULL;
    for (int i = 0; i < SENTINEL_COUNT; i++) {
        const redisReply *view = redis(caches->sentinels[i], "SENTINEL MASTER " MASTER_NAME);
        struct server *named = server_on_port((int)strtol(field(view, "port"), NULL, 10));
        if (strcmp(field(view, "flags"), "master") != 0 || strcmp(field(view, "num-other-sentinels"), "2") != 0 ||
            (primary && named != primary))
            return false;
        primary = named;
    }
    /* A node restarts as a primary. The sentinels would demote it too, but only after many seconds. */
    struct server *other = caches->nodes[primary == caches->nodes[0]];
    if (is_primary(other) && is_primary(primary))
        redis(other, "REPLICAOF 127.0.0.1 %d", primary->port);
    return is_primary(primary);
}

static bool cluster_agrees(struct caches *caches)
{
    for (int i = 0; i < caches->node_count; i++) {
        const char *view = redis(caches->nodes[i], "CLUSTER NODES")->str;
        if (!strstr(redis(caches->nodes[i], "CLUSTER INFO")->str, "cluster_state:ok") ||
            matches(view, "fail|handshake|disconnected"))
            return false;
        for (int j = 0; j < caches->primary_count; j++)
            if (!matches(view, text(":%d@\\S+ (myself,)?master", caches->primaries[j]->port)))
                return false;
    }
    return true;
}

static bool is_stable(struct caches *caches)
{
    if (caches->kind == CACHE_SENTINEL && !sentinels_agree(caches))
        return false;
    caches->primary_count = 0;
    for (int i = 0; i < caches->node_count; i++) {
        struct server *node = caches->nodes[i];
        if (is_primary(node))
            caches->primaries[caches->primary_count++] = node;
        else if (strcmp(redis_info(node, "master_link_status"), "up") != 0)
            return false;
    }
    if (caches->kind == CACHE_CLUSTER)
        return caches->primary_count == SHARDS && cluster_agrees(caches);
    return caches->primary_count == 1;
}

void caches_await_stable(struct caches *caches)
{
    eventually_within(2 * DEADLINE_SECONDS, is_stable(caches), "Redis did not become stable");
}

void caches_save(struct caches *caches)
{
    /* A failover must not lose what the torture itself has put there. */
    for (int i = 0; caches->kind != CACHE_SINGLE && i < caches->primary_count; i++) {
        redis_try(caches->primaries[i], "PUBLISH torture replicate");
        redis_try(caches->primaries[i], "WAIT 1 5000");
    }
    for (int i = 0; i < caches->node_count; i++)
        eventually(redis_try(caches->nodes[i], "SAVE")->type != REDIS_REPLY_ERROR, "Redis did not save");
}

static struct server *replica_of(const struct caches *caches, const struct server *primary)
{
    for (int i = 0; i < caches->node_count; i++)
        if (strtol(redis_info(caches->nodes[i], "master_port"), NULL, 10) == primary->port)
            return caches->nodes[i];
    rig_fail("%s has no replica", primary->address);
}

void caches_fail_over(struct caches *caches, struct server *primary)
{
    struct server *replica = replica_of(caches, primary);
    /* The primary asks for no password, so one keeps the replica from coming back. */
    redis(replica, "CONFIG SET masterauth cut-off");
    redis(replica, "CLIENT KILL TYPE master");
    g_usleep(CUT_OFF_US);
    server_kill(primary);
    eventually_within(2 * DEADLINE_SECONDS, is_primary(replica), "%s was not promoted", replica->address);
    redis(replica, "CONFIG SET masterauth %s", "");
}

static void move_slot(struct caches *caches, struct server *from, struct server *to, int slot)
{
    const char *to_id = node_id(to);
    if (redis_try(from, "CLUSTER SETSLOT %d MIGRATING %s", slot, to_id)->type == REDIS_REPLY_ERROR)
        return; /* not its slot */
    redis(to, "CLUSTER SETSLOT %d IMPORTING %s", slot, node_id(from));
    for (const redisReply *keys; (keys = redis(from, "CLUSTER GETKEYSINSLOT %d 100", slot))->elements;)
        for (size_t i = 0; i < keys->elements; i++)
            redis(from, "MIGRATE 127.0.0.1 %d %s 0 10000 REPLACE", to->port, keys->element[i]->str);
    redis(to, "CLUSTER SETSLOT %d NODE %s", slot, to_id);
    for (int i = 0; i < caches->primary_count; i++)
        if (caches->primaries[i] != to)
            redis(caches->primaries[i], "CLUSTER SETSLOT %d NODE %s", slot, to_id);
}

void caches_reshard(struct caches *caches, struct server *from, struct server *to, int first_slot, int count)
{
    /* Spread out, so that some are `from`'s whatever it owns. */
    for (int i = 0; i < count * SHARDS; i++)
        move_slot(caches, from, to, (first_slot + i * (SLOTS / (count * SHARDS))) % SLOTS);
    /* Or a restart from an older snapshot would itself lose the keys that moved. */
    caches_save(caches);
}
