#include "invalidator/engine/marks.h"

#include "base/log.h"
#include "base/replies.h"
#include "invalidator/target/mark.h"

/* Stands among the known run_ids for the nodes that another instance knew. */
#define UNKNOWN_PREDECESSOR "?"

/* A node tells its uptime in whole seconds. The marks are written once a second. */
enum { UPTIME_ERROR_MS = 2000, RECENT_MARKS = 5 };

/* What is known of the mark on one connection to one node. */
struct mark {
    struct replies replies;
    struct marks *marks;
    char *label, *run_id, *history;
    char *expected[2]; /* what it may be if only the connection is new; or NULL */
    char *value;       /* as last read or written; NULL before the first read */
    char *offered;     /* in a write that has not been answered */
    uint64_t connection;
    int place;
    bool newcomer, evicts;
    bool replaced_by_empty; /* the node is a process that started with no data after the last one had answered */
    bool moved;             /* by a reshard, since it was last written; what is under its new key is not its own */
    int64_t answered_ms;
    int64_t unwatched_ms; /* from when until its first read the node may have been serving stale keys */
    struct position *recent[RECENT_MARKS]; /* written to this node or to those before it, oldest first */
};

struct marks {
    struct clock clock;
    struct ledger *ledger;
    struct target *target;
    struct sweeps *sweeps;
    bool all_read; /* at some time, every primary has had its mark read */
    char *name;
    GHashTable *by_label;
    GHashTable *known; /* the run_ids of the processes that we have been deleting on; "" where INFO is denied */
    struct position *done, *seen;
    int64_t renewed_ms;
    bool no_checkpoint; /* so the marks are all that is known of what was read before */
};

static void mark_free(void *pointer)
{
    struct mark *mark = pointer;
    g_free(mark->label);
    g_free(mark->run_id);
    g_free(mark->history);
    g_free(mark->expected[0]);
    g_free(mark->expected[1]);
    g_free(mark->value);
    g_free(mark->offered);
    for (size_t i = 0; i < RECENT_MARKS; i++)
        position_unref(mark->recent[i]);
    g_free(mark);
}

static void mark_close(void *mark)
{
    replies_close(&((struct mark *)mark)->replies);
}

/* With no `from`, a sweep of every rule; `node` may narrow that. */
static void owe(const struct mark *mark, const struct position *from, const char *node)
{
    const struct marks *marks = mark->marks;
    g_autoptr(PendingRange) range =
        pending_range_new(marks->ledger, marks->target->index, from, marks->seen, marks->target->rules);
    range->node = g_strdup(node);
    range->unverified = from;
    if (marks->all_read)
        bookmarks_disown(marks->sweeps);
    ledger_owe((struct reread_range){range, NO_SERVER, .since_ms = mark->value ? 0 : mark->unwatched_ms});
}

static void on_written(void *pointer, enum outcome outcome, struct bytes value G_GNUC_UNUSED)
{
    struct mark *mark = pointer;
    if (replies_take(&mark->replies) && outcome == OUTCOME_DONE) {
        g_free(mark->value);
        mark->value = g_steal_pointer(&mark->offered);
        mark->moved = false;
    }
}

static void missing_judge(struct marks *marks, const struct mark *mark, bool refused)
{
    /* Without a run_id, any new connection may be to a new process. But if marks are refused too, every reconnect would
     * sweep. */
    bool same_process = mark->run_id[0] ? g_hash_table_contains(marks->known, mark->run_id)
                                        : refused && !g_hash_table_contains(marks->known, UNKNOWN_PREDECESSOR);
    bool first_start = !g_hash_table_size(marks->known);
    if (same_process || mark->newcomer || (first_start && !(mark->evicts && marks->target->rules->settings->ha_group)))
        return;
    /* It has undone nothing, but it may have been in use a moment before the old one stopped answering. */
    if (mark->replaced_by_empty && mark->recent[0]) {
        owe(mark, mark->recent[0], NULL);
        return;
    }
    log_warning(first_start
                    ? "Redis at %s has no mark of this ha_group, and may have evicted it; sweeping it"
                    : "Redis at %s is not the process that it was, and has no mark of what it holds; sweeping it",
                mark->label);
    owe(mark, NULL, target_health(marks->target).sharded ? mark->label : NULL);
}

