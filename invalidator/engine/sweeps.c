#include "invalidator/engine/sweeps.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/replies.h"
#include "base/timer.h"

/* A long pass must not keep a new pattern waiting, nor a stream of patterns start a pass each. */
enum { MAX_PASSES = 4, PASS_SPACING_MS = 1000, GATHER_MS = 2, TICK_MS = 100, MAX_RETRY_MS = 30000 };
enum { OVERHEAD_BYTES = 300 };

/* One sweep op on one node or on all. It outlives its passes for as long as it paces the next. */
struct paced_sweep {
    struct bytes id; /* the op, then the node's label */
    char *node;
    GPtrArray *waiting,
        *scanning;    /* struct job: those that need its next pass, and those that need the one under way */
    uint64_t servers; /* that the waiting ones are for */
    bool urgent, failed, running;
    int64_t started_ms; /* of the latest pass that has not failed; else -1 */
    int64_t window_ms;  /* when its interval began */
    uint64_t swept;     /* the servers that have had their pass in that interval */
};

/* A request that has been accepted. Equal requests share one, until the first of its passes starts. */
struct job {
    struct bytes id; /* the request's ops, kinds and node */
    GList entry;
    struct sweeps *sweeps;
    struct pending_range *range;
    struct ruleset *rules; /* keeps `rule` alive */
    const struct rule *rule;
    int64_t since_ms;
    bool live, started;
    void (*done)(void *data, enum outcome outcome, const char *problem);
    void *data;
    unsigned remaining;  /* sweeps that it waits for */
    GString *follow_ups; /* sweep ops, or NULL */
    GString *actions;    /* those, while they are being sent */
    enum outcome outcome;
    char *problem;
};

struct pass {
    struct sweeps *sweeps;
    struct scan *scan;
    GPtrArray *members; /* struct paced_sweep */
    int64_t started_ms;
    bool announced;
};

struct sweeps {
    struct replies replies;
    struct clock clock;
    struct target *target;
    GHashTable *by_id;     /* struct paced_sweep */
    GHashTable *shareable; /* struct job */
    GQueue jobs;
    size_t bytes, max_bytes;
    GPtrArray *passes;
    struct timer *timer;
    struct sweep_counts counts;
    struct latencies *latencies;
    unsigned failures;
    char *problem; /* of the last failure */
    int64_t retry_ms;
};

static int64_t interval_ms(const struct sweeps *s)
{
    return s->target->rules->settings->sweep_interval_ms;
}

static bool is_full(const struct sweeps *s)
{
    return s->bytes > s->max_bytes;
}

bool sweeps_have_room(const struct sweeps *s)
{
    return !is_full(s) || s->failures;
}

static void paced_sweep_free(void *pointer)
{
    struct paced_sweep *sweep = pointer;
    g_ptr_array_unref(sweep->waiting);
    g_ptr_array_unref(sweep->scanning);
    g_free((void *)sweep->id.data);
    g_free(sweep->node);
    g_free(sweep);
}

static struct bytes bytes_keep(struct sweeps *s, const GString *text)
{
    s->bytes += text->len + OVERHEAD_BYTES;
    return bytes_of(g_memdup2(text->str, text->len), text->len);
}

static struct paced_sweep *paced_sweep_get(struct sweeps *s, struct op op, const char *node)
{
    g_autoptr(GString) id = g_string_new(NULL);
    op_append(id, op);
    text_add(id, bytes_of_string(node ? node : ""));
    struct paced_sweep *sweep = g_hash_table_lookup(s->by_id, &(struct bytes){(const uint8_t *)id->str, id->len});
    if (!sweep) {
        sweep = g_new(struct paced_sweep, 1);
        *sweep = (struct paced_sweep){bytes_keep(s, id), g_strdup(node), g_ptr_array_new(), g_ptr_array_new(),
                                      .started_ms = -1};
        g_hash_table_add(s->by_id, sweep);
    }
    return sweep;
}

static void job_wait(struct job *job, GPtrArray *list)
{
    g_ptr_array_add(list, job);
    job->remaining++;
}

