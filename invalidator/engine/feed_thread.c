#include "invalidator/engine/feed_thread.h"

#include "base/backoff.h"
#include "base/lock.h"
#include "base/log.h"
#include "cdc/source/choose.h"
#include "cdc/stream/stream.h"
#include "invalidator/rules/planner.h"

/* A server can fail to read an event that it is still writing, so damage must persist for a second or so. */
enum { MAX_DAMAGED_TRIES = 6, MAX_IMPATIENT_TRIES = 8, FIRST_RETRY_MS = 50, MAX_RETRY_MS = 1000 };

enum { MAX_FULL_BATCHES = 4 };

struct reading {
    struct feed_shared *shared;
    struct task *task;
    struct cancel *cancel;
    struct planner planner;
    const char *label; /* of a server that has not been announced yet */
    bool dirty;        /* there may be keys that the loop has not been woken for */
    unsigned failures;
};

struct handover *handover_make(struct feed_shared *shared)
{
    const struct progress *progress = &shared->progress;
    struct batch *batch = collector_is_empty(shared->collector) ? NULL : collector_take(shared->collector);
    if (batch) {
        batch->from = position_ref(shared->done);
        batch->commit_us = shared->commit_us;
    }
    if (shared->steps != progress->steps) {
        shared->steps = progress->steps;
        position_unref(shared->done);
        position_unref(shared->reach);
        shared->done = position_copy(progress->done);
        shared->reach = progress->inside ? progress_reach(progress) : position_ref(shared->done);
    }
    if (batch)
        batch->reach = position_ref(shared->reach);
    struct handover handover = {.batch = batch,
                                .done = position_ref(shared->done),
                                .reach = position_ref(shared->reach),
                                .catalog = catalog_ref(shared->catalog),
                                .transaction = progress->transaction,
                                .label = g_strdup(shared->label),
                                .connections = shared->connections,
                                .ended = shared->ended};
    return g_memdup2(&handover, sizeof handover);
}

void handover_free(void *pointer)
{
    struct handover *handover = pointer;
    g_clear_pointer(&handover->batch, batch_free);
    position_unref(handover->done);
    position_unref(handover->reach);
    catalog_unref(handover->catalog);
    g_free(handover->label);
    g_free(handover);
}

/* With the lock held; it is let go while waiting for room. */
static void batch_hand_over(struct reading *w)
{
    struct feed_shared *shared = w->shared;
    struct handover *handover = handover_make(shared);
    shared->commit_us = shared->progress.transaction.commit_us;
    g_mutex_lock(&shared->full_lock);
    g_queue_push_tail(&shared->full, handover);
    g_mutex_unlock(&shared->full_lock);
    g_mutex_unlock(&shared->lock);
    task_wake(w->task);
    g_mutex_lock(&shared->full_lock);
    while (shared->full.length >= MAX_FULL_BATCHES && !cancel_requested(w->cancel))
        g_cond_wait(&shared->taken, &shared->full_lock);
    if (cancel_requested(w->cancel))
        g_queue_clear_full(&shared->full, handover_free);
    g_mutex_unlock(&shared->full_lock);
    g_mutex_lock(&shared->lock);
}

static void collecting_begin(struct reading *w)
{
    struct feed_shared *shared = w->shared;
    g_mutex_lock(&shared->lock);
    if (collector_is_empty(shared->collector))
        shared->commit_us = shared->progress.transaction.commit_us;
    w->dirty = true;
}

static void *on_bind(void *pointer, const struct catalog *catalog, const struct table *table, struct layout *layout)
{
    return plan_new(&((struct reading *)pointer)->planner, catalog, table, layout);
}

static void on_rows(void *pointer, void *plan, struct rows *rows)
{
    struct reading *w = pointer;
    collecting_begin(w);
    while (rows_next(rows)) {
        planner_add_row(&w->planner, plan, rows);
        if (collector_is_full(w->shared->collector))
            batch_hand_over(w);
    }
    planner_count(&w->planner, plan);
    g_mutex_unlock(&w->shared->lock);
}

static void collecting_end(struct reading *w)
{
    if (collector_is_full(w->shared->collector))
        batch_hand_over(w);
    w->shared->progress.steps++;
    g_mutex_unlock(&w->shared->lock);
}

static void on_table(void *pointer, const struct catalog *catalog, const struct table *table, bool cascades)
{
    struct reading *w = pointer;
    collecting_begin(w);
    planner_add_table(&w->planner, catalog, table, cascades);
    collecting_end(w);
}