static bool is_expected(const struct mark *mark, struct bytes value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mark->expected); i++)
        if (value.size && mark->expected[i] && bytes_equal(value, bytes_of_string(mark->expected[i])))
            return true;
    return false;
}

static void mark_judge(struct marks *marks, struct mark *mark, struct bytes value, bool refused)
{
    /* A mark that vanishes while the connection lasts was evicted, or flushed with all the rest. */
    if (mark->value && (!value.size || mark->moved || bytes_equal(value, bytes_of_string(mark->value))))
        return;
    /* The node has undone nothing. To read from its mark all the same would start the sweep over. */
    if (!mark->value && is_expected(mark, value) && bookmarks_exist(marks->sweeps)) {
        mark->value = g_strndup((const char *)value.data, value.size);
        return;
    }
    if (mark->newcomer && !mark->value) /* any mark there came with a slot */
        value.size = 0;
    g_autoptr(Position) position = mark_parse(value);
    if (!value.size)
        missing_judge(marks, mark, refused);
    /* Whoever wrote it may have read transactions from that server which never reached this one. */
    bool failed_over = position && marks->no_checkpoint && !g_str_equal(position->server, marks->seen->server);
    /* A sweep that is already under way will not do: it may have passed this node before the node went back. */
    if (value.size && (!position || failed_over)) {
        log_warning("Redis at %s is marked as %s; sweeping every rule", mark->label,
                    failed_over ? "following another MySQL server" : "waiting for a sweep");
        owe(mark, NULL, NULL);
    }
    if (position && !position_equal(position, marks->seen)) {
        g_autofree char *text = position_text(position);
        log_info("Redis at %s is marked as settled up to %s; reading again from there", mark->label, text);
        owe(mark, position, NULL);
    }
    g_free(mark->value);
    mark->value = g_strndup((const char *)value.data, value.size);
    mark->moved = mark->newcomer && !value.size;
}

/* Only once every primary has been judged may we forget which were there before. */
static void known_update(struct marks *marks, const struct mark *judged)
{
    if (g_hash_table_size(marks->known))
        g_hash_table_add(marks->known, g_strdup(judged->run_id));
    if (target_health(marks->target).down || !marks_are_current(marks))
        return;
    GHashTableIter iter;
    void *mark = NULL;
    marks->no_checkpoint = false;
    marks->all_read = true;
    g_hash_table_remove_all(marks->known);
    for (g_hash_table_iter_init(&iter, marks->by_label); g_hash_table_iter_next(&iter, NULL, &mark);)
        g_hash_table_add(marks->known, g_strdup(((struct mark *)mark)->run_id));
}

static void recent_add(struct mark *mark, const struct position *settled)
{
    for (size_t i = 0; i < RECENT_MARKS; i++)
        position_assign(&mark->recent[i], i + 1 < RECENT_MARKS && mark->recent[i + 1] ? mark->recent[i + 1] : settled);
}

static void on_read(void *pointer, enum outcome outcome, struct bytes value)
{
    struct mark *mark = pointer;
    /* A redirect, or a Cluster that is down, says nothing of the mark. */
    if (!replies_take(&mark->replies) || outcome == OUTCOME_RETRY)
        return;
    struct marks *marks = mark->marks;
    struct target *target = marks->target;
    mark_judge(marks, mark, value, outcome != OUTCOME_DONE);
    known_update(marks, mark);
    mark->answered_ms = clock_now_ms(marks->clock);

    /* Work counts as settled only once the target has answered it, so the mark is always written after that work. */
    const struct position *settled = ledger_settled(marks->ledger, target->index, marks->done);
    if ((!settled && !ledger_owes_sweep(marks->ledger, target->index)) || outcome != OUTCOME_DONE)
        return;
    g_free(mark->offered);
    mark->offered = mark_format(settled);
    recent_add(mark, settled);
    replies_await(&mark->replies);
    target->calls->mark(target, mark->label, marks->name, mark->offered, on_written, mark);
}

