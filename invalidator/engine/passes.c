#include "invalidator/engine/passes.h"

#include "base/log.h"

/* Passes share the target's SCANs, but each matches every key. So the more there are, the longer the next one gathers.
 */
enum { MAX_PASSES = 256, SPACING_MS = 20, GATHER_MS = 2, MAX_LOOKUPS = 32 };

static struct pass *pass_new(struct sweeps *s, GPtrArray *list)
{
    struct pass *pass = g_new(struct pass, 1);
    *pass = (struct pass){s, .members = g_ptr_array_new(), .numbers = g_array_new(FALSE, FALSE, sizeof(guint)),
                          .started_ms = clock_now_ms(s->clock)};
    g_ptr_array_add(list, pass);
    return pass;
}

void pass_free(void *pointer)
{
    struct pass *pass = pointer;
    if (pass->scan)
        pass->scan->cancel(pass->scan);
    g_ptr_array_unref(pass->members);
    g_array_unref(pass->numbers);
    g_free(pass);
}

static int64_t spacing_left_ms(const struct sweeps *s)
{
    const struct pass *newest = s->passes->len ? s->passes->pdata[s->passes->len - 1] : NULL;
    return newest ? newest->started_ms + SPACING_MS * (int64_t)s->passes->len - clock_now_ms(s->clock) : 0;
}

static void scan_request(struct sweeps *s)
{
    timer_within(s->timer, CLAMP(spacing_left_ms(s), GATHER_MS, SWEEP_TICK_MS));
}

void pass_request(struct sweeps *s, struct paced_sweep *sweep)
{
    if (sweep->running || sweep->queued)
        return;
    struct sweep pattern = sweep_of(paced_sweep_op(sweep));
    if (pattern.kind != OP_MATCHING || sweep->node || !s->target->calls->is_indexed(s->target, &pattern)) {
        scan_request(s);
        return;
    }
    sweep->queued = true;
    g_ptr_array_add(s->queued, sweep);
    timer_within(s->lookup_timer, 0);
    timer_within(s->timer, SWEEP_TICK_MS);
}

/* Where several rules have asked for one pattern, its keys count for the first. */
static void matches_count(const struct paced_sweep *sweep, const struct pattern *pattern)
{
    const struct rule *rule = ((struct job *)sweep->scanning->pdata[0])->rule;
    if (rule) {
        rule->counters->found += pattern ? pattern->matched : 0;
        rule->counters->sweeps += paced_sweep_op(sweep).kind == OP_SWEEP;
    }
    uint64_t hash = rule && pattern ? bytes_hash(pattern->sweep.regex) : 0;
    if (hash && (pattern->near_misses || hash == rule->counters->undecided_pattern)) {
        rule->counters->undecided = pattern->near_misses;
        rule->counters->undecided_pattern = hash;
    }
}

static const struct pattern *pattern_of(const struct pass *pass, guint member, const struct sweep_matcher *matcher)
{
    guint number = g_array_index(pass->numbers, guint, member);
    return number == G_MAXUINT ? NULL : &g_array_index(matcher->patterns, struct pattern, number);
}

/* A lookup that fails is no failure of the sweep, which is scanned for at once. */
static void member_end(struct pass *pass, guint number, const struct scan_result *result, json_t *bookmark)
{
    struct paced_sweep *sweep = g_steal_pointer(&pass->members->pdata[number]);
    matches_count(sweep, pattern_of(pass, number, result->matcher));
    g_autoptr(GPtrArray) jobs = sweep->scanning;
    bool asked_again = sweep->waiting->len;
    sweep->scanning = g_ptr_array_new();
    sweep->running = false;
    if (result->problem) {
        sweep->failed = !asked_again && !sweep->looked_up;
        sweep->urgent = true;
        sweep->started_ms = -1;
    }
    if (bookmark && !asked_again)
        sweep->bookmark = json_incref(bookmark);
    else
        paced_sweep_drop_bookmark(sweep);
    if (asked_again && !result->problem)
        pass_request(pass->sweeps, sweep);
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = jobs->pdata[i];
        job->remaining--;
        if (result->problem && job->done && !sweep->looked_up)
            sweep_job_fail(job, result->outcome, result->problem);
        else if (result->problem)
            sweep_job_wait(job, sweep->waiting);
        sweep_job_advance(job);
    }
}

static void members_end(struct pass *pass, const struct scan_result *result, json_t *bookmark)
{
    pass->scan = NULL;
    for (guint i = 0; i < pass->members->len; i++)
        if (pass->members->pdata[i])
            member_end(pass, i, result, bookmark);
}

static void on_some_done(void *pointer, const struct sweep_matcher *matcher)
{
    struct pass *pass = pointer;
    for (guint i = 0; i < pass->members->len; i++) {
        const struct pattern *pattern = pattern_of(pass, i, matcher);
        if (pattern && pattern->state == PATTERN_FINISHED)
            member_end(pass, i, &(struct scan_result){.matcher = matcher}, NULL);
    }
}

