#include "invalidator/target/redis/scan.h"

#include "invalidator/target/redis/node_scan.h"
#include "invalidator/target/redis/slots.h"

/* A pattern is small until it has taken what sweep_rate allows in this time. */
enum { SMALL_SWEEP_MS = 100, REPEAT_PAUSE_MS = 200 };

/*
 * On a Cluster a key can move from a part of one node that is still to be scanned to a part of another that has been.
 * So each node says what it owns and how many keys it has sent away, before any is scanned and after all are, and the
 * pass is repeated unless the two agree.
 *
 * A pass first goes as fast as it may scan, and defers each pattern that turns out not to be small. If there are any,
 * the others are reported as done, and PHASE_SCAN and PHASE_AFTER are repeated for the deferred ones at sweep_rate.
 */
enum phase { PHASE_NEW, PHASE_BEFORE, PHASE_SCAN, PHASE_AFTER, PHASE_FINAL };

struct redis_scan {
    struct scan base;
    struct scan_work work;
    char *only_node;
    GPtrArray *parts;
    enum phase phase;
    bool paced;
    json_t *resumed; /* the bookmark that it is to go on from, until it does */
    char *nodes;     /* a digest of the processes and their slots; NULL unless each has said who it is */
};

static void scan_free(void *pointer)
{
    struct redis_scan *scan = pointer;
    g_ptr_array_unref(scan->parts);
    sweep_matcher_free(scan->work.matcher);
    text_free(scan->work.match);
    timer_free(scan->work.timer);
    json_decref(scan->resumed);
    g_free(scan->nodes);
    g_free(scan->only_node);
    g_free(scan->work.problem);
    g_free(scan);
}

static void on_facts(void *pointer, const redisReply *reply)
{
    struct node_scan *part = pointer;
    if (!replies_take(&part->work->replies))
        return;
    struct redis_scan *scan = part->work->replies.owner;
    GString *facts = part->facts[scan->phase == PHASE_AFTER];
    g_autofree char *migrations = info_field(reply, "cmdstat_migrate");
    g_autoptr(GPtrArray) members = members_parse((const char *)reply_bytes(reply).data, "");
    g_string_append_len(facts, migrations, (gssize)strcspn(migrations, ","));
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        g_autofree char *slots = g_strjoinv(" ", member->slots);
        /* A primary that is not being scanned may hold keys already. */
        if (member->primary && member->slots[0] && !scan->only_node) {
            const struct redis_node *node = topology_find(scan->work.target->topology, member->address->label);
            if (!member->myself && (!node || !node->primary))
                scan_work_fail(&scan->work, OUTCOME_RETRY, "the Cluster is changing");
        }
        if (member->myself)
            g_string_append_printf(facts, " %lu %s", member->epoch, slots);
    }
    if (!reply)
        scan_work_fail(&scan->work, OUTCOME_RETRY, "a node is down");
    scan_work_release(&scan->work);
}

static void facts_ask(struct node_scan *part)
{
    struct redis_node *node = node_scan_node(part);
    g_string_truncate(part->facts[1], 0);
    if (!node || !topology_is_cluster(part->work->target->topology))
        return;
    part->work->busy += 2;
    replies_await(&part->work->replies);
    replies_await(&part->work->replies);
    link_ask(node->link, on_facts, part, "CLUSTER", ARGS(TEXT("NODES")));
    link_ask(node->link, on_facts, part, "INFO", ARGS(TEXT("commandstats")));
}

static bool is_wanted(const struct redis_scan *scan, const struct redis_node *node)
{
    return scan->work.matcher->patterns->len && redis_node_has_keys(node) &&
           (!scan->only_node || g_str_equal(node->address->label, scan->only_node));
}

