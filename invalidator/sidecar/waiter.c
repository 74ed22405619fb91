#include "invalidator/sidecar/waiter.h"

enum { POLL_MS = 5, ASK_AGAIN_MS = 100 };

struct waiter {
    struct sidecar *sidecar;
    void (*done)(void *data, const char *refusal);
    void *data;
    struct timer *timer;
    int64_t started_ms;
    struct activity *query;
    struct position *read; /* when the query began */
    struct position *head;
    unsigned gaps; /* that the pipeline had crossed by then */
};

static void on_head(void *pointer, const struct position *head, const GError *error)
{
    struct waiter *waiter = pointer;
    g_clear_pointer(&waiter->query, activity_stop);
    if (error_is(error, ERROR_REFUSED)) {
        waiter->done(waiter->data, error->message);
        return;
    }
    /* A head that does not cover what we had read is of another log, which the stream has yet to move to. */
    if (position_covers(head, waiter->read))
        waiter->head = position_ref(head);
    timer_set(waiter->timer, waiter->head ? 0 : ASK_AGAIN_MS);
}

static bool is_settled(const struct pipeline *pipeline, const struct position *head)
{
    const GPtrArray *targets = pipeline->options.world.targets;
    for (guint i = 0; i < targets->len; i++) /* one that is down may come back with less than it had */
        if (target_health(targets->pdata[i]).down)
            return false;
    return pipeline_read(pipeline)->connected && !schema_drift_is_busy(pipeline->schema_drift) &&
           position_covers(pipeline_settled(pipeline), head);
}

static void on_timer(void *pointer)
{
    struct waiter *waiter = pointer;
    struct pipeline *pipeline = waiter->sidecar->pipeline;
    struct source *source = waiter->sidecar->world.source;
    if (!pipeline && waiter->sidecar->ready) {
        waiter->done(waiter->data, "this instance is a standby; ask the active one");
        return;
    }
    if (pipeline)
        pipeline_poll(pipeline);
    if (pipeline && waiter->head)
        engine_hurry_sweeps(pipeline->engine);
    if (pipeline && waiter->gaps != pipeline->gaps)
        position_assign(&waiter->head, NULL);
    if (pipeline && pipeline_read(pipeline)->connected && !waiter->head) {
        waiter->gaps = pipeline->gaps;
        position_assign(&waiter->read, pipeline_read(pipeline)->done);
        waiter->query = source->calls->head(source, pipeline->rules, pipeline_read(pipeline)->catalog, waiter->read,
                                            waiter->started_ms, on_head, waiter);
    } else if (pipeline && is_settled(pipeline, waiter->head)) {
        waiter->done(waiter->data, NULL);
    } else {
        timer_set(waiter->timer, POLL_MS);
    }
}

struct waiter *waiter_new(struct sidecar *sidecar, void (*done)(void *data, const char *refusal), void *data)
{
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){sidecar, done, data, timer_new(sidecar->world.clock, on_timer, waiter),
                              .started_ms = clock_now_ms(sidecar->world.clock)};
    timer_set(waiter->timer, 0);
    return waiter;
}

void waiter_free(struct waiter *waiter)
{
    activity_stop(waiter->query);
    timer_free(waiter->timer);
    position_unref(waiter->read);
    position_unref(waiter->head);
    g_free(waiter);
}
