#include "invalidator/engine/feed_thread.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/timer.h"
#include "invalidator/repeats.h"

/*
 * Waking the loop for each change is quickest for a lone one and wasteful for a flood. Past BUSY_TAKES batches or
 * transactions in one PACE_MS, the loop comes by itself that often, until the flood is over. A large batch counts as
 * several.
 */
enum { PACE_MS = 2, BUSY_TAKES = 12, OPS_A_TAKE = 256, ROOM_POLL_MS = 1, BATCHES_A_SECOND = 20 };
enum { LARGE_BATCH_OPS = 1024, UNMERGED_BATCHES = 15 };

struct feed {
    struct feed_shared *shared;
    struct task *task;
    const struct feed_calls *calls;
    void *data;
    struct feed_state state;
    struct timer *timer;

    unsigned boundaries, connections;
    int64_t window_ms;
    unsigned window_takes, unmerged_left;
    int64_t rate_clock_us; /* when the rate allows the next batch */
};

static struct handover *full_pop(struct feed *feed)
{
    struct feed_shared *shared = feed->shared;
    LOCK_FOR_BLOCK(&shared->full_lock);
    struct handover *handover = g_queue_pop_head(&shared->full);
    if (handover) { /* the next will wake us, or else its remainder is fetched after a while */
        shared->armed = false;
        timer_set(feed->timer, shared->full.length ? 0 : 2 * PACE_MS);
        g_cond_signal(&shared->taken);
    }
    return handover;
}

static bool is_flooded(struct feed *feed, const struct batch *batch, unsigned transactions)
{
    int64_t now = clock_ms();
    if (now - feed->window_ms >= PACE_MS) {
        feed->window_ms = now;
        feed->window_takes = 0;
    }
    feed->window_takes += batch ? 1 + (unsigned)batch->count / OPS_A_TAKE : 0;
    return batch && (feed->window_takes >= BUSY_TAKES || transactions >= BUSY_TAKES);
}

/* Full batches come first, in order. Only after them may the one that is still being filled be taken. */
static struct handover *handover_take(struct feed *feed)
{
    struct feed_shared *shared = feed->shared;
    unsigned transactions = shared->boundaries - feed->boundaries;
    struct handover *handover = full_pop(feed);
    if (!handover) {
        LOCK_FOR_BLOCK(&shared->lock);
        if (!(handover = full_pop(feed))) {
            handover = handover_make(shared);
            shared->armed = !is_flooded(feed, handover->batch, transactions);
            if (!shared->armed)
                timer_set(feed->timer, PACE_MS);
        }
    }
    feed->boundaries += transactions;
    if (transactions || handover->batch)
        feed->state.heard_ms = clock_ms();
    return handover;
}

/* Looking for repeats costs a tenth of what Redis spends on a key, so a flood that has fewer is only sampled. */
static void repeats_merge(struct feed *feed, struct batch *batch)
{
    size_t before = batch->count;
    if (before >= LARGE_BATCH_OPS && feed->unmerged_left) {
        feed->unmerged_left--;
        return;
    }
    batch_merge_repeats(batch);
    if (before >= LARGE_BATCH_OPS && before - batch->count < before / 16)
        feed->unmerged_left = UNMERGED_BATCHES;
}