static void job_unshare(struct job *job)
{
    if (g_hash_table_lookup(job->sweeps->shareable, job) == job)
        g_hash_table_remove(job->sweeps->shareable, job);
}

static void job_free(struct job *job)
{
    job->sweeps->bytes -= job->id.size + OVERHEAD_BYTES;
    g_queue_unlink(&job->sweeps->jobs, &job->entry);
    pending_range_release(job->range);
    ruleset_unref(job->rules);
    text_free(job->follow_ups);
    text_free(job->actions);
    g_free((void *)job->id.data);
    g_free(job->problem);
    g_free(job);
}

static void job_fail(struct job *job, enum outcome outcome, const char *problem)
{
    if (job->outcome == OUTCOME_DONE) {
        job->outcome = outcome;
        job->problem = g_strdup(problem);
    }
}

static void failure_note(struct sweeps *s, const char *problem)
{
    s->retry_ms = clock_now_ms(s->clock) + backoff_ms(++s->failures, TICK_MS, MAX_RETRY_MS);
    g_free(s->problem);
    s->problem = g_strdup_printf("a sweep of \"%s\" fails: %s", s->target->name, problem);
    log_error("a sweep of \"%s\" did not finish, and will be tried again: %s", s->target->name, problem);
}

static void job_advance(struct job *job);

static void on_follow_ups_done(void *pointer, const struct ops_result *result)
{
    struct job *job = pointer;
    struct sweeps *s = job->sweeps;
    if (!replies_take(&s->replies))
        return;
    enum outcome outcome = ops_result_owed(result);
    g_autoptr(GString) follow_ups = g_steal_pointer(&job->follow_ups);
    s->counts.keys.rejected += result->ops[OUTCOME_REJECTED] != NULL;
    if (outcome != OUTCOME_DONE && job->done) {
        job_fail(job, outcome, result->reasons[outcome]);
    } else if (outcome != OUTCOME_DONE) { /* from now on they are tried like any sweep that failed */
        failure_note(s, result->reasons[outcome]);
        struct op op;
        for (struct cursor c = cursor_over(text_from(follow_ups, 0)); op_next(&c, &op);) {
            struct paced_sweep *sweep = paced_sweep_get(s, op, NULL);
            sweep->failed = sweep->urgent = true;
            job_wait(job, sweep->waiting);
        }
        timer_within(s->timer, TICK_MS);
    }
    job_advance(job);
}

static void job_advance(struct job *job)
{
    if (job->remaining)
        return;
    job_unshare(job);
    if (!job->follow_ups || job->outcome != OUTCOME_DONE) {
        if (job->done)
            job->done(job->data, job->outcome, job->problem);
        if (job->live && job->since_ms)
            latencies_add(job->sweeps->latencies, (clock_now_ms(job->sweeps->clock) - job->since_ms) * 1000);
        job_free(job);
        return;
    }
    job->actions = g_string_new(NULL);
    struct op op;
    for (struct cursor c = cursor_over(text_from(job->follow_ups, 0)); op_next(&c, &op);)
        op_append(job->actions, sweep_of(op).action);
    replies_await(&job->sweeps->replies);
    target_run(job->sweeps->target, text_from(job->actions, 0), on_follow_ups_done, job);
}

static void pass_free(void *pointer)
{
    struct pass *pass = pointer;
    if (pass->scan)
        pass->scan->cancel(pass->scan);
    g_ptr_array_unref(pass->members);
    g_free(pass);
}

static void paced_sweep_end(struct paced_sweep *sweep, const struct scan_result *result)
{
    g_autoptr(GPtrArray) jobs = sweep->scanning;
    sweep->scanning = g_ptr_array_new();
    sweep->running = false;
    if (result->problem) {
        sweep->failed = !sweep->waiting->len;
        sweep->urgent = true;
        sweep->started_ms = -1;
    }
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = jobs->pdata[i];
        job->remaining--;
        if (result->problem && job->done)
            job_fail(job, result->outcome, result->problem);
        else if (result->problem)
            job_wait(job, sweep->waiting);
        job_advance(job);
    }
}

