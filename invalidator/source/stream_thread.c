#include "invalidator/source/stream_thread.h"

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
    struct stream_shared *shared;
    struct task *task;
    struct cancel *cancel;
    struct planner planner;
    const char *label; /* of a server that has not been announced yet */
    bool dirty;        /* there may be keys that the loop has not been woken for */
    bool has_collected;
    unsigned failures;
};

struct stream_update *update_make(struct stream_shared *shared)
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
        position_unref(shared->seen);
        shared->done = position_copy(progress->done);
        shared->seen = progress->inside ? progress_seen(progress) : position_ref(shared->done);
    }
    if (batch)
        batch->to = position_ref(shared->seen);
    const struct chunk *unresolved = lookup_queue_oldest(&shared->lookups);
    struct stream_update update = {.batch = batch,
                                   .done = position_ref(unresolved ? unresolved->from : shared->done),
                                   .lookup_commit_us = unresolved ? unresolved->transaction.commit_us : 0,
                                   .preparing = shared->lookups.preparing,
                                   .seen = position_ref(shared->seen),
                                   .catalog = catalog_ref(shared->catalog),
                                   .transaction = progress->transaction,
                                   .label = g_strdup(shared->label),
                                   .connections = shared->connections,
                                   .ended = shared->ended && !unresolved};
    return g_memdup2(&update, sizeof update);
}

void update_free(void *pointer)
{
    struct stream_update *update = pointer;
    g_clear_pointer(&update->batch, batch_free);
    position_unref(update->done);
    position_unref(update->seen);
    catalog_unref(update->catalog);
    g_free(update->label);
    g_free(update);
}

/* With the lock held; it is let go while waiting for room. */
static void batch_publish(struct reading *r)
{
    struct stream_shared *shared = r->shared;
    struct stream_update *update = update_make(shared);
    shared->commit_us = shared->progress.transaction.commit_us;
    g_mutex_lock(&shared->full_lock);
    g_queue_push_tail(&shared->full, update);
    g_mutex_unlock(&shared->full_lock);
    g_mutex_unlock(&shared->lock);
    task_wake(r->task);
    g_mutex_lock(&shared->full_lock);
    while (shared->full.length >= MAX_FULL_BATCHES && !cancel_requested(r->cancel))
        g_cond_wait(&shared->taken, &shared->full_lock);
    if (cancel_requested(r->cancel))
        g_queue_clear_full(&shared->full, update_free);
    g_mutex_unlock(&shared->full_lock);
    g_mutex_lock(&shared->lock);
}

static void collecting_begin(struct reading *r)
{
    struct stream_shared *shared = r->shared;
    g_mutex_lock(&shared->lock);
    if (collector_is_empty(shared->collector))
        shared->commit_us = shared->progress.transaction.commit_us;
    /* The first batch's range must not take in what `since_s` passed over, or reading it again would act on that. */
    if (G_UNLIKELY(shared->options.since_s) && !r->has_collected) {
        position_unref(shared->done);
        shared->done = position_copy(shared->progress.done);
    }
    r->dirty = r->has_collected = true;
}

/* What is done with one table's rows. Either may be NULL. */
struct bound_table {
    struct plan *plan;
    struct logged_table *logged;
};

static void *on_bind(void *pointer, const struct catalog *catalog, const struct table *table, struct layout *layout)
{
    struct reading *r = pointer;
    struct lookup_queue *lookups = &r->shared->lookups;
    struct bound_table bound = {.plan = plan_new(&r->planner, catalog, table, layout)};
    LOCK_FOR_BLOCK(&r->shared->lock);
    lookup_queue_set_joins(lookups, r->planner.joins);
    bound.logged =
        r->shared->options.offline ? NULL : logged_table_new(lookups->forms, table, layout, lookups->mariadb);
    return bound.plan || bound.logged ? g_memdup2(&bound, sizeof bound) : NULL;
}

static void on_unbind(void *pointer)
{
    g_autofree struct bound_table *bound = pointer;
    g_clear_pointer(&bound->plan, plan_free);
    logged_table_free(bound->logged);
}

static void on_rows(void *pointer, void *binding, struct rows *rows)
{
    struct reading *r = pointer;
    const struct bound_table *bound = binding;
    struct lookup_queue *lookups = &r->shared->lookups;
    collecting_begin(r);
    bool looks_up = r->planner.emitter.defers = bound->logged && lookup_queue_takes(lookups, bound->logged, rows);
    while (rows_next(rows)) {
        bool deferred = bound->plan && planner_add_row(&r->planner, bound->plan, rows);
        if (G_UNLIKELY(looks_up))
            lookup_queue_add(lookups, bound->logged, rows, deferred);
        if (collector_is_full(r->shared->collector))
            batch_publish(r);
    }
    if (bound->plan)
        planner_count(&r->planner, bound->plan);
    g_mutex_unlock(&r->shared->lock);
}

static void collecting_end(struct reading *r)
{
    if (collector_is_full(r->shared->collector))
        batch_publish(r);
    r->shared->progress.steps++;
    lookup_queue_break(&r->shared->lookups);
    g_mutex_unlock(&r->shared->lock);
}

static void on_table(void *pointer, const struct catalog *catalog, const struct table *table, bool cascades)
{
    struct reading *r = pointer;
    collecting_begin(r);
    planner_add_table(&r->planner, catalog, table, cascades);
    collecting_end(r);
}