static void on_everything(void *pointer, const struct catalog *catalog, const char *db)
{
    struct reading *w = pointer;
    collecting_begin(w);
    planner_add_everything(&w->planner, catalog, db);
    collecting_end(w);
}

static void on_catalog(void *pointer, const struct catalog *catalog)
{
    struct feed_shared *shared = ((struct reading *)pointer)->shared;
    LOCK_FOR_BLOCK(&shared->lock);
    catalog_assign(&shared->catalog, catalog);
}

static void label_set(struct reading *w, const char *label)
{
    g_mutex_lock(&w->shared->lock);
    g_free(w->shared->label);
    w->shared->label = g_strdup(label);
    w->shared->connections += label != NULL;
    g_mutex_unlock(&w->shared->lock);
    task_wake(w->task);
}

static bool on_boundary(void *pointer)
{
    struct reading *w = pointer;
    struct feed_shared *shared = w->shared;
    atomic_store_explicit(&shared->boundaries, atomic_load_explicit(&shared->boundaries, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (w->label)
        label_set(w, g_steal_pointer(&w->label));
    if (w->dirty && shared->order.key) {
        LOCK_FOR_BLOCK(&shared->lock);
        if (!collector_is_empty(shared->collector))
            batch_hand_over(w);
    } else if (w->dirty && atomic_load_explicit(&shared->armed, memory_order_relaxed) &&
               atomic_exchange(&shared->armed, false)) {
        task_wake(w->task);
    }
    w->dirty = false;
    return !cancel_requested(w->cancel);
}

/* Only this thread changes the progress and the catalog, so it may read them without the lock. */
static bool stream_try(struct reading *w, GError **error)
{
    struct feed_shared *shared = w->shared;
    const struct feed_order *order = &shared->order;
    const struct mysql_settings *settings = &order->rules->settings->mysql;
    g_autoptr(Server) server = order->offline ? NULL : server_choose(settings, shared->progress.done, w->cancel, error);
    if (!server && !order->offline)
        return false;
    struct log_range range = {.settings = settings,
                              .server = server,
                              .files = order->files,
                              .until = order->until,
                              .limit = order->limit,
                              .since_s = order->since_s,
                              .until_s = order->until_s};
    struct change_sink sink = {.filter = w->planner.filter,
                               .data = w,
                               .bind = on_bind,
                               .unbind = plan_free,
                               .rows = on_rows,
                               .table = on_table,
                               .everything = on_everything,
                               .catalog = on_catalog,
                               .boundary = on_boundary};
    g_autoptr(Catalog) catalog = catalog_ref(shared->catalog);
    w->label = server ? server->connection->address->label : "";
    return stream_run(&range, &shared->progress, catalog, &sink, error);
}

static bool stream_follow(struct reading *w, GError **error)
{
    const struct feed_order *order = &w->shared->order;
    g_autoptr(Position) stuck_at = NULL;
    for (unsigned damaged = 0;; g_clear_error(error)) {
        if (stream_try(w, error) || cancel_requested(w->cancel))
            return !*error;
        w->failures = w->shared->label ? 1 : w->failures + 1;
        label_set(w, NULL);
        if (!position_equal(stuck_at, w->shared->progress.done)) {
            position_unref(stuck_at);
            stuck_at = position_copy(w->shared->progress.done);
            damaged = 0;
        }
        damaged += error_is(*error, ERROR_DAMAGED); /* a lost connection in between does not start the count again */
        if (damaged == MAX_DAMAGED_TRIES)
            (*error)->code = ERROR_GAP;
        if (order->files || error_is(*error, ERROR_GAP) || (!order->patient && w->failures > MAX_IMPATIENT_TRIES))
            return false;
        log_write(w->failures > 1 ? LEVEL_ERROR : LEVEL_WARNING, "%s; reconnecting", (*error)->message);
        cancel_sleep(w->cancel, backoff_ms(w->failures - 1, FIRST_RETRY_MS, MAX_RETRY_MS));
    }
}

void feed_thread_run(struct task *task, void *pointer)
{
    struct feed_shared *shared = pointer;
    struct reading w = {shared, task, .cancel = task_cancel(task)};
    planner_init(&w.planner, shared->order.rules, shared->order.tables, shared->collector, shared->order.only_target);
    w.planner.emitter.only_key = shared->order.key;
    w.planner.counting = shared->order.counting;
    GError *error = NULL;
    stream_follow(&w, &error);
    planner_clear(&w.planner);
    g_mutex_lock(&shared->lock);
    shared->ended = true;
    shared->error = error;
    g_mutex_unlock(&shared->lock);
    task_wake(task);
}
