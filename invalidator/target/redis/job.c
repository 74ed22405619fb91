#include "invalidator/target/redis/job.h"

#include "invalidator/target/redis/members.h"

struct job {
    struct commands commands;
    ops_handler *done;
    void *data;
    GArray *publishes; /* struct op, held back until the rest is done */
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

static void on_idle(struct commands *commands)
{
    struct job *job = (struct job *)commands;
    if (job->publishes) {
        publishes_send(job);
        return;
    }
    job->done(job->data, &commands->result);
    commands_clear(commands);
    g_free(job);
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
        members_start(&job->commands, op, hits);
    }
}

void job_start(struct redis_target *target, const struct op_span *spans, size_t count, ops_handler *done, void *data)
{
    struct job *job = g_new(struct job, 1);
    *job = (struct job){.done = done, .data = data};
    commands_init(&job->commands, target, on_idle);
    struct op op;
    for (size_t i = 0; i < count; i++)
        for (struct cursor c = cursor_over(spans[i].ops); op_next(&c, &op);)
            op_start(job, op, spans[i].hits);
    commands_release(&job->commands);
}
