#include "invalidator/target/redis/node.h"

#include "base/clock.h"
#include "base/log.h"
#include "invalidator/target/redis/slots.h"

static void node_rise(struct redis_node *node)
{
    if (node->complained)
        log_info("%s at %s is back", node->target_name, node->address->label);
    node->up = true;
    node->complained = false;

    node->connection = (uint64_t)g_get_monotonic_time();
    g_clear_pointer(&node->problem, g_free);
    link_mark_healthy(node->link);
    pager_reset(node->pager, !node->clustered && node->run_id[0]);
    node->changed(node->data, node);
}

static void on_cluster_nodes(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (!reply)
        return;
    node->clustered = reply_bytes(reply).size;
    g_autoptr(GPtrArray) members = members_parse((const char *)reply_bytes(reply).data, node->address->host);
    bool expected = !link_has_fallen_back(node->link);
    for (guint i = 0; i < members->len; i++)
        expected |= ((struct member *)members->pdata[i])->myself &&
                    !g_strcmp0(((struct member *)members->pdata[i])->id, node->cluster_id);
    if (expected)
        node_rise(node);
    else
        link_reset(node->link, "it cannot be reached at the address that it announces");
}

static bool info_is(const redisReply *info, const char *name, const char *start)
{
    g_autofree char *value = info_field(info, name);
    return g_str_has_prefix(value, start);
}

/* Only Redis 7 and later say what they loaded. A server that has been a replica has another's data. */
static void history_read(struct redis_node *node, const redisReply *info)
{
    g_autofree char *uptime_s = info_field(info, "uptime_in_seconds");
    bool empty = info_is(info, "rdb_last_load_keys_loaded", "0") && info_is(info, "aof_enabled", "0") &&
                 info_is(info, "second_repl_offset", "-1");
    node->empty_ms = empty ? clock_ms() - 1000 * g_ascii_strtoll(uptime_s, NULL, 10) : 0;
    node->evicts = info_is(info, "maxmemory_policy", "allkeys") && !(empty && info_is(info, "evicted_keys", "0"));
    /* A promotion changes the replication id. */
    g_autofree char *replication = info_field(info, "master_replid"),
                    *loaded = info_field(info, "rdb_last_load_keys_loaded");
    g_free(node->history);
    node->history = node->run_id[0] ? g_strjoin(" ", node->run_id, replication, loaded, NULL) : g_strdup("");
}

static void on_info(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (!reply)
        return;
    g_free(node->run_id);
    node->run_id = info_field(reply, "run_id");
    node->clustered = info_is(reply, "cluster_enabled", "1");
    history_read(node, reply);
    if (reply_is_error(reply, "NOPERM") || link_has_fallen_back(node->link))
        link_ask(node->link, on_cluster_nodes, node, "CLUSTER", ARGS(TEXT("NODES")));
    else if (info_is(reply, "role", "slave") && !node->clustered)
        link_reset(node->link, "it is a replica; point the url at the primary, or use sentinel");
    else
        node_rise(node);
}

static void on_capabilities(void *pointer)
{
    struct redis_node *node = pointer;
    link_ask(node->link, on_info, node, "INFO", NULL);
}

/* PING is refused for all the reasons that would refuse a delete: loading, a busy script, a failed save. */
static void on_ping(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (reply_is_error(reply, "") && !reply_is_error(reply, "NOPERM") && !reply_is_error(reply, "ERR unknown"))
        link_reset(node->link, reply->str);
    else if (reply)
        capabilities_learn(&node->capabilities);
}

static void on_opened(void *pointer)
{
    struct redis_node *node = pointer;
    link_ask(node->link, on_ping, node, "PING", NULL);
}

static void node_fall(struct redis_node *node, const char *reason)
{
    node->down_since_ms = node->up ? clock_ms() : node->down_since_ms;
    if (node->up && node->primary)
        log_warning("lost %s at %s: %s", node->target_name, node->address->label, reason);
    node->up = false;
    pager_reset(node->pager, false);
    if (node->problem && node->primary && (!node->complained || !g_str_equal(node->problem, reason))) {
        log_error("%s at %s is down: %s", node->target_name, node->address->label, reason);
        node->complained = true;
    }
    g_free(node->problem);
    node->problem = g_strdup(reason);
}

static void on_closed(void *pointer, const char *reason)
{
    struct redis_node *node = pointer;
    if (node->capabilities.probing)
        return;
    node_fall(node, reason);
    node->changed(node->data, node);
}

struct redis_node *redis_node_new(const struct link_options *options, const struct address *address,
                                  const char *target_name, void (*changed)(void *data, struct redis_node *node),
                                  void *data)
{
    static const struct link_calls calls = {on_opened, on_closed, NULL};
    struct redis_node *node = g_new(struct redis_node, 1);
    *node = (struct redis_node){.address = address_new(address->host, address->port),
                                .db = options->db,
                                .run_id = g_strdup(""),
                                .history = g_strdup(""),
                                .down_since_ms = clock_ms(),
                                .target_name = target_name,
                                .changed = changed,
                                .data = data};
    node->link = link_new(options, address, &calls, node);
    node->pager = pager_new(options->loop, node->link);
    capabilities_init(&node->capabilities, node->link, on_capabilities, node);
    return node;
}

void redis_node_free(void *pointer)
{
    struct redis_node *node = pointer;
    node->up = false;
    link_free(node->link);
    pager_free(node->pager);
    g_free(node->history);
    address_free(node->address);
    capabilities_clear(&node->capabilities);
    g_free(node->cluster_id);
    g_free(node->run_id);
    g_free(node->problem);
    g_free(node);
}

void redis_node_reset(struct redis_node *node, const char *reason)
{
    if (node->up)
        node->down_since_ms = clock_ms();
    link_reset(node->link, reason);
}
