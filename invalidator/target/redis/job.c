#include "invalidator/target/redis/job.h"

#include "invalidator/target/redis/commands.h"
#include "invalidator/target/redis/walks.h"

struct job {
    struct commands commands;
    struct run_options options;
    unsigned unsettled; /* walks whose members wait for their second delete, and 1 until the commands are idle */
    GArray *publishes;  /* struct op, held back until the rest is done */
};

/* A subscriber that hears of a change before the delete would fill its own cache from the stale key. */
static void publishes_send(struct job *job)
{
    g_autoptr(GArray) publishes = g_steal_pointer(&job->publishes);
    enum outcome owed = ops_result_owed(&job->commands.result);
    commands_hold(&job->commands);
    for (guint i = 0; i < publishes->len; i++) {
        struct op op = g_array_index(publishes, struct op, i);
        if (owed != OUTCOME_DONE)
            commands_note_failure(&job->commands, op, owed, "");
        if (owed != OUTCOME_RETRY)
            commands_add(&job->commands, op, NULL);
    }
    commands_release(&job->commands);
}

static void job_release(struct job *job)
{
    if (--job->unsettled)
        return;
    job->options.done(job->options.data, &job->commands.result);
    commands_clear(&job->commands);
    g_free(job);
}

static void on_idle(struct commands *commands)
{
    struct job *job = (struct job *)commands;
    if (job->publishes) {
        publishes_send(job);
        return;
    }
    if (job->options.removed && ops_result_owed(&commands->result) == OUTCOME_DONE)
        job->options.removed(job->options.data);
    job_release(job);
}

static void on_walk_report(void *pointer, struct op op, enum outcome outcome, const char *reason, bool last)
{
    struct job *job = pointer;
    if (outcome != OUTCOME_DONE)
        commands_note_failure(&job->commands, op, outcome, reason);
    if (last)
        job_release(job);
    else
        commands_release(&job->commands);
}

static void op_start(struct job *job, struct op op, atomic_uint_fast64_t *hits)
{
    if (op.kind == OP_PUBLISH) {
        if (!job->publishes)
            job->publishes = g_array_new(FALSE, FALSE, sizeof op);
        g_array_append_val(job->publishes, op);
    } else if (op.kind != OP_TAGGED && op.kind != OP_HDEL_MATCHING) {
        commands_add(&job->commands, op, hits);
    } else if (op_is_allowed(target_keyspace(&job->commands.target->base), op)) {
        commands_hold(&job->commands);
        job->unsettled++;
        walks_add(job->commands.target, op,
                  (struct walk_request){hits, job->options.second_delete_ms, on_walk_report, job});
    }
}

void job_start(struct redis_target *target, const struct run_options *options)
{
    struct job *job = g_new(struct job, 1);
    *job = (struct job){.options = *options, .unsettled = 1};
    commands_init(&job->commands, target, on_idle);
    struct op op;
    for (size_t i = 0; i < options->count; i++)
        for (struct cursor c = cursor_over(options->spans[i].ops); op_next(&c, &op);)
            op_start(job, op, options->spans[i].hits);
    commands_release(&job->commands);
}
