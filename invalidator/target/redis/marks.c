#include "invalidator/target/redis/marks.h"

#include "base/log.h"
#include "invalidator/target/redis/slots.h"

struct mark_request {
    struct redis_target *target;
    char *node;
    mark_handler *done;
    void *data;
};

GArray *redis_mark_nodes(const struct target *target)
{
    const struct topology *topology = ((const struct redis_target *)target)->topology;
    const GPtrArray *all = topology_nodes(topology);
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct target_node));
    for (guint i = 0; i < all->len; i++) {
        const struct redis_node *node = all->pdata[i];
        struct target_node shown = {node->address->label, node->run_id, node->connection, redis_node_is_up(node),
                                    node->newcomer};
        if (node->primary && (!topology_is_cluster(topology) || topology_first_slot(topology, node) >= 0))
            g_array_append_val(nodes, shown);
    }
    return nodes;
}

static void on_reply(void *pointer, const redisReply *reply)
{
    g_autofree struct mark_request *request = pointer;
    g_autofree char *label = request->node;
    enum outcome outcome = reply_outcome(reply);
    if (outcome == OUTCOME_DENIED || reply_is_error(reply, "OOM")) {
        g_autofree char *problem = reply_problem(reply);
        log_warning("Redis target \"%s\" refuses the mark (%s); deletes go on, but a restart of it costs a sweep or a "
                    "long re-read",
                    request->target->base.name, problem);
    }
    struct redis_node *node =
        reply_is_error(reply, "READONLY") ? topology_find(request->target->topology, label) : NULL;
    if (node)
        redis_node_reset(node, reply->str);
    request->done(request->data, outcome, reply && reply->type == REDIS_REPLY_STRING ? reply_bytes(reply) : TEXT(""));
}

void redis_mark(struct target *base, const char *label, const char *name, const char *value, mark_handler *done,
                void *data)
{
    struct redis_target *target = (struct redis_target *)base;
    const struct redis_node *node = topology_find(target->topology, label);
    if (!redis_node_is_up(node)) {
        done(data, OUTCOME_RETRY, TEXT(""));
        return;
    }
    int slot = topology_first_slot(target->topology, node);
    g_autofree char *key = slot < 0 ? g_strconcat(MARK_PREFIX, name, NULL)
                                    : g_strdup_printf(MARK_PREFIX "%s:{%u}", name, slot_tag((unsigned)slot));
    struct mark_request *request =
        g_memdup2(&(struct mark_request){target, g_strdup(label), done, data}, sizeof *request);
    if (value)
        link_ask(node->link, on_reply, request, "SET", ARGS(TEXT(key), TEXT(value)));
    else
        link_ask(node->link, on_reply, request, "GET", ARGS(TEXT(key)));
}
