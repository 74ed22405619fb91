#include "invalidator/sidecar/marks.h"

#include "base/log.h"
#include "invalidator/redis/slots.h"
#include "invalidator/sidecar/checkpoint.h"

/* What we know of the mark on one connection to one node. */
struct mark {
    struct marks *marks; /* NULL once they are gone and a reply is still to come */
    char *label, *key, *run_id;
    char *value;   /* as last read or written; NULL before the first read */
    char *offered; /* in a SET that has not been answered */
    uint64_t connection;
    int slot;
    bool busy, newcomer;
};

struct marks {
    struct engine *engine;
    struct target *target;
    char *name;
    GHashTable *by_label;
    GHashTable *known; /* the run_ids of the processes that we have been deleting on; "" where INFO is denied */
    struct position *done, *reach;
    bool blind; /* there was no checkpoint, so the marks are all that is known of what was read before */
};

static void mark_free(void *pointer)
{
    struct mark *mark = pointer;
    mark->marks = NULL;
    if (mark->busy)
        return;
    g_free(mark->label);
    g_free(mark->key);
    g_free(mark->run_id);
    g_free(mark->value);
    g_free(mark->offered);
    g_free(mark);
}

/* NULL if the mark was only waiting for this reply to be freed. */
static struct marks *mark_resume(struct mark *mark)
{
    struct marks *marks = mark->marks;
    mark->busy = false;
    if (!marks)
        mark_free(mark);
    return marks;
}

static void refusal_report(const struct marks *marks, const redisReply *reply)
{
    g_autofree char *problem = reply_problem(reply);
    if (reply_outcome(reply) == OUTCOME_DENIED || reply_is_error(reply, "OOM"))
        log_warning("Redis target \"%s\" refuses the mark (%s); deletes go on, but a restart of it costs a sweep or a "
                    "long re-read",
                    marks->target->settings->name, problem);
}

static void on_written(void *pointer, const redisReply *reply)
{
    struct mark *mark = pointer;
    struct marks *marks = mark_resume(mark);
    if (!marks || !reply)
        return;
    struct redis_node *node = topology_find(marks->target->topology, mark->label);
    if (node && reply_is_error(reply, "READONLY"))
        redis_node_reset(node, reply->str);
    refusal_report(marks, reply);
    if (!reply_is_error(reply, "")) {
        g_free(mark->value);
        mark->value = g_steal_pointer(&mark->offered);
    }
}

static void missing_handle(struct marks *marks, const struct mark *mark, bool refused)
{
    /* Without a run_id, any new connection may be to a new process; but with no mark either, we could never tell. */
    bool same = mark->run_id[0] ? g_hash_table_contains(marks->known, mark->run_id)
                                : refused && !g_hash_table_contains(marks->known, "?");
    if (same || mark->newcomer || !g_hash_table_size(marks->known))
        return;
    log_warning("Redis at %s is not the process that it was, and has no mark of what it holds; sweeping it",
                mark->label);
    engine_owe(marks->engine, marks->target->index, NULL, marks->reach,
               topology_is_cluster(marks->target->topology) ? mark->label : NULL);
}

static void mark_judge(struct marks *marks, struct mark *mark, const redisReply *reply)
{
    struct bytes value = reply_bytes(reply);
    bool first = !mark->value;
    if (!first && (!value.size || bytes_equal(value, bytes_of_string(mark->value))))
        return; /* one that has gone from a process that has not was evicted, or flushed with all the rest */
    g_autoptr(Position) position = mark_parse(value);
    if (!value.size)
        missing_handle(marks, mark, reply_is_error(reply, ""));
    /* Whoever wrote it may have read more from that server than has reached this one. */
    bool failed_over = position && marks->blind && !g_str_equal(position->server, marks->reach->server);
    if (value.size && (!position || failed_over) && !ledger_owes_sweep(&marks->engine->ledger, marks->target->index)) {
        log_warning("Redis at %s is marked as %s; sweeping every rule", mark->label,
                    failed_over ? "following another MySQL server" : "waiting for a sweep");
        engine_owe(marks->engine, marks->target->index, NULL, marks->reach, NULL);
    }
    if (position && !position_equal(position, marks->reach)) {
        g_autofree char *text = position_text(position);
        log_info("Redis at %s is marked as settled up to %s; reading again from there", mark->label, text);
        engine_owe(marks->engine, marks->target->index, position, marks->reach, NULL);
    }
    g_free(mark->value);
    mark->value = g_strndup((const char *)value.data, value.size);
}

/* Only once every primary has been judged may we forget who was there before. */
static void known_update(struct marks *marks)
{
    if (topology_health(marks->target->topology).down || !marks_are_current(marks))
        return;
    GHashTableIter iter;
    void *mark = NULL;
    marks->blind = false;
    g_hash_table_remove_all(marks->known);
    for (g_hash_table_iter_init(&iter, marks->by_label); g_hash_table_iter_next(&iter, NULL, &mark);)
        g_hash_table_add(marks->known, g_strdup(((struct mark *)mark)->run_id));
}

