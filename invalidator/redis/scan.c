#include "invalidator/redis/scan.h"

#include "base/timer.h"
#include "invalidator/redis/slots.h"

/* Redis serves no one else during a page, so a paced sweep, which has time, takes small ones. */
enum { MAX_PAGE_KEYS = 1000, PAGES_A_SECOND = 50 };
enum { REPEAT_PAUSE_MS = 200, TIMER_SLACK_US = 5000 };

/*
 * On a Cluster a key can move from a part of one node that is still to be scanned to a part of another that has been.
 * So each node says what it owns and how many keys it has sent away, before any is scanned and after all are, and the
 * pass is repeated unless the two agree.
 */
enum phase { PHASE_NEW, PHASE_BEFORE, PHASE_SCAN, PHASE_AFTER, PHASE_FINAL };

struct lane {
    struct scan *scan;
    char *label;
    uint64_t connection; /* a cursor means nothing to a process that has restarted */
    char *cursor;
    GString *ops, *facts[2];
    struct timer *timer;
    bool pausing;
};

struct scan {
    struct scan_order order;
    char *only_node;
    struct sieve *sieve;
    GPtrArray *lanes;
    enum phase phase;
    unsigned busy; /* lanes, or replies, that the phase still waits for */
    struct timer *timer;
    enum outcome outcome;
    char *problem;
    bool cancelled;
};

static void lane_free(void *pointer)
{
    struct lane *lane = pointer;
    timer_free(lane->timer);
    text_free(lane->ops);
    text_free(lane->facts[0]);
    text_free(lane->facts[1]);
    g_free(lane->cursor);
    g_free(lane->label);
    g_free(lane);
}

static void scan_free(struct scan *scan)
{
    g_ptr_array_unref(scan->lanes);
    sieve_free(scan->sieve);
    timer_free(scan->timer);
    g_free(scan->only_node);
    g_free(scan->problem);
    g_free(scan);
}

static void scan_fail(struct scan *scan, enum outcome outcome, const char *problem)
{
    if (!scan->problem) {
        scan->outcome = outcome == OUTCOME_DONE ? OUTCOME_RETRY : outcome;
        scan->problem = g_strdup(problem);
    }
}

static void scan_release(struct scan *scan)
{
    if (--scan->busy)
        return;
    if (scan->cancelled)
        scan_free(scan);
    else
        timer_set(scan->timer, 0);
}

/* NULL, with the pass failed, unless it is still the process and the connection that the lane began with. */
static struct redis_node *lane_node(struct lane *lane)
{
    struct scan *scan = lane->scan;
    struct redis_node *node = scan->cancelled ? NULL : topology_find(scan->order.target->topology, lane->label);
    if (redis_node_is_up(node) && node->primary && node->connection == lane->connection)
        return node;
    scan_fail(scan, OUTCOME_RETRY, "a node is down");
    return NULL;
}

static enum outcome result_note(struct scan *scan, const struct job_result *result)
{
    enum outcome outcome = job_owed(result);
    if (outcome != OUTCOME_DONE)
        scan_fail(scan, outcome, result->reasons[outcome]);
    if (result->ops[OUTCOME_REJECTED] && !scan->cancelled)
        scan->order.counts->rejected++;
    return outcome;
}

static void on_page_done(void *pointer, const struct job_result *result)
{
    struct lane *lane = pointer;
    struct scan *scan = lane->scan;
    enum outcome outcome = result_note(scan, result);
    if (scan->cancelled || outcome == OUTCOME_RETRY || g_str_equal(lane->cursor, "0")) {
        scan_release(scan);
        return;
    }
    lane->pausing = true;
    timer_set(lane->timer, lane->ops->len ? (scan->order.target->sweep_clock_us - g_get_monotonic_time()) / 1000 : 0);
}

