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
        struct target_node shown = {
            node->address->label, node->run_id, node->connection, redis_node_is_up(node),
            node->newcomer,       node->evicts, node->empty_ms,   topology_first_slot(topology, node),
            node->history};
        if (redis_node_has_keys(node) && (!topology_is_cluster(topology) || shown.mark_place >= 0))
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

/* An old mark that a failure leaves behind only takes up room. */
static void on_old_mark_deleted(void *data G_GNUC_UNUSED, enum outcome outcome G_GNUC_UNUSED,
                                const redisReply *reply G_GNUC_UNUSED)
{
}

/* A mark moves with its slot, and is of no use where that is not the lowest. */
static gboolean old_mark_delete(void *slot, void *key, void *pointer)
{
    struct redis_target *target = pointer;
    const struct redis_node *owner = topology_route(target->topology, TEXT(key));
    if (!redis_node_is_up(owner) || topology_first_slot(target->topology, owner) == GPOINTER_TO_INT(slot))
        return false;
    router_ask(target, "UNLINK", ARGS(TEXT(key)), TEXT(key), on_old_mark_deleted, NULL);
    return true;
}

static char *mark_key(struct redis_target *target, const struct redis_node *node, const char *name)
{
    int slot = topology_first_slot(target->topology, node);
    if (slot < 0)
        return g_strconcat(MARK_PREFIX, name, NULL);
    if (!g_hash_table_contains(target->mark_keys, GINT_TO_POINTER(slot)))
        g_hash_table_insert(target->mark_keys, GINT_TO_POINTER(slot),
                            g_strdup_printf(MARK_PREFIX "%s:{%u}", name, slot_tag((unsigned)slot)));
    return g_strdup(g_hash_table_lookup(target->mark_keys, GINT_TO_POINTER(slot)));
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
    g_autofree char *key = mark_key(target, node, name);
    if (value && topology_first_slot(target->topology, node) == 0) /* once in each round of marks */
        g_hash_table_foreach_remove(target->mark_keys, old_mark_delete, target);
    struct mark_request *request =
        g_memdup2(&(struct mark_request){target, g_strdup(label), done, data}, sizeof *request);
    if (value)
        link_ask(node->link, on_reply, request, "SET", ARGS(TEXT(key), TEXT(value)));
    else
        link_ask(node->link, on_reply, request, "GET", ARGS(TEXT(key)));
}