static void on_read(void *pointer, const redisReply *reply)
{
    struct mark *mark = pointer;
    struct marks *marks = mark_resume(mark);
    /* A redirect or a Cluster that is down says nothing of the mark. */
    if (!marks || reply_outcome(reply) == OUTCOME_RETRY)
        return;
    refusal_report(marks, reply);
    mark_judge(marks, mark, reply);
    if (g_hash_table_size(marks->known))
        g_hash_table_add(marks->known, g_strdup(mark->run_id));
    known_update(marks);

    /* The floor has only what Redis has answered, so the mark follows those replies. */
    const struct position *floor = ledger_floor(&marks->engine->ledger, marks->target->index, marks->done);
    struct redis_node *node = topology_find(marks->target->topology, mark->label);
    if ((!floor && !ledger_owes_sweep(&marks->engine->ledger, marks->target->index)) || reply_is_error(reply, "") ||
        !redis_node_is_up(node))
        return;
    g_free(mark->offered);
    mark->offered = mark_format(floor);
    mark->busy = true;
    link_ask(node->link, on_written, mark, "SET", mark->key, mark->offered, NULL);
}

static struct mark *mark_get(struct marks *marks, const struct redis_node *node)
{
    struct mark *mark = g_hash_table_lookup(marks->by_label, node->address->label);
    if (!mark || mark->connection != node->connection) {
        bool newcomer = node->newcomer && !mark;
        mark = g_new(struct mark, 1);
        *mark = (struct mark){.marks = marks,
                              .label = g_strdup(node->address->label),
                              .key = g_strdup(marks->name),
                              .run_id = g_strdup(node->run_id),
                              .connection = node->connection,
                              .slot = -1,
                              .newcomer = newcomer};
        g_hash_table_replace(marks->by_label, mark->label, mark);
    }
    /* On a Cluster it lies in the node's lowest slot. One that was left in another is old, but not wrong. */
    int slot = topology_first_slot(marks->target->topology, node);
    if (slot != mark->slot && slot >= 0) {
        g_free(mark->key);
        mark->key = g_strdup_printf("%s:{%u}", marks->name, slot_tag((unsigned)slot));
        mark->slot = slot;
    }
    return mark;
}

static bool needs_mark(const struct marks *marks, const struct redis_node *node)
{
    const struct topology *topology = marks->target->topology;
    return node && node->primary && (!topology_is_cluster(topology) || topology_first_slot(topology, node) >= 0);
}

static gboolean mark_is_gone(void *label, void *mark G_GNUC_UNUSED, void *marks)
{
    return !needs_mark(marks, topology_find(((struct marks *)marks)->target->topology, label));
}

void marks_renew(struct marks *marks, const struct feed_state *read, bool all)
{
    position_assign(&marks->done, read->done);
    position_assign(&marks->reach, read->reach);
    g_hash_table_foreach_remove(marks->by_label, mark_is_gone, marks);
    const GPtrArray *nodes = topology_nodes(marks->target->topology);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        struct mark *mark = redis_node_is_up(node) && needs_mark(marks, node) ? mark_get(marks, node) : NULL;
        if (mark && !mark->busy && (all || !mark->value)) {
            mark->busy = true;
            link_ask(node->link, on_read, mark, "GET", mark->key, NULL);
        }
    }
}

bool marks_are_idle(const struct marks *marks)
{
    GHashTableIter iter;
    void *mark = NULL;
    for (g_hash_table_iter_init(&iter, marks->by_label); g_hash_table_iter_next(&iter, NULL, &mark);)
        if (((struct mark *)mark)->busy)
            return false;
    return true;
}

bool marks_are_current(const struct marks *marks)
{
    const GPtrArray *nodes = topology_nodes(marks->target->topology);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        const struct mark *mark = g_hash_table_lookup(marks->by_label, node->address->label);
        if (redis_node_is_up(node) && needs_mark(marks, node) &&
            !(mark && mark->value && mark->connection == node->connection))
            return false;
    }
    return true;
}

json_t *marks_nodes(const struct marks *marks)
{
    g_autoptr(GList) run_ids = g_list_sort(g_hash_table_get_keys(marks->known), (GCompareFunc)strcmp);
    json_t *list = json_array();
    for (const GList *link = run_ids; link; link = link->next)
        json_array_append_new(list, json_string(link->data));
    return list;
}

struct marks *marks_new(struct engine *engine, struct target *target, const char *owner, const json_t *nodes,
                        bool inherited)
{
    struct marks *marks = g_new(struct marks, 1);
    *marks = (struct marks){.engine = engine,
                            .target = target,
                            .name = g_strdup_printf(MARK_PREFIX "%s:%s", owner, target->settings->name),
                            .by_label = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, mark_free),
                            .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .blind = !nodes};
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_is_string(json_array_get(nodes, i)))
            g_hash_table_add(marks->known, g_strdup(json_string_value(json_array_get(nodes, i))));
    if (inherited)
        g_hash_table_add(marks->known, g_strdup("?"));
    return marks;
}

void marks_free(struct marks *marks)
{
    g_hash_table_unref(marks->by_label);
    g_hash_table_unref(marks->known);
    position_unref(marks->done);
    position_unref(marks->reach);
    g_free(marks->name);
    g_free(marks);
}
