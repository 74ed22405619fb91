#include "retry/retry_task.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/replies.h"
#include "base/timer.h"

enum { FIRST_RETRY_MS = 50, MAX_RETRY_MS = 3000 };

/* A message that waits to be written to the dead-letter topic. */
struct reject {
    struct retry_task *task;
    GBytes *text;
    char *reason;
};

struct retry_task {
    struct replies replies;
    struct worker_context *context;
    void (*finished)(void *data);
    void *data;
    char *key;
    struct message message; /* what is still to do */
    GPtrArray *rejects;
    struct timer *timer;
    unsigned failures;
    int64_t denied_ms; /* when it was first denied; 0 if never */
    bool failed;       /* in the step that is under way */
};

static void reject_free(void *pointer)
{
    struct reject *reject = pointer;
    g_bytes_unref(reject->text);
    g_free(reject->reason);
    g_free(reject);
}

static void reject_add(struct retry_task *task, struct bytes text, const char *reason)
{
    struct reject reject = {task, g_bytes_new(text.data, text.size), g_strdup(reason)};
    g_ptr_array_add(task->rejects, g_memdup2(&reject, sizeof reject));
    task->context->dead++;
    log_error("a retry message can never succeed (%s), and goes to the dead-letter topic; once that is fixed, run: "
              "unstale replay --dead-letters",
              reason);
}

static void ops_reject(struct retry_task *task, const GString *ops, const char *reason)
{
    const char *name = task->context->rules->settings->targets[task->message.target].name;
    g_autoptr(GPtrArray) texts = messages_format(name, text_from(ops, 0));
    for (guint i = 0; i < texts->len; i++)
        reject_add(task, bytes_of_string(texts->pdata[i]), reason);
}

static void task_free(void *pointer)
{
    struct retry_task *task = pointer;
    message_clear(&task->message);
    g_ptr_array_unref(task->rejects);
    g_free(task->key);
    g_free(task);
}

/* Called after each reply. Once a step has all its replies, schedules the next step, with a backoff if it failed. */
static void step_end(struct retry_task *task)
{
    if (task->replies.awaited)
        return;
    task->context->retries += task->failed;
    timer_set(task->timer, task->failed ? backoff_ms(task->failures++, FIRST_RETRY_MS, MAX_RETRY_MS) : 0);
}

/* A Redis ACL may get fixed, so a denied op is retried, but not for ever: it keeps later offsets from being committed.
 */
static bool is_worth_retrying(struct retry_task *task, enum outcome outcome)
{
    if (outcome != OUTCOME_DENIED)
        return outcome == OUTCOME_RETRY;
    task->denied_ms = task->denied_ms ? task->denied_ms : clock_ms();
    return clock_ms() - task->denied_ms < task->context->patience_ms;
}

static void on_ops_done(void *pointer, const struct ops_result *result)
{
    struct retry_task *task = pointer;
    if (!replies_take(&task->replies))
        return;
    task->message.ops->len = 0;
    for (int outcome = OUTCOME_RETRY; outcome <= OUTCOME_REJECTED; outcome++) {
        if (result->ops[outcome] && is_worth_retrying(task, outcome))
            text_add(task->message.ops, text_from(result->ops[outcome], 0));
        else if (result->ops[outcome])
            ops_reject(task, result->ops[outcome], result->reasons[outcome]);
    }
    task->failed = task->message.ops->len;
    step_end(task);
}

static void on_swept(void *pointer, enum outcome outcome, const char *problem)
{
    struct retry_task *task = pointer;
    if (!replies_take(&task->replies))
        return;
    task->failed = problem && is_worth_retrying(task, outcome);
    if (problem && !task->failed)
        ops_reject(task, task->message.sweeps, problem);
    if (!task->failed)
        task->message.sweeps->len = 0;
    step_end(task);
}

static void on_delivery(void *pointer, bool delivered)
{
    struct reject *reject = pointer;
    struct retry_task *task = reject->task;
    if (!replies_take(&task->replies))
        return;
    task->failed |= !delivered;
    if (delivered)
        g_ptr_array_remove(task->rejects, reject);
    step_end(task);
}

static void step_next(void *pointer)
{
    struct retry_task *task = pointer;
    struct worker_context *context = task->context;
    struct message *message = &task->message;
    struct target *target = context->targets->pdata[message->target];
    if (!message->ops->len && !message->sweeps->len && !task->rejects->len) {
        context->done++;
        task->finished(task->data);
        return;
    }

    task->failed = false;
    if (task->rejects->len) {
        replies_await(&task->replies); /* a report can come at once, and must not end the step before all are sent */
        for (guint i = task->rejects->len; i-- > 0;) {
            struct reject *reject = task->rejects->pdata[i];
            replies_await(&task->replies);
            producer_send(context->producer, task->key,
                          bytes_of(g_bytes_get_data(reject->text, NULL), g_bytes_get_size(reject->text)),
                          reject->reason, on_delivery, reject);
        }
        replies_take(&task->replies);
        step_end(task);
    } else if (!target_health(target).up) {
        task->failed = true;
        step_end(task);
    } else if (message->ops->len) {
        replies_await(&task->replies);
        target_run(target, text_from(message->ops, 0), on_ops_done, task);
    } else {
        replies_await(&task->replies);
        engine_sweep(context->engine, message->target, text_from(message->sweeps, 0), on_swept, task);
    }
}

struct retry_task *retry_task_open(struct worker_context *context, struct bytes key, struct bytes text,
                                   void (*finished)(void *data), void *data)
{
    struct retry_task *task = g_new(struct retry_task, 1);
    *task = (struct retry_task){.replies = {.free = task_free, .owner = task},
                                .context = context,
                                .finished = finished,
                                .data = data,
                                .key = g_strndup(key.size ? (const char *)key.data : "", key.size),
                                .rejects = g_ptr_array_new_with_free_func(reject_free),
                                .timer = timer_new(loop_clock(context->loop), step_next, task)};
    struct message *message = &task->message;
    g_autoptr(GError) error = NULL;
    bool parsed = message_parse(text, context->rules, message, &error);
    struct op op;
    for (struct cursor c = cursor_over(text_from(message->ops, 0)); parsed && op_next(&c, &op);)
        context->keys += op.kind == OP_DELETE ? op.count : 1;
    if (parsed && context->list) {
        context->list(context->list_data, text_from(message->ops, 0));
        context->list(context->list_data, text_from(message->sweeps, 0));
    }
    if (!parsed || context->list)
        message->ops->len = message->sweeps->len = 0;
    if (!parsed && context->list)
        log_warning("a dead letter would fail again: %s", error->message);
    else if (!parsed)
        reject_add(task, text, error->message);
    timer_set(task->timer, 0);
    return task;
}

void retry_task_close(struct retry_task *task)
{
    timer_free(task->timer);
    replies_close(&task->replies);
}
