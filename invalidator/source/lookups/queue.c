#include "invalidator/source/lookups/queue.h"

#include "base/clock.h"
#include "base/lock.h"

enum { CHUNK_BYTES = 128 << 10, MAX_BYTES = 8 << 20, STUCK_MS = 250 };

void lookup_queue_init(struct lookup_queue *q, GMutex *lock, const struct progress *progress,
                       const struct stream_options *options, GThreadFunc resolve)
{
    *q = (struct lookup_queue){lock, progress, options, resolve, .scratch = g_string_new(NULL)};
}

static void chunk_free(void *pointer)
{
    struct chunk *chunk = pointer;
    g_array_unref(chunk->runs);
    forms_unref(chunk->forms);
    position_unref(chunk->from);
    position_unref(chunk->to);
    g_free(chunk);
}

static void result_free_whole(void *result)
{
    batch_free(((struct lookup_result *)result)->batch);
    g_free(result);
}

void lookup_queue_clear(struct lookup_queue *q)
{
    g_queue_clear_full(&q->results, result_free_whole);
    g_queue_clear_full(&q->chunks, chunk_free);
    forms_unref(q->forms);
    position_unref(q->first);
    position_unref(q->shown);
    text_free(q->scratch);
    g_free(q->server_id);
    g_cond_clear(&q->changed);
}

static void thread_start(struct lookup_queue *q)
{
    if (q->thread)
        return;
    q->first = progress_seen(q->progress);
    q->digest = forms_digest(q->forms);
    q->progressed_ms = clock_ms();
    q->thread = g_thread_new("lookups", q->resolve, q);
}

static struct chunk *chunk_open(struct lookup_queue *q)
{
    struct chunk *chunk = g_queue_peek_tail(&q->chunks);
    q->unwoken = true;
    if (chunk && !chunk->to)
        return chunk;
    chunk = g_new(struct chunk, 1);
    *chunk = (struct chunk){forms_ref(q->forms), q->needs, runs_new(), .from = position_copy(q->progress->done),
                            .transaction = q->progress->transaction};
    g_queue_push_tail(&q->chunks, chunk);
    return chunk;
}

static void chunk_close(struct lookup_queue *q)
{
    struct chunk *chunk = g_queue_peek_tail(&q->chunks);
    if (chunk && !chunk->to)
        chunk->to = progress_seen(q->progress);
}

void lookup_queue_wake(struct lookup_queue *q)
{
    if (q->options->selection.key)
        chunk_close(q);
    q->unwoken = false;
    g_cond_broadcast(&q->changed);
}

void lookup_queue_break(struct lookup_queue *q)
{
    struct chunk *last = g_queue_peek_tail(&q->chunks);
    if (!q->thread)
        return;
    if (last && last->breaks && !last->taken) /* so that a thread that is stuck costs no memory */
        position_assign(&last->to, NULL);
    chunk_open(q)->breaks = true;
    chunk_close(q);
}

/* Only a stream that follows the log can have a snapshot that is older than its changes. */
static void needs_update(struct lookup_queue *q)
{
    unsigned needs = q->options->until || q->options->files ? 0 : forms_needs(q->forms, q->possible);
    if (needs & ~q->needs)
        lookup_queue_break(q);
    chunk_close(q);
    q->preparing |= needs && !q->needs;
    q->needs = needs;
    if (needs || (q->address && q->forms->joins->trees.size))
        thread_start(q);
}

static void forms_use(struct lookup_queue *q, struct forms *forms)
{
    uint64_t digest = q->thread ? forms_digest(forms) : 0;
    if (digest != q->digest)
        lookup_queue_break(q);
    forms_unref(q->forms);
    q->forms = forms_ref(forms);
    q->digest = digest;
    needs_update(q);
}

void lookup_queue_set_joins(struct lookup_queue *q, const struct joins *joins)
{
    if (q->forms && q->forms->joins->catalog == joins->catalog)
        return;
    g_autoptr(Forms) forms = q->forms ? forms_follow(q->forms, joins) : forms_new(joins);
    forms_use(q, forms);
}

void lookup_queue_connect(struct lookup_queue *q, struct task *task, const struct server *server,
                          const struct joins *joins)
{
    enum { LOGS_CASCADES = 90600 };
    q->task = task;
    q->connected = true;
    q->possible |= NEED_INCLUDED_KEYS;
    if (server) {
        q->servers += q->address != server->connection->address || g_strcmp0(q->server_id, server->id) != 0;
        q->address = server->connection->address;
        q->mariadb = server->mariadb;
        g_free(q->server_id);
        q->server_id = g_strdup(server->id);
        q->possible |= (server->mariadb || server->version_id < LOGS_CASCADES ? NEED_CASCADES : 0) |
                       (server->partial_images ? NEED_PARTIAL_IMAGES : 0);
    }
    lookup_queue_set_joins(q, joins);
    needs_update(q);
}

