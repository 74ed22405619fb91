#include "invalidator/sidecar/waiter.h"

#include "base/clock.h"
#include "base/task.h"
#include "cdc/source/choose.h"
#include "cdc/source/replication.h"

enum { POLL_MS = 5, ASK_AGAIN_MS = 100 };

struct waiter {
    struct sidecar *sidecar;
    void (*done)(void *data, const char *refusal);
    void *data;
    struct timer *timer;
    struct task *task;
    struct position *head;
    unsigned era;
    int64_t started_ms;
};

struct head_query {
    struct waiter *waiter;
    struct settings *settings;
    struct position *read;
    int64_t started_ms; /* of the waiter */
    struct position *head;
    GError *error;
    atomic_bool done;
};

static void head_query_run(struct task *task, void *pointer)
{
    struct head_query *q = pointer;
    g_autoptr(Server) server = server_choose(&q->settings->mysql, q->read, task_cancel(task), &q->error);
    g_auto(Replication) replication = {0};
    /* The end of a replica's log counts only once it has applied what its source had committed when we began. */
    if (server && replication_read(server, &replication, &q->error) && (!replication.problem || replication.unknown) &&
        replication.lag_s * 1000 <= clock_ms() - q->started_ms)
        q->head = server_head(server, &q->error);
    q->done = true;
    task_wake(task);
}

/* A head that is not ahead of what we had read is of a log that the stream has yet to find. */
static void head_query_answered(void *pointer)
{
    struct head_query *q = pointer;
    struct waiter *waiter = q->waiter;
    if (!q->done)
        return;
    if (error_is(q->error, ERROR_REFUSED)) {
        g_autofree char *refusal = g_strdup(q->error->message);
        g_clear_pointer(&waiter->task, task_stop);
        waiter->done(waiter->data, refusal);
        return;
    }
    if (position_covers(q->head, q->read))
        waiter->head = position_ref(q->head);
    timer_set(waiter->timer, waiter->head ? 0 : ASK_AGAIN_MS);
    g_clear_pointer(&waiter->task, task_stop);
}

static void head_query_free(void *pointer)
{
    struct head_query *q = pointer;
    settings_unref(q->settings);
    position_unref(q->read);
    position_unref(q->head);
    g_clear_error(&q->error);
    g_free(q);
}

static bool is_settled(const struct duty *duty, const struct position *head)
{
    for (guint i = 0; i < duty->order.targets->len; i++) /* one that is down may come back with less than it had */
        if (topology_health(((struct target *)duty->order.targets->pdata[i])->topology).down)
            return false;
    return duty_read(duty)->connected && !schema_watch_is_busy(duty->schema_watch) &&
           position_covers(duty_settled(duty), head);
}

static void on_timer(void *pointer)
{
    static const struct task_calls calls = {"head", head_query_run, head_query_answered, head_query_free};
    struct waiter *waiter = pointer;
    struct duty *duty = waiter->sidecar->duty;
    if (!duty && waiter->sidecar->ready) {
        waiter->done(waiter->data, "this instance is a standby; ask the active one");
        return;
    }
    if (duty && duty->feed)
        feed_poll(duty->feed);
    if (duty && waiter->era != duty->engine->ledger.era)
        position_assign(&waiter->head, NULL);
    if (duty && duty_read(duty)->connected && !waiter->head) {
        struct head_query *q = g_new(struct head_query, 1);
        *q = (struct head_query){.waiter = waiter,
                                 .started_ms = waiter->started_ms,
                                 .settings = settings_ref(duty->rules->settings),
                                 .read = position_ref(duty_read(duty)->done)};
        waiter->era = duty->engine->ledger.era;
        waiter->task = task_start(waiter->sidecar->loop, &calls, q);
    } else if (duty && is_settled(duty, waiter->head)) {
        waiter->done(waiter->data, NULL);
    } else {
        timer_set(waiter->timer, POLL_MS);
    }
}

struct waiter *waiter_new(struct sidecar *sidecar, void (*done)(void *data, const char *refusal), void *data)
{
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){sidecar, done, data, .timer = timer_new(sidecar->loop, on_timer, waiter),
                              .started_ms = clock_ms()};
    timer_set(waiter->timer, 0);
    return waiter;
}

void waiter_free(struct waiter *waiter)
{
    task_stop(waiter->task);
    timer_free(waiter->timer);
    position_unref(waiter->head);
    g_free(waiter);
}