static void on_scan_done(void *pointer, const struct scan_result *result)
{
    struct pass *pass = pointer;
    struct sweeps *s = pass->sweeps;
    json_auto_t *bookmark = result->problem ? pass->scan->bookmark(pass->scan) : NULL;
    if (result->problem) {
        sweeps_note_failure(s, result->problem);
    } else {
        s->failures = 0;
        s->counts.passes++;
        log_write(pass->announced ? LEVEL_INFO : LEVEL_DEBUG, "swept %lu keys of %u patterns from \"%s\" in %ld ms",
                  result->matched, pass->members->len, s->target->name, clock_now_ms(s->clock) - pass->started_ms);
    }
    members_end(pass, result, bookmark);
    g_ptr_array_remove(s->passes, pass);
    timer_within(s->timer, 0);
}

static void on_lookup_done(void *pointer, const struct scan_result *result)
{
    struct pass *pass = pointer;
    struct sweeps *s = pass->sweeps;
    s->counts.lookups += result->problem ? 0 : pass->members->len;
    members_end(pass, result, NULL);
    g_ptr_array_remove(s->lookups, pass);
    if (result->problem)
        scan_request(s);
    if (s->queued->len)
        timer_within(s->lookup_timer, 0);
}

static bool is_ready(const struct sweeps *s, const struct paced_sweep *sweep, bool may_retry)
{
    if (!sweep->waiting->len || sweep->running || sweep->queued)
        return false;
    if (sweep->failed)
        return may_retry;
    return sweep->urgent || sweeps_are_full(s) || !sweep->swept || sweep->servers & ~sweep->swept ||
           clock_now_ms(s->clock) >= sweep->window_ms + sweeps_interval_ms(s);
}

static void pass_add(struct pass *pass, struct paced_sweep *sweep, GString *ops)
{
    struct op op = paced_sweep_op(sweep);
    op_append(ops, op);
    pass->announced |= op.kind == OP_SWEEP;
    for (guint i = 0; i < sweep->waiting->len; i++) {
        sweep_job_unshare(sweep->waiting->pdata[i]);
        ((struct job *)sweep->waiting->pdata[i])->started = true;
    }
    g_ptr_array_extend_and_steal(sweep->scanning, sweep->waiting);
    sweep->waiting = g_ptr_array_new();
    if (pass->started_ms >= sweep->window_ms + sweeps_interval_ms(pass->sweeps) || !sweep->swept) {
        sweep->window_ms = pass->started_ms;
        sweep->swept = 0;
    }
    sweep->swept |= sweep->servers;
    sweep->servers = 0;
    sweep->urgent = sweep->failed = false;
    sweep->running = true;
    /* One that goes on from a bookmark began earlier, and will do for no request that comes now. */
    sweep->started_ms = sweep->bookmark ? -1 : pass->started_ms;
    json_decref(g_steal_pointer(&sweep->bookmark));
    guint number = sweep_of(op).glob.size ? pass->pattern_count++ : G_MAXUINT;
    g_array_append_val(pass->numbers, number);
    g_ptr_array_add(pass->members, sweep);
}

void pass_start_scan(struct sweeps *s, bool may_retry)
{
    if (s->passes->len >= MAX_PASSES || spacing_left_ms(s) > 0)
        return;
    g_autoptr(GString) ops = g_string_new(NULL);
    struct pass *pass = NULL;
    const char *node = NULL;
    json_auto_t *bookmark = NULL;
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        struct paced_sweep *sweep = pointer;
        if (!is_ready(s, sweep, may_retry) ||
            (pass && (g_strcmp0(node, sweep->node) != 0 || bookmark != sweep->bookmark)))
            continue;
        if (!pass) {
            pass = pass_new(s, s->passes);
            node = sweep->node;
            bookmark = json_incref(sweep->bookmark);
        }
        sweep->looked_up = false;
        pass_add(pass, sweep, ops);
    }
    if (pass)
        pass->scan = s->target->calls->scan(
            s->target, &(struct scan_options){text_from(ops, 0), node, &s->counts.keys, .done = on_scan_done,
                                              .data = pass, .some_done = on_some_done, .bookmark = bookmark});
}

void pass_start_lookup(void *sweeps)
{
    struct sweeps *s = sweeps;
    if (s->lookups->len >= MAX_LOOKUPS)
        return;
    g_autoptr(GString) ops = g_string_new(NULL);
    struct pass *pass = NULL;
    for (guint i = 0; i < s->queued->len; i++) {
        struct paced_sweep *sweep = s->queued->pdata[i];
        struct sweep pattern = sweep_of(paced_sweep_op(sweep));
        sweep->queued = false;
        if (!s->target->calls->is_indexed(s->target, &pattern)) {
            scan_request(s);
            continue;
        }
        pass = pass ? pass : pass_new(s, s->lookups);
        sweep->looked_up = true;
        paced_sweep_drop_bookmark(sweep);
        pass_add(pass, sweep, ops);
    }
    g_ptr_array_set_size(s->queued, 0);
    if (pass)
        pass->scan =
            s->target->calls->look_up(s->target, &(struct scan_options){text_from(ops, 0), NULL, &s->counts.keys,
                                                                        .done = on_lookup_done, .data = pass});
}
