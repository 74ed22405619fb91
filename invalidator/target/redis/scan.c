#include "invalidator/target/redis/scan.h"

#include "base/replies.h"
#include "base/timer.h"
#include "invalidator/target/redis/job.h"
#include "invalidator/target/redis/slots.h"

/* Redis serves no one else during a page, so a paced sweep, which has time, takes small ones. */
enum { MAX_PAGE_KEYS = 1000, PAGES_A_SECOND = 50 };
enum { REPEAT_PAUSE_MS = 200 };

/*
 * On a Cluster a key can move from a part of one node that is still to be scanned to a part of another that has been.
 * So each node says what it owns and how many keys it has sent away, before any is scanned and after all are, and the
 * pass is repeated unless the two agree.
 */
enum phase { PHASE_NEW, PHASE_BEFORE, PHASE_SCAN, PHASE_AFTER, PHASE_FINAL };

struct node_scan {
    struct redis_scan *scan;
    char *label;
    uint64_t connection; /* a cursor means nothing to a process that has restarted */
    char *cursor;
    GString *ops, *facts[2];
    struct timer *timer;
};

struct redis_scan {
    struct scan base;
    struct redis_target *target;
    struct replies replies;
    struct scan_options options;
    char *only_node;
    struct sweep_matcher *matcher;
    GPtrArray *parts;
    enum phase phase;
    unsigned busy; /* nodes, or replies, that the phase still waits for */
    struct timer *timer;
    enum outcome outcome;
    char *problem;
};

static void node_scan_free(void *pointer)
{
    struct node_scan *part = pointer;
    timer_free(part->timer);
    text_free(part->ops);
    text_free(part->facts[0]);
    text_free(part->facts[1]);
    g_free(part->cursor);
    g_free(part->label);
    g_free(part);
}

static void scan_free(void *pointer)
{
    struct redis_scan *scan = pointer;
    g_ptr_array_unref(scan->parts);
    sweep_matcher_free(scan->matcher);
    timer_free(scan->timer);
    g_free(scan->only_node);
    g_free(scan->problem);
    g_free(scan);
}

static void scan_fail(struct redis_scan *scan, enum outcome outcome, const char *problem)
{
    if (!scan->problem) {
        scan->outcome = outcome == OUTCOME_DONE ? OUTCOME_RETRY : outcome;
        scan->problem = g_strdup(problem);
    }
}

static void scan_release(struct redis_scan *scan)
{
    if (--scan->busy == 0)
        timer_set(scan->timer, 0);
}

/* NULL, with the pass failed, unless it is still the process and the connection that its scan began with. */
static struct redis_node *node_scan_node(struct node_scan *part)
{
    struct redis_scan *scan = part->scan;
    struct redis_node *node = topology_find(scan->target->topology, part->label);
    if (redis_node_is_up(node) && node->primary && node->connection == part->connection)
        return node;
    scan_fail(scan, OUTCOME_RETRY, "a node is down");
    return NULL;
}

static enum outcome result_note(struct redis_scan *scan, const struct ops_result *result)
{
    enum outcome outcome = ops_result_owed(result);
    if (outcome != OUTCOME_DONE)
        scan_fail(scan, outcome, result->reasons[outcome]);
    if (result->ops[OUTCOME_REJECTED])
        scan->options.counts->rejected++;
    return outcome;
}

/* The ops of one page. With tags they are done a while after their keys are removed, and the scan goes on meanwhile. */
struct page {
    struct node_scan *part;
    bool passed;
};

static void page_pass(struct page *page, bool go_on)
{
    struct node_scan *part = page->part;
    page->passed = true;
    if (!go_on || g_str_equal(part->cursor, "0"))
        scan_release(part->scan);
    else
        timer_set(part->timer, part->ops->len
                                   ? rate_limit_wait_us(&part->scan->target->sweep_limit, g_get_monotonic_time()) / 1000
                                   : 0);
}

static void on_page_removed(void *page)
{
    if (!((struct page *)page)->part->scan->replies.closed)
        page_pass(page, true);
}

static void on_page_done(void *pointer, const struct ops_result *result)
{
    g_autofree struct page *page = pointer;
    struct redis_scan *scan = page->part->scan;
    if (!replies_take(&scan->replies))
        return;
    enum outcome outcome = result_note(scan, result);
    if (!page->passed)
        page_pass(page, outcome != OUTCOME_RETRY);
    scan_release(scan);
}

