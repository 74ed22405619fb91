#include "invalidator/engine/sweep_jobs.h"

#include "base/backoff.h"
#include "base/log.h"

enum { MAX_RETRY_MS = 30000 };

void paced_sweep_free(void *pointer)
{
    struct paced_sweep *sweep = pointer;
    g_ptr_array_unref(sweep->waiting);
    g_ptr_array_unref(sweep->scanning);
    g_free((void *)sweep->id.data);
    json_decref(sweep->bookmark);
    g_free(sweep->node);
    g_free(sweep);
}

void paced_sweep_drop_bookmark(struct paced_sweep *sweep)
{
    json_decref(g_steal_pointer(&sweep->bookmark));
    sweep->inherited = false;
}

static struct bytes bytes_keep(struct sweeps *s, const GString *text)
{
    s->bytes += text->len + SWEEP_OVERHEAD_BYTES;
    return bytes_of(g_memdup2(text->str, text->len), text->len);
}

struct paced_sweep *paced_sweep_get(struct sweeps *s, struct op op, const char *node)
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

void sweep_job_wait(struct job *job, GPtrArray *list)
{
    g_ptr_array_add(list, job);
    job->remaining++;
}

void sweep_job_unshare(struct job *job)
{
    if (job->shareable)
        g_hash_table_remove(job->sweeps->shareable, job);
    job->shareable = false;
}

void sweep_job_free(struct job *job)
{
    job->sweeps->bytes -= job->id.size + SWEEP_OVERHEAD_BYTES;
    g_queue_unlink(&job->sweeps->jobs, &job->entry);
    pending_range_release(job->range);
    ruleset_unref(job->rules);
    text_free(job->follow_ups);
    text_free(job->actions);
    g_free((void *)job->id.data);
    g_free(job->problem);
    g_free(job);
}

void sweep_job_fail(struct job *job, enum outcome outcome, const char *problem)
{
    if (job->outcome == OUTCOME_DONE) {
        job->outcome = outcome;
        job->problem = g_strdup(problem);
    }
}

void sweeps_note_failure(struct sweeps *s, const char *problem)
{
    s->retry_ms = clock_now_ms(s->clock) + backoff_ms(++s->failures, SWEEP_TICK_MS, MAX_RETRY_MS);
    g_free(s->problem);
    s->problem = g_strdup_printf("a sweep of \"%s\" fails: %s", s->target->name, problem);
    log_error("a sweep of \"%s\" did not finish, and will be tried again: %s", s->target->name, problem);
}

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
        sweep_job_fail(job, outcome, result->reasons[outcome]);
    } else if (outcome != OUTCOME_DONE) { /* from now on they are tried like any sweep that failed */
        sweeps_note_failure(s, result->reasons[outcome]);
        struct op op;
        for (struct cursor c = cursor_over(text_from(follow_ups, 0)); op_next(&c, &op);) {
            struct paced_sweep *sweep = paced_sweep_get(s, op, NULL);
            sweep->failed = sweep->urgent = true;
            paced_sweep_drop_bookmark(sweep);
            sweep_job_wait(job, sweep->waiting);
        }
        timer_within(s->timer, SWEEP_TICK_MS);
    }
    sweep_job_advance(job);
}

void sweep_job_advance(struct job *job)
{
    if (job->remaining)
        return;
    sweep_job_unshare(job);
    if (!job->follow_ups || job->outcome != OUTCOME_DONE) {
        if (job->done)
            job->done(job->data, job->outcome, job->problem);
        if (job->live && job->since_ms)
            latencies_add(job->sweeps->latencies, (clock_now_ms(job->sweeps->clock) - job->since_ms) * 1000);
        sweep_job_free(job);
        return;
    }
    job->actions = g_string_new(NULL);
    struct op op;
    for (struct cursor c = cursor_over(text_from(job->follow_ups, 0)); op_next(&c, &op);)
        op_append(job->actions, sweep_of(op).action);
    replies_await(&job->sweeps->replies);
    target_run(job->sweeps->target, text_from(job->actions, 0), on_follow_ups_done, job);
}

struct op paced_sweep_op(const struct paced_sweep *sweep)
{
    struct cursor id = cursor_over(sweep->id);
    struct op op = {0};
    op_next(&id, &op);
    return op;
}

struct job *sweep_job_new(struct sweeps *s, const GString *id, const struct sweep_request *request)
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