static struct op paced_sweep_op(const struct paced_sweep *sweep)
{
    struct cursor id = cursor_over(sweep->id);
    struct op op;
    op_next(&id, &op);
    return op;
}

/* Where several rules have asked for one pattern, its keys count for the first. */
static void matches_count(const struct pass *pass, const struct sweep_matcher *matcher)
{
    for (guint i = 0, number = 0; i < pass->members->len; i++) {
        const struct paced_sweep *member = pass->members->pdata[i];
        const struct rule *rule = ((struct job *)member->scanning->pdata[0])->rule;
        struct sweep sweep = sweep_of(paced_sweep_op(member));
        uint64_t matched =
            sweep_is_follow_up(&sweep) ? 0 : g_array_index(matcher->patterns, struct pattern, number++).matched;
        if (rule) {
            rule->counters->found += matched;
            rule->counters->sweeps += sweep.kind == OP_SWEEP;
        }
    }
}

static void on_pass_done(void *pointer, const struct scan_result *result)
{
    struct pass *pass = pointer;
    struct sweeps *s = pass->sweeps;
    pass->scan = NULL;
    if (result->problem) {
        failure_note(s, result->problem);
    } else {
        s->failures = 0;
        s->counts.passes++;
        log_write(pass->announced ? LEVEL_INFO : LEVEL_DEBUG, "swept %lu keys of %u patterns from \"%s\" in %ld ms",
                  result->matched, pass->members->len, s->target->name, clock_now_ms(s->clock) - pass->started_ms);
    }
    matches_count(pass, result->matcher);
    for (guint i = 0; i < pass->members->len; i++)
        paced_sweep_end(pass->members->pdata[i], result);
    g_ptr_array_remove(s->passes, pass);
    timer_within(s->timer, 0);
}

static bool is_ready(const struct sweeps *s, const struct paced_sweep *sweep, bool may_retry)
{
    if (!sweep->waiting->len || sweep->running)
        return false;
    if (sweep->failed)
        return may_retry;
    return sweep->urgent || is_full(s) || !sweep->swept || sweep->servers & ~sweep->swept ||
           clock_now_ms(s->clock) >= sweep->window_ms + interval_ms(s);
}

static void pass_add(struct pass *pass, struct paced_sweep *sweep, GString *ops)
{
    struct op op = paced_sweep_op(sweep);
    op_append(ops, op);
    pass->announced |= op.kind == OP_SWEEP;
    for (guint i = 0; i < sweep->waiting->len; i++) {
        job_unshare(sweep->waiting->pdata[i]);
        ((struct job *)sweep->waiting->pdata[i])->started = true;
    }
    g_ptr_array_extend_and_steal(sweep->scanning, sweep->waiting);
    sweep->waiting = g_ptr_array_new();
    if (pass->started_ms >= sweep->window_ms + interval_ms(pass->sweeps) || !sweep->swept) {
        sweep->window_ms = pass->started_ms;
        sweep->swept = 0;
    }
    sweep->swept |= sweep->servers;
    sweep->servers = 0;
    sweep->urgent = sweep->failed = false;
    sweep->running = true;
    sweep->started_ms = pass->started_ms;
    g_ptr_array_add(pass->members, sweep);
}

static void pass_start(struct sweeps *s, bool may_retry)
{
    g_autoptr(GString) ops = g_string_new(NULL);
    struct pass *pass = NULL;
    const char *node = NULL;
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        struct paced_sweep *sweep = pointer;
        if (!is_ready(s, sweep, may_retry) || (pass && g_strcmp0(node, sweep->node) != 0))
            continue;
        if (!pass) {
            pass = g_new(struct pass, 1);
            *pass = (struct pass){s, .members = g_ptr_array_new(), .started_ms = clock_now_ms(s->clock)};
            g_ptr_array_add(s->passes, pass);
            node = sweep->node;
        }
        pass_add(pass, sweep, ops);
    }
    if (pass)
        pass->scan = s->target->calls->scan(s->target, &(struct scan_options){text_from(ops, 0), node, &s->counts.keys,
                                                                              .done = on_pass_done, .data = pass});
}