static struct mark *mark_get(struct marks *marks, const struct target_node *node)
{
    struct mark *old = g_hash_table_lookup(marks->by_label, node->label);
    if (old && old->connection == node->connection) {
        old->moved |= old->place != node->mark_place;
        old->place = node->mark_place;
        return old;
    }
    struct mark *mark = g_new(struct mark, 1);
    *mark = (struct mark){.replies = {.free = mark_free, .owner = mark},
                          .marks = marks,
                          .label = g_strdup(node->label),
                          .run_id = g_strdup(node->run_id),
                          .history = g_strdup(node->history),
                          .connection = node->connection,
                          .place = node->mark_place,
                          .newcomer = node->newcomer && !old,
                          .evicts = node->evicts,
                          .unwatched_ms = marks->renewed_ms,
                          .answered_ms = old ? old->answered_ms : 0};
    if (old && old->value && node->history[0] && g_str_equal(old->history, node->history)) {
        mark->expected[0] = g_strdup(old->value);
        mark->expected[1] = g_strdup(old->offered);
    }
    mark->replaced_by_empty =
        node->empty_ms && mark->answered_ms && node->empty_ms > mark->answered_ms - UPTIME_ERROR_MS;
    for (size_t i = 0; old && i < RECENT_MARKS; i++)
        mark->recent[i] = position_ref(old->recent[i]);
    g_hash_table_replace(marks->by_label, mark->label, mark);
    return mark;
}

static gboolean is_not_among(void *label, void *mark G_GNUC_UNUSED, void *pointer)
{
    const GArray *nodes = pointer;
    for (guint i = 0; i < nodes->len; i++)
        if (g_str_equal(g_array_index(nodes, struct target_node, i).label, label))
            return false;
    return true;
}

void marks_renew(struct marks *marks, const struct position *done, const struct position *seen, bool all)
{
    position_assign(&marks->done, done);
    position_assign(&marks->seen, seen);
    g_autoptr(GArray) nodes = marks->target->calls->nodes(marks->target);
    g_hash_table_foreach_remove(marks->by_label, is_not_among, nodes);
    for (guint i = 0; i < nodes->len; i++) {
        const struct target_node *node = &g_array_index(nodes, struct target_node, i);
        struct mark *mark = node->up ? mark_get(marks, node) : NULL;
        if (mark && !mark->replies.awaited && (all || !mark->value)) {
            replies_await(&mark->replies);
            marks->target->calls->mark(marks->target, mark->label, marks->name, NULL, on_read, mark);
        }
    }
    marks->renewed_ms = clock_now_ms(marks->clock);
}

bool marks_are_idle(const struct marks *marks)
{
    GHashTableIter iter;
    void *mark = NULL;
    for (g_hash_table_iter_init(&iter, marks->by_label); g_hash_table_iter_next(&iter, NULL, &mark);)
        if (((struct mark *)mark)->replies.awaited)
            return false;
    return true;
}

bool marks_are_current(const struct marks *marks)
{
    g_autoptr(GArray) nodes = marks->target->calls->nodes(marks->target);
    for (guint i = 0; i < nodes->len; i++) {
        const struct target_node *node = &g_array_index(nodes, struct target_node, i);
        const struct mark *mark = g_hash_table_lookup(marks->by_label, node->label);
        if (node->up && !(mark && mark->value && mark->connection == node->connection))
            return false;
    }
    return true;
}

json_t *marks_nodes(const struct marks *marks)
{
    g_autoptr(GList) run_ids = g_list_sort(g_hash_table_get_keys(marks->known), (GCompareFunc)strcmp);
    json_t *list = json_array();
    for (const GList *entry = run_ids; entry; entry = entry->next)
        json_array_append_new(list, json_string(entry->data));
    return list;
}

struct marks *marks_new(struct clock clock, struct ledger *ledger, struct target *target, struct sweeps *sweeps,
                        const char *owner, const json_t *nodes, bool inherited)
{
    struct marks *marks = g_new(struct marks, 1);
    *marks = (struct marks){.clock = clock,
                            .renewed_ms = clock_now_ms(clock),
                            .ledger = ledger,
                            .target = target,
                            .sweeps = sweeps,
                            .name = g_strconcat(owner, ":", target->name, NULL),
                            .by_label = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, mark_close),
                            .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .no_checkpoint = !nodes};
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (json_is_string(json_array_get(nodes, i)))
            g_hash_table_add(marks->known, g_strdup(json_string_value(json_array_get(nodes, i))));
    if (inherited)
        g_hash_table_add(marks->known, g_strdup(UNKNOWN_PREDECESSOR));
    return marks;
}

void marks_close(struct marks *marks)
{
    g_hash_table_unref(marks->by_label);
    g_hash_table_unref(marks->known);
    position_unref(marks->done);
    position_unref(marks->seen);
    g_free(marks->name);
    g_free(marks);
}