static void node_scans_open(struct redis_scan *scan)
{
    const struct topology *topology = scan->work.target->topology;
    const GPtrArray *nodes = topology_nodes(topology);
    g_ptr_array_set_size(scan->parts, 0);
    g_clear_pointer(&scan->nodes, g_free);
    for (guint i = 0; i < nodes->len; i++)
        if (is_wanted(scan, nodes->pdata[i]))
            g_ptr_array_add(scan->parts, node_scan_new(&scan->work, nodes->pdata[i]));
    if (!topology_health(topology).up)
        scan_work_fail(&scan->work, OUTCOME_RETRY, "it is down");
}

static char *nodes_digest(const struct redis_scan *scan)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < scan->parts->len; i++) {
        struct node_scan *part = scan->parts->pdata[i];
        const struct redis_node *node = node_scan_node(part);
        if (!node || !node->history[0])
            return NULL;
        g_string_append_printf(text, "%s %ld %s\n", node->history, node->db, part->facts[0]->str);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
}

static json_t *scan_bookmark(const struct scan *base)
{
    const struct redis_scan *scan = (const struct redis_scan *)base;
    if (!scan->nodes)
        return json_incref(scan->resumed);
    json_t *cursors = json_array();
    for (guint i = 0; i < scan->parts->len; i++) {
        const struct scan_cursor *done = &((struct node_scan *)scan->parts->pdata[i])->done;
        json_array_append_new(cursors, json_pack("{ss sb sb sI}", "next", done->next, "wraps", done->wraps, "ended",
                                                 done->ended, "joined", (json_int_t)done->joined));
    }
    return json_pack("{ss so}", "nodes", scan->nodes, "cursors", cursors);
}

/* A cursor means nothing to another process, and nothing once keys have moved. */
static void bookmark_follow(struct redis_scan *scan)
{
    if (scan->work.problem || !(scan->nodes = nodes_digest(scan)))
        return;
    json_auto_t *bookmark = g_steal_pointer(&scan->resumed);
    if (g_strcmp0(json_string_value(json_object_get(bookmark, "nodes")), scan->nodes) != 0)
        return;
    for (guint i = 0; i < scan->parts->len; i++) {
        struct scan_cursor *done = &((struct node_scan *)scan->parts->pdata[i])->done;
        const char *next = NULL;
        int wraps = 0, ended = 0;
        json_int_t joined = 0;
        if (json_unpack(json_array_get(json_object_get(bookmark, "cursors"), i), "{ss sb sb sI}", "next", &next,
                        "wraps", &wraps, "ended", &ended, "joined", &joined) != 0)
            continue;
        *done = (struct scan_cursor){.wraps = wraps, .ended = ended, .joined = (uint64_t)joined};
        g_strlcpy(done->next, next, sizeof done->next);
    }
}

static bool keys_have_moved(const struct redis_scan *scan)
{
    const GPtrArray *nodes = topology_nodes(scan->work.target->topology);
    guint wanted = 0;
    for (guint i = 0; i < nodes->len; i++)
        wanted += is_wanted(scan, nodes->pdata[i]);
    bool moved = wanted != scan->parts->len;
    for (guint i = 0; i < scan->parts->len; i++)
        moved |= !g_string_equal(((struct node_scan *)scan->parts->pdata[i])->facts[0],
                                 ((struct node_scan *)scan->parts->pdata[i])->facts[1]);
    return moved;
}

static void on_final_done(void *pointer, const struct ops_result *result)
{
    struct scan_work *work = pointer;
    if (!replies_take(&work->replies))
        return;
    scan_work_note(work, result);
    scan_work_release(work);
}

static void scan_end(struct scan_work *work)
{
    struct scan_result result = {work->outcome, work->problem, .matcher = work->matcher};
    for (guint i = 0; i < work->matcher->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(work->matcher->patterns, struct pattern, i);
        work->options.counts->left += pattern->near_misses;
        work->options.counts->left_untyped +=
            pattern->near_misses && pattern_is_untyped(pattern) ? pattern->near_misses : 0;
        result.matched += pattern->matched;
    }
    if (!work->options.list)
        sweep_matcher_report(work->matcher);
    work->options.done(work->options.data, &result);
    replies_close(&work->replies);
}