/* A sweep that no one waits for is kept while it paces the next, or until its room is needed. */
static gboolean is_spent(void *pointer, void *value G_GNUC_UNUSED, void *sweeps)
{
    const struct paced_sweep *sweep = pointer;
    struct sweeps *s = sweeps;
    bool spent = !sweep->waiting->len && !sweep->running &&
                 (s->bytes > s->max_bytes / 2 || clock_now_ms(s->clock) >= sweep->window_ms + interval_ms(s));
    s->bytes -= spent ? sweep->id.size + OVERHEAD_BYTES : 0;
    return spent;
}

static void on_timer(void *pointer)
{
    struct sweeps *s = pointer;
    struct target_health health = target_health(s->target);
    int64_t now = clock_now_ms(s->clock);
    const struct pass *newest = s->passes->len ? s->passes->pdata[s->passes->len - 1] : NULL;
    if (health.down) /* the wait is for the node, and is over when that is back */
        s->retry_ms = s->failures = 0;
    if (health.up && (!newest || (s->passes->len < MAX_PASSES && now - newest->started_ms >= PASS_SPACING_MS)))
        pass_start(s, !health.down && now >= s->retry_ms);
    g_hash_table_foreach_remove(s->by_id, is_spent, s);
    if (g_hash_table_size(s->by_id))
        timer_within(s->timer, s->jobs.length ? TICK_MS : 10 * TICK_MS);
}

/* Scans come first, then the actions that need none, and a publish last. The first kind that a request has is paced. */
static int stage_of(struct op op)
{
    struct sweep sweep = sweep_of(op);
    return !sweep_is_follow_up(&sweep) ? 0 : sweep.action.kind != OP_PUBLISH ? 1 : 2;
}

/* Returns whether the job now waits for the sweep's next pass. `job` is NULL if an equal one waits already. */
static bool paced_sweep_request(struct paced_sweep *sweep, struct op op, const struct sweep_request *request,
                                struct job *job)
{
    bool due = request->kinds >> op.kind & 1;
    /* One that is not due was asked for earlier, and only the follow-ups still wait for it. */
    if (due ? sweep->started_ms > request->due_ms : !sweep->waiting->len) {
        if (job && sweep->running)
            job_wait(job, sweep->scanning);
        return false;
    }
    if (job)
        job_wait(job, sweep->waiting);
    if (due) {
        sweep->servers |= request->servers;
        sweep->urgent |= request->urgent || op.kind == OP_MATCHING;
        sweep->failed = false;
    }
    return true;
}

static struct job *job_new(struct sweeps *s, const GString *id, const struct sweep_request *request)
{
    struct job *job = g_new(struct job, 1);
    *job = (struct job){bytes_keep(s, id),
                        {.data = job},
                        s,
                        .rules = request->rule ? ruleset_ref(request->range->rules) : NULL,
                        .rule = request->rule,
                        .done = request->done,
                        .data = request->data};
    g_queue_push_tail_link(&s->jobs, &job->entry);
    return job;
}

