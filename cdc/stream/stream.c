#include "cdc/stream/stream.h"

#include "base/log.h"
#include "base/text.h"
#include "cdc/binlog/payload.h"
#include "cdc/stream/bindings.h"
#include "cdc/stream/statements.h"
#include "cdc/stream/xa_search.h"

/* The events of a small XA transaction wait in memory for its COMMIT. Any other is read again from the log. */
enum { MAX_KEPT_XA_BYTES = 64 << 10, MAX_KEPT_XA_COUNT = 64 };

struct stream {
    const struct log_range *range;
    struct progress *progress;
    const struct change_sink *sink;
    struct reader *reader;
    struct tracker *tracker;
    struct bindings *bindings;
    struct statements *statements;
    struct payload *payload;

    bool concerned;      /* the sink has heard of the current transaction */
    bool repeating;      /* these events are of an XA transaction that has just been committed */
    char *last_prepared; /* while repeating */
    GString *kept;       /* of the current XA transaction: { size(4) body_size(4) event }... */
    GHashTable *kept_by_id;
    struct position *earlier; /* lists the XA transactions that were open when this stream began; NULL until needed */
};

static bool event_apply(struct stream *s, const struct binlog_event *event, GError **error);

static void sweep_everything(struct stream *s, const char *reason)
{
    log_error("%s; sweeping every rule", reason);
    s->sink->everything(s->sink->data, tracker_catalog(s->tracker), NULL);
    s->concerned = true;
}

/* A restart empties them, but the server logs that only when each is next opened. */
static void memory_tables_report(struct stream *s)
{
    const struct catalog *catalog = tracker_catalog(s->tracker);
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (!table->in_memory)
            continue;
        log_info("a restart of MySQL emptied the MEMORY table %s.%s; sweeping its keys", table->db, table->name);
        s->sink->table(s->sink->data, catalog, table, false);
    }
}

static void xa_keep(struct stream *s, const struct binlog_event *event)
{
    const uint32_t sizes[] = {htole32((uint32_t)event->raw.size), htole32((uint32_t)event->body.size)};
    if (s->kept->len + event->raw.size > MAX_KEPT_XA_BYTES) {
        g_clear_pointer(&s->kept, text_free);
        return;
    }
    text_add(s->kept, bytes_of(sizes, sizeof sizes));
    text_add(s->kept, event->raw);
}

static void xa_begin(struct stream *s)
{
    text_free(s->kept);
    s->kept = s->repeating ? NULL : g_string_new(NULL);
}

static void xa_prepare(struct stream *s, const struct binlog_event *event)
{
    g_autofree char *id = event_xa_id(event);
    if (s->repeating) {
        g_free(s->last_prepared);
        s->last_prepared = g_steal_pointer(&id);
    } else if (id) {
        g_hash_table_remove(s->kept_by_id, id);
        if (s->kept && s->concerned && g_hash_table_size(s->kept_by_id) < MAX_KEPT_XA_COUNT)
            g_hash_table_insert(s->kept_by_id, g_strdup(id), g_steal_pointer(&s->kept));
        reader_note_xa(s->reader, g_steal_pointer(&id), true, s->concerned);
    }
}

static bool xa_repeat_kept(struct stream *s, const GString *kept, GError **error)
{
    for (struct cursor c = cursor_over(text_from(kept, 0)); cursor_left(&c);) {
        size_t size = cursor_le(&c, 4), body_size = cursor_le(&c, 4);
        struct binlog_event event;
        event_parse(cursor_take(&c, size), &event);
        event.body.size = body_size;
        if (!event_apply(s, &event, error))
            return false;
    }
    return true;
}

static bool xa_repeat_logged(struct stream *s, const struct open_xa *xa, GError **error)
{
    g_autoptr(Position) from = position_copy(xa->prepare);
    struct progress progress = {.done = from};
    struct log_range range = {.settings = s->range->settings, .server = s->range->server, .until = s->progress->done};
    struct reader *reader = reader_open(&range, &progress, error);
    if (!reader)
        return false;
    struct binlog_event event;
    enum read_result result;
    g_clear_pointer(&s->last_prepared, g_free);
    while ((result = reader_next(reader, &event, error)) == READ_EVENT && event_apply(s, &event, error) &&
           g_strcmp0(s->last_prepared, xa->id) != 0)
        reader_settle(reader);
    reader_close(reader);
    if (result == READ_END)
        return fail(error, ERROR_GAP, "it is not where it was");
    return g_strcmp0(s->last_prepared, xa->id) == 0;
}

