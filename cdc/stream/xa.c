#include "cdc/stream/xa.h"

#include "base/text.h"
#include "cdc/stream/xa_search.h"

enum { MAX_KEPT_BYTES = 64 << 10, MAX_KEPT_TRANSACTIONS = 64 };

struct xa {
    const struct log_range *range;
    const struct progress *progress;
    struct reader *reader;
    event_handler *apply;
    void *data;
    bool repeating;      /* the events being applied are of a transaction that has just been committed */
    char *last_prepared; /* while repeating */
    GString *kept;       /* of the current transaction: { size(4) body_size(4) event }... */
    GHashTable *kept_by_id;
    struct position *earlier; /* lists the transactions that were open when this stream began; NULL until needed */
};

struct xa *xa_new(const struct log_range *range, const struct progress *progress, struct reader *reader,
                  event_handler *apply, void *data)
{
    struct xa *xa = g_new(struct xa, 1);
    *xa = (struct xa){range, progress, reader,
                      apply, data,     .kept_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, text_free)};
    return xa;
}

void xa_free(struct xa *xa)
{
    g_hash_table_unref(xa->kept_by_id);
    text_free(xa->kept);
    g_free(xa->last_prepared);
    position_unref(xa->earlier);
    g_free(xa);
}

void xa_begin(struct xa *xa)
{
    text_free(xa->kept);
    xa->kept = xa->repeating ? NULL : g_string_new(NULL);
}

bool xa_is_keeping(const struct xa *xa)
{
    return xa->kept && !xa->repeating;
}

void xa_keep(struct xa *xa, const struct binlog_event *event)
{
    const uint32_t sizes[] = {htole32((uint32_t)event->raw.size), htole32((uint32_t)event->body.size)};
    if (xa->kept->len + event->raw.size > MAX_KEPT_BYTES) {
        g_clear_pointer(&xa->kept, text_free);
        return;
    }
    text_add(xa->kept, bytes_of(sizes, sizeof sizes));
    text_add(xa->kept, event->raw);
}

void xa_prepare(struct xa *xa, const struct binlog_event *event, bool matters)
{
    g_autofree char *id = event_xa_id(event);
    if (xa->repeating) {
        g_free(xa->last_prepared);
        xa->last_prepared = g_steal_pointer(&id);
    } else if (id) {
        g_hash_table_remove(xa->kept_by_id, id);
        if (xa->kept && matters && g_hash_table_size(xa->kept_by_id) < MAX_KEPT_TRANSACTIONS)
            g_hash_table_insert(xa->kept_by_id, g_strdup(id), g_steal_pointer(&xa->kept));
        reader_note_xa(xa->reader, g_steal_pointer(&id), true, matters);
    }
}

void xa_end_transaction(struct xa *xa)
{
    g_clear_pointer(&xa->kept, text_free);
}

static bool repeat_from_memory(struct xa *xa, const GString *kept, GError **error)
{
    for (struct cursor c = cursor_over(text_from(kept, 0)); cursor_left(&c);) {
        size_t size = cursor_le(&c, 4), body_size = cursor_le(&c, 4);
        struct binlog_event event;
        event_parse(cursor_take(&c, size), &event);
        event.body.size = body_size;
        if (!xa->apply(xa->data, &event, error))
            return false;
    }
    return true;
}

static bool repeat_from_log(struct xa *xa, const struct open_xa *open, GError **error)
{
    g_autoptr(Position) from = position_copy(open->prepare);
    struct progress progress = {.done = from};
    struct log_range range = {
        .settings = xa->range->settings, .server = xa->range->server, .until = xa->progress->done};
    struct reader *reader = reader_open(&range, &progress, error);
    if (!reader)
        return false;
    struct binlog_event event;
    enum read_result result;
    g_clear_pointer(&xa->last_prepared, g_free);
    while ((result = reader_next(reader, &event, error)) == READ_EVENT && xa->apply(xa->data, &event, error) &&
           g_strcmp0(xa->last_prepared, open->id) != 0)
        reader_settle(reader);
    reader_close(reader);
    if (result == READ_END)
        return fail(error, ERROR_GAP, "the XA PREPARE is not where it was");
    return g_strcmp0(xa->last_prepared, open->id) == 0;
}

static bool commit_apply(struct xa *xa, const char *id, bool *lost, GError **error)
{
    const struct open_xa *open = position_find_xa(xa->progress->done, id);
    const GString *kept = g_hash_table_lookup(xa->kept_by_id, id);
    if (open && !open->prepare)
        return true;
    g_autoptr(GError) problem = NULL;
    if (!open && !xa->range->files &&
        (xa->earlier || (xa->earlier = xa_search(xa->range, xa->progress->done, &problem))))
        open = position_find_xa(xa->earlier, id);
    xa->repeating = true;
    *lost = !(kept ? repeat_from_memory(xa, kept, &problem)
                   : open && !xa->range->files && repeat_from_log(xa, open, &problem));
    xa->repeating = false;
    if (!problem || error_is(problem, ERROR_GAP))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

bool xa_finish(struct xa *xa, const struct query *query, bool *lost, GError **error)
{
    if (xa->repeating)
        return true;
    g_autofree char *id = query_xa_id(query);
    if (query_control(query) == CONTROL_XA_COMMIT && !commit_apply(xa, id, lost, error))
        return false;
    g_hash_table_remove(xa->kept_by_id, id);
    reader_note_xa(xa->reader, g_steal_pointer(&id), false, false);
    return true;
}
