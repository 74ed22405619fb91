#include "invalidator/source/stream_loop.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/rate_limit.h"
#include "base/timer.h"
#include "invalidator/ops/dedupe.h"
#include "invalidator/source/lookups/thread.h"
#include "invalidator/source/stream_thread.h"

/*
 * Waking the loop for each change is quickest for a lone one and wasteful for a flood. Past BUSY_TAKES batches or
 * transactions in one PACE_MS, the loop comes by itself that often, until the flood is over. A large batch counts as
 * several.
 */
enum { PACE_MS = 2, BUSY_TAKES = 12, OPS_A_TAKE = 256, ROOM_POLL_MS = 1 };
enum { LARGE_BATCH_OPS = 1024, UNMERGED_BATCHES = 15 };

struct stream_loop {
    struct change_stream base;
    struct stream_shared *shared;
    struct task *task;
    const struct stream_calls *calls;
    void *data;
    struct timer *timer;

    unsigned boundaries, connections;
    int64_t window_ms;
    unsigned window_takes, unmerged_left;
    struct rate_limit rate_limit;
};

static struct stream_update *full_pop(struct stream_loop *stream)
{
    struct stream_shared *shared = stream->shared;
    LOCK_FOR_BLOCK(&shared->full_lock);
    struct stream_update *update = g_queue_pop_head(&shared->full);
    if (update) { /* the next will wake us, or else its remainder is fetched after a while */
        shared->armed = false;
        timer_set(stream->timer, shared->full.length ? 0 : 2 * PACE_MS);
        g_cond_signal(&shared->taken);
    }
    return update;
}

static bool is_flooded(struct stream_loop *stream, const struct batch *batch, unsigned transactions)
{
    int64_t now = clock_ms();
    if (now - stream->window_ms >= PACE_MS) {
        stream->window_ms = now;
        stream->window_takes = 0;
    }
    stream->window_takes += batch ? 1 + (unsigned)batch->count / OPS_A_TAKE : 0;
    return batch && (stream->window_takes >= BUSY_TAKES || transactions >= BUSY_TAKES);
}

/* Full batches come first, in order. Only after them may the one that is still being filled be taken. */
static struct stream_update *update_take(struct stream_loop *stream)
{
    struct stream_shared *shared = stream->shared;
    unsigned transactions = shared->boundaries - stream->boundaries;
    struct stream_update *update = full_pop(stream);
    if (!update) {
        LOCK_FOR_BLOCK(&shared->lock);
        if (!(update = full_pop(stream))) {
            update = update_make(shared);
            shared->armed = !is_flooded(stream, update->batch, transactions);
            if (!shared->armed)
                timer_set(stream->timer, PACE_MS);
        }
    }
    stream->boundaries += transactions;
    if (transactions || update->batch)
        stream->base.state.heard_ms = clock_ms();
    return update;
}

/* Looking for repeats costs a tenth of what Redis spends on a key, so a flood that has fewer is only sampled. */
static void batch_dedupe_sampled(struct stream_loop *stream, struct batch *batch)
{
    size_t before = batch->count;
    if (before >= LARGE_BATCH_OPS && stream->unmerged_left) {
        stream->unmerged_left--;
        return;
    }
    batch_dedupe(batch);
    if (before >= LARGE_BATCH_OPS && before - batch->count < before / 16)
        stream->unmerged_left = UNMERGED_BATCHES;
}

static void batch_deliver(struct stream_loop *stream, struct batch *batch)
{
    int64_t rate = stream->shared->options.rate;
    batch_dedupe_sampled(stream, batch);
    if (rate != OFF)
        rate_limit_spend(&stream->rate_limit, g_get_monotonic_time(), batch->count, rate);
    stream->calls->batch(stream->data, batch);
}

static void result_deliver(struct stream_loop *stream)
{
    struct stream_shared *shared = stream->shared;
    if (!stream->calls->has_room(stream->data, true))
        return;
    g_mutex_lock(&shared->lock);
    g_autoptr(Batch) batch = lookup_queue_pop_result(&shared->lookups, &stream->base.state.transaction);
    g_mutex_unlock(&shared->lock);
    if (batch)
        batch_deliver(stream, batch);
}