static void on_page(void *pointer, const redisReply *reply)
{
    struct node_scan *part = pointer;
    struct redis_scan *scan = part->scan;
    struct redis_target *target = scan->target;
    if (!replies_take(&scan->replies))
        return;
    if (!reply_is_page(reply)) {
        g_autofree char *problem = reply_problem(reply);
        g_autofree char *advised = g_strconcat(problem, "; list the servers behind the proxy under `backends`", NULL);
        scan_fail(scan, reply_outcome(reply),
                  reply_outcome(reply) == OUTCOME_DENIED && !reply_is_error(reply, "NOPERM") ? advised : problem);
        scan_release(scan);
        return;
    }
    g_free(part->cursor);
    part->cursor = g_strdup(reply->element[0]->str);
    const redisReply *keys = reply->element[1];
    size_t open = SIZE_MAX, matched = 0;
    part->ops->len = 0;
    for (size_t i = 0; i < keys->elements; i++)
        matched += sweep_matcher_apply(scan->matcher, target_keyspace(&target->base), reply_bytes(keys->element[i]),
                                       part->ops, &open);
    scan->options.counts->scanned += keys->elements;
    scan->options.counts->removed += matched;
    if (scan->options.list) {
        scan->options.list(scan->options.data, text_from(part->ops, 0));
        part->ops->len = 0;
    }
    if (scan->matcher->error)
        scan_fail(scan, OUTCOME_DENIED, scan->matcher->error->message);
    if (part->ops->len)
        rate_limit_spend(&target->sweep_limit, g_get_monotonic_time(), matched,
                         target->base.rules->settings->sweep_rate);
    replies_await(&scan->replies);
    scan->busy++;
    job_start(target,
              &(struct run_options){&(struct op_span){text_from(part->ops, 0), NULL}, 1,
                                    target->base.rules->settings->second_delete_ms, on_page_removed, on_page_done,
                                    g_memdup2(&(struct page){.part = part}, sizeof(struct page))});
}

static void page_ask(void *pointer)
{
    struct node_scan *part = pointer;
    struct redis_target *target = part->scan->target;
    struct redis_node *node = node_scan_node(part);

    bool late = part->scan->options.deadline_us && g_get_monotonic_time() > part->scan->options.deadline_us;
    if (late)
        scan_fail(part->scan, OUTCOME_RETRY, "it was not given the time to finish");
    if (!node || late) {
        scan_release(part->scan);
        return;
    }
    int64_t rate = part->scan->options.list ? OFF : target->base.rules->settings->sweep_rate;
    g_autoptr(GString) match = g_string_new(NULL);
    g_autofree char *count =
        g_strdup_printf("%ld", rate == OFF ? MAX_PAGE_KEYS : CLAMP(rate / PAGES_A_SECOND, 10, MAX_PAGE_KEYS));
    keyspace_add_match(target_keyspace(&target->base), text_from(part->scan->matcher->glob, 0), match);
    replies_await(&part->scan->replies);
    link_ask(node->link, on_page, part, "SCAN",
             ARGS(TEXT(part->cursor), TEXT("MATCH"), text_from(match, 0), TEXT("COUNT"), TEXT(count)));
}

static void on_facts(void *pointer, const redisReply *reply)
{
    struct node_scan *part = pointer;
    if (!replies_take(&part->scan->replies))
        return;
    GString *facts = part->facts[part->scan->phase == PHASE_AFTER];
    g_autofree char *migrations = info_field(reply, "cmdstat_migrate");
    g_autoptr(GPtrArray) members = members_parse((const char *)reply_bytes(reply).data, "");
    g_string_append_len(facts, migrations, (gssize)strcspn(migrations, ","));
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        g_autofree char *slots = g_strjoinv(" ", member->slots);
        /* A primary that is not being scanned may hold keys already. */
        if (member->primary && member->slots[0] && !part->scan->only_node) {
            const struct redis_node *node = topology_find(part->scan->target->topology, member->address->label);
            if (!member->myself && (!node || !node->primary))
                scan_fail(part->scan, OUTCOME_RETRY, "the Cluster is changing");
        }
        if (member->myself)
            g_string_append_printf(facts, " %lu %s", member->epoch, slots);
    }
    if (!reply)
        scan_fail(part->scan, OUTCOME_RETRY, "a node is down");
    scan_release(part->scan);
}

static void facts_ask(struct node_scan *part)
{
    struct redis_node *node = node_scan_node(part);
    if (!node || !topology_is_cluster(part->scan->target->topology))
        return;
    part->scan->busy += 2;
    replies_await(&part->scan->replies);
    replies_await(&part->scan->replies);
    link_ask(node->link, on_facts, part, "CLUSTER", ARGS(TEXT("NODES")));
    link_ask(node->link, on_facts, part, "INFO", ARGS(TEXT("commandstats")));
}

static bool is_wanted(const struct redis_scan *scan, const struct redis_node *node)
{
    return scan->matcher->patterns->len && redis_node_has_keys(node) &&
           (!scan->only_node || g_str_equal(node->address->label, scan->only_node));
}