/* A session can log less than the server's settings say. Its first such change is swept for, and later ones are not. */
static void need_discover(struct lookup_queue *q, enum history_need need)
{
    if (q->possible & need)
        return;
    q->possible |= need;
    needs_update(q);
}

static bool has_room(struct lookup_queue *q)
{
    while (q->bytes > MAX_BYTES && clock_ms() - q->progressed_ms < STUCK_MS &&
           !cancel_requested(task_cancel(q->task))) {
        lookup_queue_wake(q);
        g_cond_wait_until(&q->changed, q->lock, g_get_monotonic_time() + STUCK_MS * G_TIME_SPAN_MILLISECOND);
    }
    return q->bytes <= MAX_BYTES;
}

bool lookup_queue_takes(struct lookup_queue *q, const struct logged_table *table, const struct rows *rows)
{
    if (!table->linked && !rows_are_partial(rows) && !form_is_remembered(table->form, q->needs))
        return false;
    if (has_room(q)) {
        if (table->form->forms != q->forms) /* it was bound before the last DDL of this transaction */
            forms_use(q, table->form->forms);
        return true;
    }
    lookup_queue_break(q);
    return false;
}

static bool is_shown(const struct lookup_queue *q)
{
    const struct gtid *gtid = &q->progress->transaction.gtid;
    if (q->shown && q->shown->gtids && gtid->number)
        return gtid_set_has(q->shown->gtids, gtid);
    return position_covers(q->shown, q->progress->done) && !position_covers(q->progress->done, q->shown);
}

void lookup_queue_add(struct lookup_queue *q, const struct logged_table *table, const struct rows *row, bool deferred)
{
    bool cascades = logged_row_cascades(table, row, q->needs);
    if (!deferred && !cascades && !(logged_row_is_new(table, row, q->needs) && !is_shown(q)))
        return;
    if (cascades)
        need_discover(q, NEED_CASCADES);
    if (table->form->completed && rows_are_partial(row))
        need_discover(q, NEED_PARTIAL_IMAGES);
    thread_start(q);
    struct chunk *chunk = chunk_open(q);
    size_t bytes =
        logged_row_add(table, row, (struct change_run){.only_remembered = !deferred && !cascades, .cascades = cascades},
                       chunk->runs, q->scratch);
    chunk->bytes += bytes;
    q->bytes += bytes;
    if (chunk->bytes < CHUNK_BYTES)
        return;
    chunk_close(q);
    lookup_queue_wake(q);
}

void lookup_queue_finish(struct lookup_queue *q)
{
    g_mutex_lock(q->lock);
    q->ending = true;
    lookup_queue_wake(q);
    g_mutex_unlock(q->lock);
    if (q->thread)
        g_thread_join(q->thread);
}

struct chunk *lookup_queue_take(struct lookup_queue *q)
{
    for (const GList *entry = q->chunks.head; entry; entry = entry->next) {
        struct chunk *chunk = entry->data;
        if (chunk->taken)
            continue;
        chunk->to = chunk->to ? chunk->to : progress_seen(q->progress);
        chunk->taken = true;
        q->bytes -= chunk->bytes;
        g_cond_broadcast(&q->changed);
        return chunk;
    }
    return NULL;
}

const struct chunk *lookup_queue_oldest(struct lookup_queue *q)
{
    for (GList *entry = q->chunks.head, *next; entry; entry = next) {
        struct chunk *chunk = entry->data;
        next = entry->next;
        if (!chunk->taken)
            break;
        if (chunk->resolved && !chunk->results) {
            chunk_free(chunk);
            g_queue_delete_link(&q->chunks, entry);
        }
    }
    return g_queue_peek_head(&q->chunks);
}

struct batch *lookup_queue_pop_result(struct lookup_queue *q, struct transaction_start *transaction)
{
    g_autofree struct lookup_result *result = g_queue_pop_head(&q->results);
    q->has_results = q->results.length;
    if (!result)
        return NULL;
    result->chunk->results--;
    *transaction = result->chunk->transaction;
    g_cond_broadcast(&q->changed);
    return result->batch;
}
