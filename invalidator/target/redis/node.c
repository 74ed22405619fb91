#include "invalidator/target/redis/node.h"

#include "base/clock.h"
#include "base/log.h"

enum { MAX_INFO_HANGUPS = 3 }; /* some proxies hang up on a command that they do not know */

char *info_field(const redisReply *info, const char *name)
{
    g_autofree char *start = g_strconcat("\n", name, ":", NULL);
    const char *found = strstr((const char *)reply_bytes(info).data, start),
               *value = found ? found + strlen(start) : "";
    return g_strndup(value, strcspn(value, "\r\n"));
}

static void node_rise(struct redis_node *node)
{
    if (node->complained)
        log_info("%s at %s is back", node->target_name, node->address->label);
    node->up = true;
    node->complained = false;
    node->info_hangups = 0;
    node->connection = (uint64_t)g_get_monotonic_time();
    g_clear_pointer(&node->problem, g_free);
    link_mark_healthy(node->link);
    node->changed(node->data, node);
}

static void on_cluster_probe(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (!reply)
        return;
    node->in_info = false;
    node->clustered = reply_bytes(reply).size;
    node_rise(node);
}

static void on_info(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (!reply)
        return;
    g_autofree char *role = info_field(reply, "role"), *cluster = info_field(reply, "cluster_enabled");
    g_free(node->run_id);
    node->run_id = info_field(reply, "run_id");
    node->clustered = g_str_equal(cluster, "1");
    if (reply_is_error(reply, "NOPERM")) {
        link_ask(node->link, on_cluster_probe, node, "CLUSTER", ARGS(TEXT("NODES")));
        return;
    }
    node->in_info = false;
    if (g_str_equal(role, "slave") && !node->clustered)
        link_reset(node->link, "it is a replica; point the url at the primary, or use sentinel");
    else
        node_rise(node);
}

/* PING is refused for all the reasons that would refuse a delete: loading, a busy script, a failed save. */
static void on_ping(void *pointer, const redisReply *reply)
{
    struct redis_node *node = pointer;
    if (reply_is_error(reply, "") && !reply_is_error(reply, "NOPERM") && !reply_is_error(reply, "ERR unknown")) {
        link_reset(node->link, reply->str);
    } else if (reply && node->info_hangups >= MAX_INFO_HANGUPS) {
        on_info(node, &(redisReply){.type = REDIS_REPLY_NIL});
    } else if (reply) {
        node->in_info = true;
        link_ask(node->link, on_info, node, "INFO", NULL);
    }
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
    node->info_hangups = node->in_info ? node->info_hangups + 1 : 0;
    node->in_info = false;
    node_fall(node, reason);
    node->changed(node->data, node);
}

struct redis_node *redis_node_new(const struct link_options *options, const struct address *address,
                                  const char *target_name, void (*changed)(void *data, struct redis_node *node),
                                  void *data)
{
    static const struct link_calls calls = {on_opened, on_closed};
    struct redis_node *node = g_new(struct redis_node, 1);
    *node = (struct redis_node){.address = address_new(address->host, address->port),
                                .run_id = g_strdup(""),
                                .down_since_ms = clock_ms(),
                                .target_name = target_name,
                                .changed = changed,
                                .data = data};
    node->link = link_new(options, address, &calls, node);
    return node;
}

void redis_node_free(void *pointer)
{
    struct redis_node *node = pointer;
    node->up = false;
    link_free(node->link);
    address_free(node->address);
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