static void node_scans_open(struct redis_scan *scan)
{
    struct redis_target *target = scan->target;
    const GPtrArray *nodes = topology_nodes(target->topology);
    g_ptr_array_set_size(scan->parts, 0);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        if (!is_wanted(scan, node))
            continue;
        struct node_scan *part = g_new(struct node_scan, 1);
        *part = (struct node_scan){.scan = scan,
                                   .label = g_strdup(node->address->label),
                                   .connection = node->connection,
                                   .cursor = g_strdup("0"),
                                   .ops = g_string_new(NULL),
                                   .facts = {g_string_new(NULL), g_string_new(NULL)},
                                   .timer = timer_new(loop_clock(target->loop), page_ask, part)};
        g_ptr_array_add(scan->parts, part);
    }
    if (!topology_health(target->topology).up)
        scan_fail(scan, OUTCOME_RETRY, "it is down");
}

static bool keys_have_moved(const struct redis_scan *scan)
{
    const GPtrArray *nodes = topology_nodes(scan->target->topology);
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
    struct redis_scan *scan = pointer;
    if (!replies_take(&scan->replies))
        return;
    result_note(scan, result);
    scan_release(scan);
}

static void scan_end(struct redis_scan *scan)
{
    struct scan_result result = {scan->outcome, scan->problem, .matcher = scan->matcher};
    for (guint i = 0; i < scan->matcher->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(scan->matcher->patterns, struct pattern, i);
        scan->options.counts->left += pattern->near_misses;
        scan->options.counts->left_untyped +=
            pattern->near_misses && pattern_is_untyped(pattern) ? pattern->near_misses : 0;
        result.matched += pattern->matched;
    }
    if (!scan->options.list)
        sweep_matcher_report(scan->matcher);
    scan->options.done(scan->options.data, &result);
    replies_close(&scan->replies);
}

static void phase_next(void *pointer)
{
    struct redis_scan *scan = pointer;
    if (scan->phase == PHASE_FINAL || (scan->phase == PHASE_AFTER && scan->problem)) {
        scan_end(scan);
        return;
    }
    if (scan->phase == PHASE_AFTER && !scan->options.list && keys_have_moved(scan)) {
        g_clear_pointer(&scan->only_node, g_free);
        scan->phase = PHASE_NEW;
        timer_set(scan->timer, REPEAT_PAUSE_MS);
        return;
    }
    scan->busy = 1;
    if (++scan->phase == PHASE_BEFORE)
        node_scans_open(scan);
    if (scan->phase == PHASE_FINAL) {
        struct bytes follow_ups = text_from(scan->matcher->final, 0);
        if (scan->options.list)
            scan->options.list(scan->options.data, follow_ups);
        replies_await(&scan->replies);
        target_run(&scan->target->base, scan->options.list ? TEXT("") : follow_ups, on_final_done, scan);
        return;
    }
    for (guint i = 0; i < scan->parts->len; i++) {
        scan->busy += scan->phase == PHASE_SCAN;
        if (scan->phase == PHASE_SCAN)
            page_ask(scan->parts->pdata[i]);
        else
            facts_ask(scan->parts->pdata[i]);
    }
    scan_release(scan);
}

static void scan_cancel(struct scan *base)
{
    struct redis_scan *scan = (struct redis_scan *)base;
    timer_clear(scan->timer);
    for (guint i = 0; i < scan->parts->len; i++)
        timer_clear(((struct node_scan *)scan->parts->pdata[i])->timer);
    replies_close(&scan->replies);
}

/* Redis counts a cursor up from its highest bit, so the reversed cursor is the share of the table behind it. */
static double scan_progress(const struct scan *base)
{
    const struct redis_scan *scan = (const struct redis_scan *)base;
    double sum = 0;
    for (guint i = 0; scan->phase == PHASE_SCAN && i < scan->parts->len; i++) {
        const struct node_scan *part = scan->parts->pdata[i];
        uint64_t cursor = g_ascii_strtoull(part->cursor, NULL, 10);
        for (int bit = 0; bit < 32; bit++)
            sum += (double)(cursor >> bit & 1) / (double)((uint64_t)2 << bit);
    }
    return scan->phase > PHASE_SCAN ? 1 : sum / MAX(scan->parts->len, 1);
}

struct scan *scan_start(struct redis_target *target, const struct scan_options *options)
{
    struct redis_scan *scan = g_new(struct redis_scan, 1);
    *scan = (struct redis_scan){.base = {scan_cancel, scan_progress},
                                .target = target,
                                .replies = {.free = scan_free, .owner = scan},
                                .options = *options,
                                .only_node = g_strdup(options->node),
                                .matcher = sweep_matcher_new(options->sweeps),
                                .parts = g_ptr_array_new_with_free_func(node_scan_free),
                                .timer = timer_new(loop_clock(target->loop), phase_next, scan)};
    timer_set(scan->timer, 0);
    return &scan->base;
}