static void stream_pump(struct stream_loop *stream, bool may_end)
{
    struct stream_shared *shared = stream->shared;
    struct stream_state *state = &stream->base.state;
    int64_t rate = shared->options.rate,
            wait_us = rate == OFF ? 0 : rate_limit_wait_us(&stream->rate_limit, g_get_monotonic_time());
    if (wait_us > 0 || !stream->calls->has_room(stream->data, false)) {
        timer_within(stream->timer, MAX(wait_us / 1000, ROOM_POLL_MS));
        return;
    }
    if (shared->lookups.has_results)
        result_deliver(stream);
    struct stream_update *update = update_take(stream);
    if (shared->lookups.has_results)
        timer_within(stream->timer, ROOM_POLL_MS);
    struct batch *batch = update->batch;
    bool ended = update->ended;
    position_assign(&state->done, update->done);
    position_assign(&state->seen, update->seen);
    catalog_assign(&state->catalog, update->catalog);
    state->transaction = update->transaction;
    state->connected = update->label;
    state->preparing = update->preparing;
    state->lookup_commit_us = update->lookup_commit_us;
    if (update->label && stream->connections != update->connections && stream->calls->connected) {
        stream->connections = update->connections;
        stream->calls->connected(stream->data, update->label);
    }
    if (batch)
        batch_deliver(stream, batch);
    update_free(update);
    g_autoptr(GError) error = ended && shared->error ? g_error_copy(shared->error) : NULL;
    if (ended && may_end)
        stream->calls->ended(stream->data, error);
    else if (ended)
        timer_set(stream->timer, 0);
}

static void on_timer(void *stream)
{
    stream_pump(stream, true);
}

static void on_woken(void *shared)
{
    stream_pump(((struct stream_shared *)shared)->loop_side, true);
}

static void stream_poll(struct change_stream *stream)
{
    stream_pump((struct stream_loop *)stream, false);
}

static void shared_free(void *pointer)
{
    struct stream_shared *shared = pointer;
    g_queue_clear_full(&shared->full, update_free);
    position_unref(shared->done);
    position_unref(shared->seen);
    collector_free(shared->collector);
    lookup_queue_clear(&shared->lookups);
    ruleset_unref((struct ruleset *)shared->options.rules);
    position_unref((struct position *)shared->options.until);
    position_unref((struct position *)shared->options.limit);
    position_unref((struct position *)shared->options.acted_on);
    g_strfreev((char **)shared->options.files);
    g_free((char *)shared->options.selection.tables);
    g_free((char *)shared->options.selection.key);
    position_unref(shared->progress.done);
    catalog_unref(shared->catalog);
    g_clear_error(&shared->error);
    g_free(shared->label);
    g_free(shared);
}

static void stream_stop(struct activity *activity)
{
    struct stream_loop *stream = (struct stream_loop *)activity;
    g_mutex_lock(&stream->shared->full_lock);
    cancel_request(task_cancel(stream->task));
    g_cond_signal(&stream->shared->taken);
    g_mutex_unlock(&stream->shared->full_lock);
    task_stop(stream->task);
    timer_free(stream->timer);
    stream_state_clear(&stream->base.state);
    g_free(stream);
}

struct change_stream *stream_start(struct event_base *loop, const struct stream_options *options,
                                   const struct stream_calls *calls, void *data)
{
    static const struct task_calls task_calls = {"stream", stream_thread_run, on_woken, shared_free};
    struct stream_loop *stream = g_new(struct stream_loop, 1);
    struct stream_shared *shared = g_new(struct stream_shared, 1);
    *shared =
        (struct stream_shared){*options, .catalog = catalog_ref(options->catalog), .armed = true, .loop_side = stream};
    shared->done = position_ref(options->from);
    shared->seen = position_ref(options->from);
    ruleset_ref(options->rules);
    position_ref(options->until);
    position_ref(options->limit);
    position_ref(options->acted_on);
    shared->options.selection.tables = g_strdup(options->selection.tables);
    shared->options.selection.key = g_strdup(options->selection.key);
    shared->options.files = g_strdupv((char **)options->files);
    shared->collector = collector_new(options->rules, stream_batch_ops(options));
    shared->progress =
        (struct progress){.lock = &shared->lock, .done = position_copy(options->from), .acted_on = options->acted_on};
    lookup_queue_init(&shared->lookups, &shared->lock, &shared->progress, &shared->options, lookup_thread_run);
    *stream = (struct stream_loop){.base = {{stream_stop}, stream_poll, stream_state_at(options, clock_ms())},
                                   .shared = shared,
                                   .calls = calls,
                                   .data = data,
                                   .timer = timer_new(loop_clock(loop), on_timer, stream)};
    stream->task = task_start(loop, &task_calls, shared);
    return &stream->base;
}