static void on_everything(void *pointer, const struct catalog *catalog, const char *db)
{
    struct reading *r = pointer;
    collecting_begin(r);
    planner_add_everything(&r->planner, catalog, db);
    collecting_end(r);
}

static void on_catalog(void *pointer, const struct catalog *catalog)
{
    struct reading *r = pointer;
    const struct joins *joins = planner_joins(&r->planner, catalog);
    LOCK_FOR_BLOCK(&r->shared->lock);
    catalog_assign(&r->shared->catalog, catalog);
    lookup_queue_set_joins(&r->shared->lookups, joins);
}

static void label_set(struct reading *r, const char *label)
{
    g_mutex_lock(&r->shared->lock);
    g_free(r->shared->label);
    r->shared->label = g_strdup(label);
    r->shared->connections += label != NULL;
    r->shared->lookups.connected = label;
    g_mutex_unlock(&r->shared->lock);
    task_wake(r->task);
}

static bool on_boundary(void *pointer)
{
    struct reading *r = pointer;
    struct stream_shared *shared = r->shared;
    atomic_store_explicit(&shared->boundaries, atomic_load_explicit(&shared->boundaries, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (r->label)
        label_set(r, g_steal_pointer(&r->label));
    if (G_UNLIKELY(shared->lookups.unwoken)) {
        LOCK_FOR_BLOCK(&shared->lock);
        lookup_queue_wake(&shared->lookups);
    }
    if (r->dirty && shared->options.selection.key) {
        LOCK_FOR_BLOCK(&shared->lock);
        if (!collector_is_empty(shared->collector))
            batch_publish(r);
    } else if (r->dirty && atomic_load_explicit(&shared->armed, memory_order_relaxed) &&
               atomic_exchange(&shared->armed, false)) {
        task_wake(r->task);
    }
    r->dirty = false;
    return !cancel_requested(r->cancel);
}

/* Only this thread changes the progress and the catalog, so it may read them without the lock. */
static bool stream_try(struct reading *r, GError **error)
{
    struct stream_shared *shared = r->shared;
    const struct stream_options *options = &shared->options;
    const struct mysql_settings *settings = &options->rules->settings->mysql;
    g_autoptr(Server) server = options->offline
                                   ? NULL
                                   : server_choose(settings, ruleset_filter(options->rules), shared->catalog,
                                                   shared->progress.done, r->cancel, error);
    if (!server && !options->offline)
        return false;
    struct log_range range = {.settings = settings,
                              .server = server,
                              .files = options->files,
                              .until = options->until,
                              .limit = options->limit,
                              .since_s = options->since_s,
                              .until_s = options->until_s};
    struct change_sink sink = {.filter = r->planner.filter,
                               .data = r,
                               .bind = on_bind,
                               .unbind = on_unbind,
                               .rows = on_rows,
                               .table = on_table,
                               .everything = on_everything,
                               .catalog = on_catalog,
                               .boundary = on_boundary};
    g_autoptr(Catalog) catalog = catalog_ref(shared->catalog);
    const struct joins *joins = planner_joins(&r->planner, catalog);
    g_mutex_lock(&shared->lock);
    lookup_queue_connect(&shared->lookups, r->task, server, joins);
    g_mutex_unlock(&shared->lock);
    r->label = server ? server->connection->address->label : "";
    return stream_run(&range, &shared->progress, catalog, &sink, error);
}

static bool stream_follow(struct reading *r, GError **error)
{
    const struct stream_options *options = &r->shared->options;
    g_autoptr(Position) stuck_at = NULL;
    for (unsigned damaged = 0;; g_clear_error(error)) {
        if (stream_try(r, error) || cancel_requested(r->cancel))
            return !*error;
        r->failures = r->shared->label ? 1 : r->failures + 1;
        label_set(r, NULL);
        if (!position_equal(stuck_at, r->shared->progress.done)) {
            position_unref(stuck_at);
            stuck_at = position_copy(r->shared->progress.done);
            damaged = 0;
        }
        damaged += error_is(*error, ERROR_DAMAGED); /* a lost connection in between does not start the count again */
        if (damaged == MAX_DAMAGED_TRIES)
            (*error)->code = ERROR_GAP;
        if (options->files || error_is(*error, ERROR_GAP) || (!options->patient && r->failures > MAX_IMPATIENT_TRIES))
            return false;
        log_write(r->failures > 1 ? LEVEL_ERROR : LEVEL_WARNING, "%s; reconnecting", (*error)->message);
        cancel_sleep(r->cancel, backoff_ms(r->failures - 1, FIRST_RETRY_MS, MAX_RETRY_MS));
    }
}

void stream_thread_run(struct task *task, void *pointer)
{
    struct stream_shared *shared = pointer;
    struct reading r = {shared, task, .cancel = task_cancel(task)};
    planner_init(&r.planner, shared->options.rules, shared->options.selection, shared->collector);
    r.planner.counting = shared->options.counting;
    GError *error = NULL;
    stream_follow(&r, &error);
    lookup_queue_finish(&shared->lookups);
    planner_clear(&r.planner);
    g_mutex_lock(&shared->lock);
    shared->ended = true;
    shared->error = error;
    g_mutex_unlock(&shared->lock);
    task_wake(task);
}
