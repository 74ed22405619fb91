#include "invalidator/engine/feed_thread.h"

#include "base/clock.h"
#include "base/timer.h"

/*
 * Waking the loop for each change is quickest for a lone one and wasteful for a flood. Past BUSY_TAKES batches or
 * transactions in one PACE_MS, the loop comes by itself that often, until the flood is over.
 */
enum { PACE_MS = 2, BUSY_TAKES = 12, ROOM_POLL_MS = 1, BATCHES_A_SECOND = 20 };

struct feed {
    struct feed_shared *shared;
    struct task *task;
    const struct feed_calls *calls;
    void *data;
    struct feed_state state;
    struct timer *timer;

    uint64_t steps;
    unsigned boundaries, connections;
    int64_t window_ms;
    unsigned window_takes;
    int64_t rate_clock_us; /* when the rate allows the next batch */
};

struct news {
    struct batch *batch;
    char *label;
    bool ended;
};

/* With the lock held. */
static struct news news_take(struct feed *feed)
{
    struct feed_shared *shared = feed->shared;
    struct feed_state *state = &feed->state;
    struct news news = {.ended = shared->ended};
    if (!collector_is_empty(shared->collector)) {
        news.batch = collector_take(shared->collector);
        news.batch->from = position_ref(state->done);
        news.batch->commit_us = shared->commit_us;
        g_cond_signal(&shared->taken);
    }
    if (feed->steps != shared->progress.steps) {
        feed->steps = shared->progress.steps;
        position_unref(state->done);
        position_unref(state->reach);
        state->done = position_copy(shared->progress.done);
        state->reach = shared->progress.inside ? progress_reach(&shared->progress) : position_ref(state->done);
        state->transaction = shared->progress.transaction;
    }
    if (news.batch)
        news.batch->reach = position_ref(state->reach);
    if (state->catalog != shared->catalog)
        catalog_assign(&state->catalog, shared->catalog);
    state->connected = shared->label;
    if (feed->connections != shared->connections && shared->label) {
        feed->connections = shared->connections;
        news.label = g_strdup(shared->label);
    }
    return news;
}

static bool is_flooded(struct feed *feed, const struct batch *batch, unsigned transactions)
{
    int64_t now = clock_ms();
    if (now - feed->window_ms >= PACE_MS) {
        feed->window_ms = now;
        feed->window_takes = 0;
    }
    return batch && (++feed->window_takes >= BUSY_TAKES || transactions >= BUSY_TAKES);
}

static void feed_pump(struct feed *feed, bool may_end)
{
    struct feed_shared *shared = feed->shared;
    int64_t rate = shared->order.rate, wait_us = rate == OFF ? 0 : feed->rate_clock_us - g_get_monotonic_time();
    if (wait_us > 0 || !feed->calls->has_room(feed->data)) {
        timer_within(feed->timer, MAX(wait_us / 1000, ROOM_POLL_MS));
        return;
    }
    g_mutex_lock(&shared->lock);
    struct news news = news_take(feed);
    unsigned transactions = shared->boundaries - feed->boundaries;
    bool flooded = is_flooded(feed, news.batch, transactions);
    shared->armed = !flooded;
    g_mutex_unlock(&shared->lock);

    feed->boundaries += transactions;
    if (transactions || news.batch)
        feed->state.heard_ms = clock_ms();
    if (flooded || (news.ended && !may_end))
        timer_set(feed->timer, PACE_MS);
    if (news.label && feed->calls->connected)
        feed->calls->connected(feed->data, news.label);
    g_free(news.label);
    if (news.batch) {
        if (rate != OFF)
            feed->rate_clock_us = MAX(feed->rate_clock_us, g_get_monotonic_time() - 1000) +
                                  (int64_t)news.batch->count * G_USEC_PER_SEC / rate;
        feed->calls->batch(feed->data, news.batch);
        batch_free(news.batch);
    }
    if (news.ended && may_end) {
        g_autoptr(GError) error = shared->error ? g_error_copy(shared->error) : NULL;
        feed->calls->ended(feed->data, error);
    }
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
    *feed = (struct feed){
        shared,
        NULL,
        calls,
        data,
        {position_ref(order->from), position_ref(order->from), catalog_ref(order->catalog), .heard_ms = clock_ms()},
        .timer = timer_new(loop, on_timer, feed)};
    feed->task = task_start(loop, &task_calls, shared);
    return feed;
}

void feed_stop(struct feed *feed)
{
    g_mutex_lock(&feed->shared->lock);
    cancel_request(task_cancel(feed->task));
    g_cond_signal(&feed->shared->taken);
    g_mutex_unlock(&feed->shared->lock);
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