static void paced_round_begin(struct redis_scan *scan)
{
    struct scan_work *work = &scan->work;
    sweep_matcher_take_up_deferred(work->matcher);
    if (work->options.some_done && !work->problem)
        work->options.some_done(work->options.data, work->matcher);
    scan->paced = true;
    scan->phase = PHASE_BEFORE;
}

static void phase_next(void *pointer)
{
    struct redis_scan *scan = pointer;
    struct scan_work *work = &scan->work;
    if (scan->phase == PHASE_FINAL || (scan->phase == PHASE_AFTER && work->problem && !work->matcher->deferred)) {
        scan_end(work);
        return;
    }
    if (scan->phase == PHASE_AFTER && !work->problem && !work->options.list && keys_have_moved(scan)) {
        g_clear_pointer(&scan->only_node, g_free);
        scan->phase = PHASE_NEW;
        timer_set(work->timer, REPEAT_PAUSE_MS);
        return;
    }
    if (scan->phase == PHASE_AFTER && work->matcher->deferred)
        paced_round_begin(scan);
    else if (scan->phase == PHASE_BEFORE)
        bookmark_follow(scan);
    work->busy = 1;
    if (++scan->phase == PHASE_BEFORE)
        node_scans_open(scan);
    if (scan->phase == PHASE_FINAL) {
        struct bytes follow_ups = text_from(work->matcher->final, 0);
        if (work->options.list)
            work->options.list(work->options.data, follow_ups);
        replies_await(&work->replies);
        target_run(&work->target->base, work->options.list ? TEXT("") : follow_ups, on_final_done, work);
        return;
    }
    for (guint i = 0; i < scan->parts->len; i++) {
        if (scan->phase == PHASE_SCAN)
            node_scan_run(scan->parts->pdata[i], scan->paced);
        else
            facts_ask(scan->parts->pdata[i]);
    }
    scan_work_release(work);
}

static void scan_cancel(struct scan *base)
{
    struct redis_scan *scan = (struct redis_scan *)base;
    timer_clear(scan->work.timer);
    for (guint i = 0; i < scan->parts->len; i++)
        node_scan_cancel(scan->parts->pdata[i]);
    replies_close(&scan->work.replies);
}

static double scan_progress(const struct scan *base)
{
    const struct redis_scan *scan = (const struct redis_scan *)base;
    double sum = 0;
    for (guint i = 0; i < scan->parts->len; i++)
        sum += scan_cursor_progress(&((struct node_scan *)scan->parts->pdata[i])->done);
    return sum / MAX(scan->parts->len, 1);
}

struct scan *scan_start(struct redis_target *target, const struct scan_options *options)
{
    struct redis_scan *scan = g_new(struct redis_scan, 1);
    *scan = (struct redis_scan){.base = {scan_cancel, scan_progress, scan_bookmark},
                                .work = {target,
                                         {.free = scan_free, .owner = scan},
                                         *options,
                                         sweep_matcher_new(options->sweeps),
                                         g_string_new(NULL),
                                         .timer = timer_new(loop_clock(target->loop), phase_next, scan)},
                                .only_node = g_strdup(options->node),
                                .parts = g_ptr_array_new_with_free_func(node_scan_free),
                                .resumed = json_incref(options->bookmark)};
    int64_t rate = options->list ? OFF : target->base.rules->settings->sweep_rate;
    scan->work.matcher->allowance = rate == OFF ? 0 : (uint64_t)MAX(rate * SMALL_SWEEP_MS / 1000, 1);
    const char *around = scan->work.matcher->has_tags ? "*" : "";
    g_string_append(scan->work.match, around);
    keyspace_add_match(target_keyspace(&target->base), text_from(scan->work.matcher->glob, 0), scan->work.match);
    g_string_append(scan->work.match, around);
    timer_set(scan->work.timer, 0);
    return &scan->base;
}
