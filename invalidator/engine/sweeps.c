#include "invalidator/engine/sweeps.h"

#include "invalidator/engine/bookmarks.h"
#include "invalidator/engine/passes.h"

bool sweeps_have_room(const struct sweeps *s)
{
    return !sweeps_are_full(s) || s->failures;
}

/* A sweep that no one waits for is kept while it paces the next, or until its room is needed. */
static gboolean is_spent(void *pointer, void *value G_GNUC_UNUSED, void *sweeps)
{
    const struct paced_sweep *sweep = pointer;
    struct sweeps *s = sweeps;
    bool spent = !sweep->waiting->len && !sweep->running &&
                 (sweep->looked_up || s->bytes > s->max_bytes / 2 ||
                  clock_now_ms(s->clock) >= sweep->window_ms + sweeps_interval_ms(s));
    s->bytes -= spent ? sweep->id.size + SWEEP_OVERHEAD_BYTES : 0;
    return spent;
}

static void on_timer(void *pointer)
{
    struct sweeps *s = pointer;
    struct target_health health = target_health(s->target);
    int64_t now = clock_now_ms(s->clock);
    if (health.down) /* the wait is for the node, and is over when that is back */
        s->retry_ms = s->failures = 0;
    if (health.up)
        pass_start_scan(s, !health.down && now >= s->retry_ms);
    g_hash_table_foreach_remove(s->by_id, is_spent, s);
    if (g_hash_table_size(s->by_id))
        timer_within(s->timer, s->jobs.length ? SWEEP_TICK_MS : 10 * SWEEP_TICK_MS);
}

void sweeps_hurry(struct sweeps *s)
{
    GHashTableIter iter;
    void *sweep = NULL;
    for (g_hash_table_iter_init(&iter, s->by_id); g_hash_table_iter_next(&iter, &sweep, NULL);)
        ((struct paced_sweep *)sweep)->urgent |= ((struct paced_sweep *)sweep)->waiting->len > 0;
}

/* Scans come first, then the actions that need none, and a publish last. The first kind that a request has is paced. */
static int stage_of(struct op op)
{
    struct sweep sweep = sweep_of(op);
    return !sweep_is_follow_up(&sweep) ? 0 : sweep.action.kind != OP_PUBLISH ? 1 : 2;
}

/* Returns whether the job now waits for the sweep's next pass. `job` is NULL if an equal one waits already. */
static bool paced_sweep_request(struct sweeps *s, struct paced_sweep *sweep, struct op op,
                                const struct sweep_request *request, struct job *job)
{
    bool due = request->kinds >> op.kind & 1;
    if (due)
        bookmark_claim(s, sweep, request->repeated);
    bool resumes = request->repeated && sweep->inherited;
    /* One that is not due was asked for earlier, and only the follow-ups still wait for it. */
    if (due ? sweep->started_ms > request->due_ms || (resumes && sweep->running) : !sweep->waiting->len) {
        if (job && sweep->running)
            sweep_job_wait(job, sweep->scanning);
        return false;
    }
    if (job)
        sweep_job_wait(job, sweep->waiting);
    if (due) {
        sweep->servers |= request->servers;
        sweep->urgent |= request->urgent || op.kind == OP_MATCHING;
        sweep->failed = false;
    }
    if (due && !resumes)
        paced_sweep_drop_bookmark(sweep);
    pass_request(s, sweep);
    return true;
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
    if (!shared && sweeps_are_full(s) && (request->live || s->failures) && request->range && request->range->from) {
        bookmarks_disown(s);
        return false;
    }

    struct job *job = shared ? shared : sweep_job_new(s, id, request);
    bool all_wait = true;
    for (struct cursor c = cursor_over(request->ops); op_next(&c, &op);) {
        bool due = request->kinds >> op.kind & 1;
        if (stage_of(op) == first_stage && (due || last_due_stage > first_stage))
            all_wait &= paced_sweep_request(s, paced_sweep_get(s, op, node), op, request, shared ? NULL : job);
        else if (due && !shared)
            op_append(job->follow_ups = job->follow_ups ? job->follow_ups : g_string_new(NULL), op);
    }
    if (request->range)
        pending_range_join(&job->range, request->range);
    job->since_ms = since_earliest(job->since_ms, request->since_ms);
    job->live |= request->live;
    if (!shared && all_wait && !request->done)
        job->shareable = g_hash_table_add(s->shareable, job);
    timer_within(s->timer, SWEEP_TICK_MS);
    sweep_job_advance(job);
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
    counts->lookups += s->counts.lookups;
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
        sweep_job_free(s->jobs.head->data);
    g_free(s->problem);
    g_free(s);
}

static void bookmark_free(void *bookmark)
{
    json_decref(bookmark);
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
                         .lookups = g_ptr_array_new_with_free_func(pass_free),
                         .queued = g_ptr_array_new(),
                         .bookmarks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, bookmark_free),
                         .timer = timer_new(clock, on_timer, s),
                         .lookup_timer = timer_new(clock, pass_start_lookup, s)};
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
    g_ptr_array_unref(s->lookups);
    g_ptr_array_unref(s->queued);
    g_hash_table_unref(s->bookmarks);
    timer_free(s->lookup_timer);
    g_hash_table_unref(s->shareable);
    g_hash_table_unref(s->by_id);
    timer_free(s->timer);
    replies_close(&s->replies);
}