static void feed_pump(struct feed *feed, bool may_end)
{
    struct feed_shared *shared = feed->shared;
    struct feed_state *state = &feed->state;
    int64_t rate = shared->order.rate, wait_us = rate == OFF ? 0 : feed->rate_clock_us - g_get_monotonic_time();
    if (wait_us > 0 || !feed->calls->has_room(feed->data)) {
        timer_within(feed->timer, MAX(wait_us / 1000, ROOM_POLL_MS));
        return;
    }
    struct handover *handover = handover_take(feed);
    struct batch *batch = handover->batch;
    bool ended = handover->ended;
    position_assign(&state->done, handover->done);
    position_assign(&state->reach, handover->reach);
    catalog_assign(&state->catalog, handover->catalog);
    state->transaction = handover->transaction;
    state->connected = handover->label;
    if (handover->label && feed->connections != handover->connections && feed->calls->connected) {
        feed->connections = handover->connections;
        feed->calls->connected(feed->data, handover->label);
    }
    if (batch) {
        repeats_merge(feed, batch);
        if (rate != OFF)
            feed->rate_clock_us =
                MAX(feed->rate_clock_us, g_get_monotonic_time() - 1000) + (int64_t)batch->count * G_USEC_PER_SEC / rate;
        feed->calls->batch(feed->data, batch);
    }
    handover_free(handover);
    g_autoptr(GError) error = ended && shared->error ? g_error_copy(shared->error) : NULL;
    if (ended && may_end)
        feed->calls->ended(feed->data, error);
    else if (ended)
        timer_set(feed->timer, 0);
}

static void on_timer(void *feed)
{
    feed_pump(feed, true);
}

static void on_woken(void *shared)
{
    feed_pump(((struct feed_shared *)shared)->feed, true);
}

void feed_poll(struct feed *feed)
{
    feed_pump(feed, false);
}

static void shared_free(void *pointer)
{
    struct feed_shared *shared = pointer;
    g_queue_clear_full(&shared->full, handover_free);
    position_unref(shared->done);
    position_unref(shared->reach);
    collector_free(shared->collector);
    ruleset_unref((struct ruleset *)shared->order.rules);
    position_unref((struct position *)shared->order.until);
    position_unref((struct position *)shared->order.limit);
    position_unref((struct position *)shared->order.seen);
    g_strfreev((char **)shared->order.files);
    g_free((char *)shared->order.tables);
    position_unref(shared->progress.done);
    catalog_unref(shared->catalog);
    g_clear_error(&shared->error);
    g_free(shared->label);
    g_free(shared);
}

struct feed *feed_start(struct event_base *loop, const struct feed_order *order, const struct feed_calls *calls,
                        void *data)
{
    static const struct task_calls task_calls = {"stream", feed_thread_run, on_woken, shared_free};
    struct feed *feed = g_new(struct feed, 1);
    struct feed_shared *shared = g_new(struct feed_shared, 1);
    *shared = (struct feed_shared){*order, .catalog = catalog_ref(order->catalog), .armed = true, .feed = feed};
    shared->done = position_ref(order->from);
    shared->reach = position_ref(order->from);
    ruleset_ref(order->rules);
    position_ref(order->until);
    position_ref(order->limit);
    position_ref(order->seen);
    shared->order.tables = g_strdup(order->tables);
    shared->order.files = g_strdupv((char **)order->files);
    shared->collector =
        collector_new(order->rules, order->rate == OFF ? MAX_BATCH_OPS : (size_t)order->rate / BATCHES_A_SECOND);
    shared->progress =
        (struct progress){.lock = &shared->lock, .done = position_copy(order->from), .seen = order->seen};
    *feed = (struct feed){.shared = shared,
                          .calls = calls,
                          .data = data,
                          .state = {position_ref(order->from), position_ref(order->from), catalog_ref(order->catalog),
                                    .heard_ms = clock_ms()},
                          .timer = timer_new(loop, on_timer, feed)};
    feed->task = task_start(loop, &task_calls, shared);
    return feed;
}

void feed_stop(struct feed *feed)
{
    g_mutex_lock(&feed->shared->full_lock);
    cancel_request(task_cancel(feed->task));
    g_cond_signal(&feed->shared->taken);
    g_mutex_unlock(&feed->shared->full_lock);
    task_stop(feed->task);
    timer_free(feed->timer);
    position_unref(feed->state.done);
    position_unref(feed->state.reach);
    catalog_unref(feed->state.catalog);
    g_free(feed);
}

const struct feed_state *feed_state(const struct feed *feed)
{
    return &feed->state;
}