static void on_page(void *pointer, const redisReply *reply)
{
    struct lane *lane = pointer;
    struct scan *scan = lane->scan;
    struct target *target = scan->order.target;
    if (scan->cancelled || !reply_is_page(reply)) {
        g_autofree char *problem = reply_problem(reply);
        scan_fail(scan, reply_outcome(reply), problem);
        scan_release(scan);
        return;
    }
    g_free(lane->cursor);
    lane->cursor = g_strdup(reply->element[0]->str);
    const redisReply *keys = reply->element[1];
    size_t open = SIZE_MAX, matched = 0;
    lane->ops->len = 0;
    for (size_t i = 0; i < keys->elements; i++)
        matched += sieve_key(scan->sieve, target_keyspace(target), reply_bytes(keys->element[i]), lane->ops, &open);
    scan->order.counts->scanned += keys->elements;
    scan->order.counts->removed += matched;
    if (scan->order.list) {
        scan->order.list(scan->order.data, text_from(lane->ops, 0));
        lane->ops->len = 0;
    }
    int64_t rate = target->rules->settings->sweep_rate;
    if (rate != OFF && lane->ops->len)
        target->sweep_clock_us = MAX(target->sweep_clock_us, g_get_monotonic_time() - TIMER_SLACK_US) +
                                 (int64_t)matched * G_USEC_PER_SEC / rate;
    struct job *job = job_new(target, on_page_done, lane);
    job_add(job, text_from(lane->ops, 0), NULL);
    job_close(job);
}

static void page_ask(void *pointer)
{
    struct lane *lane = pointer;
    struct target *target = lane->scan->order.target;
    struct redis_node *node = lane_node(lane);
    lane->pausing = false;
    bool late = lane->scan->order.deadline_us && g_get_monotonic_time() > lane->scan->order.deadline_us;
    if (late)
        scan_fail(lane->scan, OUTCOME_RETRY, "it was not given the time to finish");
    if (!node || late) {
        scan_release(lane->scan);
        return;
    }
    int64_t rate = lane->scan->order.list ? OFF : target->rules->settings->sweep_rate;
    g_autoptr(GString) args = g_string_new(NULL), match = g_string_new(NULL);
    g_autofree char *count =
        g_strdup_printf("%ld", rate == OFF ? MAX_PAGE_KEYS : CLAMP(rate / PAGES_A_SECOND, 10, MAX_PAGE_KEYS));
    keyspace_add_match(target_keyspace(target), text_from(lane->scan->sieve->glob, 0), match);
    const struct bytes words[] = {bytes_of_string(lane->cursor), bytes_of_string("MATCH"), text_from(match, 0),
                                  bytes_of_string("COUNT"), bytes_of_string(count)};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        bulk_add(args, words[i]);
    link_send(node->link, "SCAN", G_N_ELEMENTS(words), text_from(args, 0), on_page, lane);
}

static void on_facts(void *pointer, const redisReply *reply)
{
    struct lane *lane = pointer;
    GString *facts = lane->facts[lane->scan->phase == PHASE_AFTER];
    g_autofree char *migrations = info_field(reply, "cmdstat_migrate");
    g_autoptr(GPtrArray) members = members_parse((const char *)reply_bytes(reply).data, "");
    g_string_append_len(facts, migrations, (gssize)strcspn(migrations, ","));
    for (guint i = 0; i < members->len; i++) {
        const struct member *member = members->pdata[i];
        g_autofree char *slots = g_strjoinv(" ", member->slots);
        /* A primary that we have no lane for may hold keys already. */
        if (member->primary && member->slots[0] && !lane->scan->only_node && !lane->scan->cancelled) {
            const struct redis_node *node = topology_find(lane->scan->order.target->topology, member->address->label);
            if (!member->myself && (!node || !node->primary))
                scan_fail(lane->scan, OUTCOME_RETRY, "the Cluster is changing");
        }
        if (member->myself)
            g_string_append_printf(facts, " %lu %s", member->epoch, slots);
    }
    if (!reply)
        scan_fail(lane->scan, OUTCOME_RETRY, "a node is down");
    scan_release(lane->scan);
}

static void facts_ask(struct lane *lane)
{
    struct redis_node *node = lane_node(lane);
    if (!node || !topology_is_cluster(lane->scan->order.target->topology))
        return;
    lane->scan->busy += 2;
    link_ask(node->link, on_facts, lane, "CLUSTER", "NODES", NULL);
    link_ask(node->link, on_facts, lane, "INFO", "commandstats", NULL);
}

static bool is_wanted(const struct scan *scan, const struct redis_node *node)
{
    return scan->sieve->patterns->len && node->primary &&
           (!scan->only_node || g_str_equal(node->address->label, scan->only_node));
}