/* The rows were logged at PREPARE, but only now does anyone see them. */
static bool xa_commit(struct stream *s, const char *id, GError **error)
{
    const struct open_xa *xa = position_find_xa(s->progress->done, id);
    const GString *kept = g_hash_table_lookup(s->kept_by_id, id);
    if (xa && !xa->prepare)
        return true;
    g_autoptr(GError) problem = NULL;
    if (!xa && !s->range->files && (s->earlier || (s->earlier = xa_search(s->range, s->progress->done, &problem))))
        xa = position_find_xa(s->earlier, id);
    s->repeating = true;
    bool repeated =
        kept ? xa_repeat_kept(s, kept, &problem) : xa && !s->range->files && xa_repeat_logged(s, xa, &problem);
    s->repeating = false;
    if (problem && !error_is(problem, ERROR_GAP)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    if (!repeated)
        sweep_everything(s, "an XA COMMIT came whose rows are not in the part of the binlog that can be read");
    return true;
}

static bool query_apply(struct stream *s, const struct binlog_event *event, GError **error)
{
    struct query query;
    if (!event_read_query(event, &query)) {
        sweep_everything(s, "the binlog has a malformed statement");
        return true;
    }
    enum query_control control = query_control(&query);
    if (control == CONTROL_NONE)
        return statements_apply(s->statements, &query, &s->concerned, error);
    if (control == CONTROL_XA_START)
        xa_begin(s);
    if (s->repeating || (control != CONTROL_XA_COMMIT && control != CONTROL_XA_ROLLBACK))
        return true;
    g_autofree char *id = query_xa_id(&query);
    if (control == CONTROL_XA_COMMIT && !xa_commit(s, id, error))
        return false;
    g_hash_table_remove(s->kept_by_id, id);
    reader_note_xa(s->reader, g_steal_pointer(&id), false, false);
    return true;
}

static bool payload_apply(struct stream *s, const struct binlog_event *event, GError **error)
{
    /* Taken, because an XA COMMIT inside it can lead to another. */
    struct payload *payload = s->payload ? g_steal_pointer(&s->payload) : payload_new();
    struct binlog_event inner;
    bool applied = true;
    payload_open(payload, event->body);
    while (applied && payload_next(payload, &inner))
        applied = event_apply(s, &inner, error);
    if (applied && !payload_is_whole(payload))
        sweep_everything(s, "a compressed transaction is malformed or has too large an event");
    g_clear_pointer(&s->payload, payload_free);
    s->payload = payload;
    return applied;
}

static bool event_apply(struct stream *s, const struct binlog_event *event, GError **error)
{
    if (s->kept && event->role != ROLE_NO_DATA && event->role != ROLE_PAYLOAD && !s->repeating)
        xa_keep(s, event);
    switch (event->role) {
    case ROLE_ROWS:
        s->concerned |= bindings_rows(s->bindings, event);
        return true;
    case ROLE_TABLE_MAP:
        return bindings_map(s->bindings, event, reader_is_mariadb(s->reader), error);
    case ROLE_QUERY:
        return query_apply(s, event, error);
    case ROLE_PAYLOAD:
        return payload_apply(s, event, error);
    case ROLE_GTID:
        if (s->progress->transaction.xa)
            xa_begin(s);
        return true;
    case ROLE_NO_DATA:
        if (event->type == LOG_XA_PREPARE)
            xa_prepare(s, event);
        else if (event->type == LOG_FORMAT && event_follows_restart(event))
            memory_tables_report(s);
        return true;
    default:
        if (event->type == LOG_INCIDENT) {
            sweep_everything(s, "the server logged an INCIDENT: some changes are missing from the binlog");
        } else if (!(event->flags & EVENT_IGNORABLE)) {
            g_autofree char *reason = g_strdup_printf("the binlog has an event of unknown type %u", event->type);
            sweep_everything(s, reason);
        }
        return true;
    }
}

static bool events_apply(struct stream *s, GError **error)
{
    struct binlog_event event;
    enum read_result result;
    while ((result = reader_next(s->reader, &event, error)) == READ_EVENT && event_apply(s, &event, error)) {
        if (!reader_settle(s->reader))
            continue;
        s->concerned = false;
        g_clear_pointer(&s->kept, text_free);
        bindings_end_transaction(s->bindings);
        if (!s->sink->boundary(s->sink->data))
            return true;
    }
    return result == READ_END;
}

bool stream_run(const struct log_range *range, struct progress *progress, const struct catalog *catalog,
                const struct change_sink *sink, GError **error)
{
    struct stream s = {range, progress, sink, .reader = reader_open(range, progress, error)};
    if (!s.reader)
        return false;
    const char *chosen = range->settings->time_zone;
    struct locale *locale = locale_new(range->server,
                                       chosen          ? chosen
                                       : range->server ? range->server->time_zone
                                                       : catalog->time_zone,
                                       chosen);
    s.tracker = tracker_new(range, progress, locale, catalog);
    s.bindings = bindings_new(sink, s.tracker, locale);
    s.statements = statements_new(sink, s.tracker, locale, range, progress);
    s.kept_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, text_free);

    bool ended = events_apply(&s, error);

    g_hash_table_unref(s.kept_by_id);
    text_free(s.kept);
    g_free(s.last_prepared);
    position_unref(s.earlier);
    g_clear_pointer(&s.payload, payload_free);
    statements_free(s.statements);
    bindings_free(s.bindings);
    tracker_free(s.tracker);
    locale_free(locale);
    reader_close(s.reader);
    return ended;
}