bool sweeps_add(struct sweeps *s, const struct sweep_request *request)
{
    int first_stage = INT_MAX, last_due_stage = -1;
    struct op op;
    for (struct cursor c = cursor_over(request->ops); op_next(&c, &op);) {
        first_stage = MIN(first_stage, stage_of(op));
        last_due_stage = request->kinds >> op.kind & 1 ? MAX(last_due_stage, stage_of(op)) : last_due_stage;
    }
    if (last_due_stage < 0)
        return true;
    const char *node = request->range ? request->range->node : NULL;
    g_autoptr(GString) id = g_string_new_len((const char *)request->ops.data, (gssize)request->ops.size);
    g_string_append_printf(id, "%p %u %d %s", (const void *)request->rule, request->kinds,
                           request->range && request->range->from, node ? node : "");
    struct job *shared =
        request->done ? NULL : g_hash_table_lookup(s->shareable, &(struct bytes){(const uint8_t *)id->str, id->len});
    /* A sweep of every rule is always taken, as the schema bounds its size. */
    if (!shared && is_full(s) && (request->live || s->failures) && request->range && request->range->from)
        return false;

    struct job *job = shared ? shared : job_new(s, id, request);
    bool all_wait = true;
    for (struct cursor c = cursor_over(request->ops); op_next(&c, &op);) {
        bool due = request->kinds >> op.kind & 1;
        if (stage_of(op) == first_stage && (due || last_due_stage > first_stage))
            all_wait &= paced_sweep_request(paced_sweep_get(s, op, node), op, request, shared ? NULL : job);
        else if (due && !shared)
            op_append(job->follow_ups = job->follow_ups ? job->follow_ups : g_string_new(NULL), op);
    }
    if (request->range)
        pending_range_join(&job->range, request->range);
    job->since_ms = since_earliest(job->since_ms, request->since_ms);
    job->live |= request->live;
    if (!shared && all_wait && !request->done)
        g_hash_table_add(s->shareable, job);
    timer_within(s->timer, s->passes->len ? TICK_MS : GATHER_MS);
    job_advance(job);
    return true;
}

void sweeps_visit(const struct sweeps *s, unfinished_visitor *visit, void *data)
{
    for (const GList *entry = s->jobs.head; entry; entry = entry->next) {
        const struct job *job = entry->data;
        const char *reason = s->failures || target_health(s->target).down ? "wait for a scan that Redis does not serve"
                             : job->started
                                 ? "wait for a scan that is under way, at sweep_rate"
                                 : "wait for a scan that has not started; a repeated sweep waits for sweep_interval";
        if (job->since_ms)
            visit(data, &(struct unfinished){job->since_ms, job->rule, s->target->index, reason});
    }
}

void sweeps_count(const struct sweeps *s, struct sweep_counts *counts)
{
    counts->keys.scanned += s->counts.keys.scanned;
    counts->keys.removed += s->counts.keys.removed;
    counts->keys.left += s->counts.keys.left;
    counts->keys.left_untyped += s->counts.keys.left_untyped;
    counts->keys.rejected += s->counts.keys.rejected;
    counts->passes += s->counts.passes;
    counts->problem = s->failures > 1 ? s->problem : counts->problem;
    GHashTableIter iter;
    void *sweep = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &sweep, NULL);)
        counts->pending += ((struct paced_sweep *)sweep)->waiting->len || ((struct paced_sweep *)sweep)->running;
    const struct pass *oldest = s->passes->len ? s->passes->pdata[0] : NULL;
    if (oldest)
        counts->progress = oldest->scan->progress(oldest->scan);
}

static void sweeps_free(void *pointer)
{
    struct sweeps *s = pointer;
    while (s->jobs.head)
        job_free(s->jobs.head->data);
    g_free(s->problem);
    g_free(s);
}

struct sweeps *sweeps_new(struct clock clock, struct target *target, size_t max_bytes, struct latencies *latencies)
{
    struct sweeps *s = g_new(struct sweeps, 1);
    *s = (struct sweeps){.replies = {.free = sweeps_free, .owner = s},
                         .clock = clock,
                         .target = target,
                         .by_id = g_hash_table_new_full(bytes_table_hash, bytes_table_equal, paced_sweep_free, NULL),
                         .shareable = g_hash_table_new(bytes_table_hash, bytes_table_equal),
                         .max_bytes = max_bytes,
                         .latencies = latencies,
                         .passes = g_ptr_array_new_with_free_func(pass_free),
                         .timer = timer_new(clock, on_timer, s)};
    return s;
}

void sweeps_close(struct sweeps *s)
{
    for (const GList *entry = s->jobs.head; entry; entry = entry->next) {
        struct job *job = entry->data;
        g_clear_pointer(&job->range, pending_range_release);
        if (job->done)
            job->done(job->data, OUTCOME_RETRY, "unstale is stopping");
    }
    g_ptr_array_unref(s->passes);
    g_hash_table_unref(s->shareable);
    g_hash_table_unref(s->by_id);
    timer_free(s->timer);
    replies_close(&s->replies);
}
