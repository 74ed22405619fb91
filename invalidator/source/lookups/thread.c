#include "invalidator/source/lookups/thread.h"

#include "base/clock.h"
#include "base/lock.h"
#include "invalidator/source/lookups/queue.h"
#include "invalidator/source/lookups/views.h"

enum { MAX_RESULTS = 2, MAX_PAUSES = 4, LOOK_MS = 1000, ROOM_POLL_MS = 10, RETRY_MS = 10, MAX_RETRYING_MS = 3000 };

struct lookup_thread {
    struct lookup_queue *queue;
    struct cancel *cancel;
    struct collector *collector;
    struct planner planner;
    struct history history;
    struct views views;
    unsigned servers;
    struct chunk *chunk; /* in hand */
    unsigned pauses;     /* chunks that wait for it */
    int64_t failing_ms;  /* since when queries of the present have failed, or 0 */
};

static void on_flush(void *pointer)
{
    struct lookup_thread *t = pointer;
    struct lookup_queue *q = t->queue;
    if (collector_is_empty(t->collector))
        return;
    struct batch *batch = collector_take(t->collector);
    batch->from = position_ref(t->chunk->from);
    batch->to = position_ref(t->chunk->to);
    batch->commit_us = t->chunk->transaction.commit_us;
    g_mutex_lock(q->lock);
    while (q->results.length >= MAX_RESULTS && !cancel_requested(t->cancel)) {
        g_cond_wait_until(&q->changed, q->lock, g_get_monotonic_time() + ROOM_POLL_MS * G_TIME_SPAN_MILLISECOND);
        q->progressed_ms = clock_ms(); /* it is Redis that is slow, and the stream waits for that too */
        g_mutex_unlock(q->lock);
        views_release_locks(&t->views);
        g_mutex_lock(q->lock);
    }
    g_queue_push_tail(&q->results, g_memdup2(&(struct lookup_result){batch, t->chunk}, sizeof(struct lookup_result)));
    t->chunk->results++;
    q->has_results = true;
    g_mutex_unlock(q->lock);
    task_wake(q->task);
}

/* Returns whether the stream itself is waiting for MySQL to come back. */
static bool server_follow(struct lookup_thread *t)
{
    struct lookup_queue *q = t->queue;
    g_mutex_lock(q->lock);
    bool moved = t->servers != q->servers, waiting = !q->connected && !q->ending;
    const struct address *address = q->address;
    t->servers = q->servers;
    if (moved)
        position_assign(&q->shown, NULL);
    /* The stream may have left rows out that the old server showed, and the new one does not yet. */
    g_autoptr(Position) at = moved && t->views.address ? progress_seen(q->progress) : NULL;
    g_mutex_unlock(q->lock);
    if (moved)
        views_follow(&t->views, address);
    if (at)
        history_break(&t->history, at);
    return waiting;
}