static void lanes_open(struct scan *scan)
{
    struct target *target = scan->order.target;
    const GPtrArray *nodes = topology_nodes(target->topology);
    g_ptr_array_set_size(scan->lanes, 0);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        if (!is_wanted(scan, node))
            continue;
        struct lane *lane = g_new(struct lane, 1);
        *lane = (struct lane){.scan = scan,
                              .label = g_strdup(node->address->label),
                              .connection = node->connection,
                              .cursor = g_strdup("0"),
                              .ops = g_string_new(NULL),
                              .facts = {g_string_new(NULL), g_string_new(NULL)},
                              .timer = timer_new(target->loop, page_ask, lane)};
        g_ptr_array_add(scan->lanes, lane);
    }
    if (!topology_health(target->topology).up)
        scan_fail(scan, OUTCOME_RETRY, "it is down");
}

static bool keys_have_moved(const struct scan *scan)
{
    const GPtrArray *nodes = topology_nodes(scan->order.target->topology);
    guint wanted = 0;
    for (guint i = 0; i < nodes->len; i++)
        wanted += is_wanted(scan, nodes->pdata[i]);
    bool moved = wanted != scan->lanes->len;
    for (guint i = 0; i < scan->lanes->len; i++)
        moved |= !g_string_equal(((struct lane *)scan->lanes->pdata[i])->facts[0],
                                 ((struct lane *)scan->lanes->pdata[i])->facts[1]);
    return moved;
}

static void on_final_done(void *scan, const struct job_result *result)
{
    result_note(scan, result);
    scan_release(scan);
}

static void scan_end(struct scan *scan)
{
    for (guint i = 0; i < scan->sieve->patterns->len; i++)
        scan->order.counts->left += g_array_index(scan->sieve->patterns, struct pattern, i).near_misses;
    if (!scan->order.list)
        sieve_report(scan->sieve);
    scan->order.done(scan->order.data, scan->sieve, scan->outcome, scan->problem);
    scan_free(scan);
}

static void phase_next(void *pointer)
{
    struct scan *scan = pointer;
    if (scan->phase == PHASE_FINAL || (scan->phase == PHASE_AFTER && scan->problem)) {
        scan_end(scan);
        return;
    }
    if (scan->phase == PHASE_AFTER && !scan->order.list && keys_have_moved(scan)) {
        g_clear_pointer(&scan->only_node, g_free);
        scan->phase = PHASE_NEW;
        timer_set(scan->timer, REPEAT_PAUSE_MS);
        return;
    }
    scan->busy = 1;
    if (++scan->phase == PHASE_BEFORE)
        lanes_open(scan);
    if (scan->phase == PHASE_FINAL) {
        struct job *job = job_new(scan->order.target, on_final_done, scan);
        if (scan->order.list)
            scan->order.list(scan->order.data, text_from(scan->sieve->final, 0));
        else
            job_add(job, text_from(scan->sieve->final, 0), NULL);
        job_close(job);
        return;
    }
    for (guint i = 0; i < scan->lanes->len; i++) {
        scan->busy += scan->phase == PHASE_SCAN;
        if (scan->phase == PHASE_SCAN)
            page_ask(scan->lanes->pdata[i]);
        else
            facts_ask(scan->lanes->pdata[i]);
    }
    scan_release(scan);
}

struct scan *scan_start(const struct scan_order *order)
{
    struct scan *scan = g_new(struct scan, 1);
    *scan = (struct scan){.order = *order,
                          .only_node = g_strdup(order->node),
                          .sieve = sieve_new(order->sweeps),
                          .lanes = g_ptr_array_new_with_free_func(lane_free),
                          .timer = timer_new(order->target->loop, phase_next, scan)};
    timer_set(scan->timer, 0);
    return scan;
}

void scan_cancel(struct scan *scan)
{
    scan->cancelled = true;
    scan->busy++;
    for (guint i = 0; i < scan->lanes->len; i++) {
        struct lane *lane = scan->lanes->pdata[i];
        scan->busy -= lane->pausing;
        timer_clear(lane->timer);
    }
    scan_release(scan);
}

/* Redis counts a cursor up from its highest bit, so the reversed cursor is the share of the table behind it. */
double scan_progress(const struct scan *scan)
{
    double sum = 0;
    for (guint i = 0; scan->phase == PHASE_SCAN && i < scan->lanes->len; i++) {
        const struct lane *lane = scan->lanes->pdata[i];
        uint64_t cursor = g_ascii_strtoull(lane->cursor, NULL, 10);
        for (int bit = 0; bit < 32; bit++)
            sum += (double)(cursor >> bit & 1) / (double)((uint64_t)2 << bit);
    }
    return scan->phase > PHASE_SCAN ? 1 : sum / MAX(scan->lanes->len, 1);
}