/* The present can be asked again, for as long as MySQL is down and for a moment longer. */
static bool on_query(void *pointer, enum view view, const struct row_form *form, const char *sql, GString *rows,
                     GError **error)
{
    struct lookup_thread *t = pointer;
    const struct position *before = view == VIEW_BEFORE ? t->chunk->from : NULL;
    g_autoptr(GError) cause = NULL;
    for (; !views_query(&t->views, &t->history, before, form, sql, rows, &cause); g_clear_error(&cause)) {
        bool outage = !before && server_follow(t);
        t->failing_ms = before ? t->failing_ms : t->failing_ms && !outage ? t->failing_ms : clock_ms();
        if (before || !error_is(cause, ERROR_DOWN) || clock_ms() - t->failing_ms > MAX_RETRYING_MS ||
            !cancel_sleep(t->cancel, outage ? 10 * RETRY_MS : RETRY_MS)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    t->failing_ms = before ? t->failing_ms : 0;
    LOCK_FOR_BLOCK(t->queue->lock);
    t->queue->progressed_ms = clock_ms();
    return true;
}

static void on_pause(void *pointer);

static void chunk_resolve(struct lookup_thread *t, struct chunk *chunk)
{
    static const struct database_calls calls = {on_query, on_pause};
    struct chunk *outer = t->chunk;
    t->chunk = chunk;
    t->history.now = chunk->to;
    struct resolver resolver = {&t->planner, {&calls, t, &t->history, false},
                                on_flush,    chunk->needs,
                                chunk->from, .remembers = !position_shows(views_all_show(&t->views), chunk->to)};
    resolver_run(&resolver, chunk->runs);
    on_flush(t);
    if (chunk->breaks && t->history.complete_from)
        history_break(&t->history, chunk->to);
    t->chunk = outer;
    t->history.now = outer ? outer->to : NULL;
    LOCK_FOR_BLOCK(t->queue->lock);
    chunk->resolved = true;
    t->queue->progressed_ms = clock_ms();
    lookup_queue_oldest(t->queue);
}

/* Returns how soon it is needed again. */
static int64_t views_keep(struct lookup_thread *t)
{
    struct lookup_queue *q = t->queue;
    bool waiting = server_follow(t);
    g_mutex_lock(q->lock);
    const struct chunk *next = NULL;
    for (const GList *entry = q->chunks.head; entry && !next; entry = entry->next)
        next = ((struct chunk *)entry->data)->taken ? NULL : entry->data;
    g_autoptr(Position) at = position_copy(next ? next->from : q->progress->done);
    unsigned needs = q->needs;
    bool joins = q->forms->joins->trees.size;
    g_mutex_unlock(q->lock);

    int64_t looked_ms = t->views.looked_ms, wait_ms = LOOK_MS;
    if (needs && !waiting)
        wait_ms = views_keep_snapshots(&t->views, &t->history, at);
    else if (!needs)
        views_end_snapshots(&t->views);
    else
        views_release_locks(&t->views);
    /* Even with no snapshot, that is what lets the history shrink. */
    if (joins && !waiting && (!looked_ms || t->history.periods.length) && clock_ms() - t->views.looked_ms >= LOOK_MS)
        views_look(&t->views, NULL);
    if (t->views.looked_ms != looked_ms)
        history_forget(&t->history, views_all_show(&t->views));

    LOCK_FOR_BLOCK(q->lock);
    position_assign(&q->shown, t->servers == q->servers && t->history.complete_from ? views_all_show(&t->views) : NULL);
    q->preparing &= q->needs && !views_have_snapshot(&t->views);
    return waiting ? MIN(wait_ms, 10 * RETRY_MS) : wait_ms;
}

static struct chunk *chunk_take(struct lookup_thread *t)
{
    LOCK_FOR_BLOCK(t->queue->lock);
    return cancel_requested(t->cancel) ? NULL : lookup_queue_take(t->queue);
}

/* One row that a million others include must not hold up later changes. */
static void on_pause(void *pointer)
{
    struct lookup_thread *t = pointer;
    if (t->pauses == MAX_PAUSES || t->chunk->breaks) /* later chunks must not be resolved before a break */
        return;
    on_flush(t);
    t->pauses++;
    struct chunk *chunk = chunk_take(t);
    if (chunk)
        chunk_resolve(t, chunk);
    views_keep(t);
    t->pauses--;
}

void *lookup_thread_run(void *pointer)
{
    struct lookup_queue *q = pointer;
    const struct stream_options *options = q->options;
    g_mutex_lock(q->lock);
    struct lookup_thread t = {q, task_cancel(q->task), collector_new(options->rules, stream_batch_ops(options)),
                              .history.complete_from = options->files ? NULL : position_ref(q->first),
                              .views = {options->rules, .cancel = task_cancel(q->task)}};
    g_mutex_unlock(q->lock);
    planner_init(&t.planner, options->rules, options->selection, t.collector);
    t.planner.counting = options->counting;
    for (bool ended = false; !ended;) {
        int64_t wait_ms = views_keep(&t);
        g_mutex_lock(q->lock);
        struct chunk *chunk = lookup_queue_take(q);
        if (!chunk && !q->ending) {
            g_cond_wait_until(&q->changed, q->lock, g_get_monotonic_time() + wait_ms * G_TIME_SPAN_MILLISECOND);
            chunk = lookup_queue_take(q);
        }
        ended = cancel_requested(t.cancel) || (!chunk && q->ending);
        bool moved = t.servers != q->servers;
        g_mutex_unlock(q->lock);
        if (moved)
            server_follow(&t);
        if (chunk && !ended)
            chunk_resolve(&t, chunk);
    }
    views_follow(&t.views, NULL);
    history_clear(&t.history);
    planner_clear(&t.planner);
    collector_free(t.collector);
    mysql_thread_end();
    return NULL;
}
