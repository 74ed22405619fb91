#include "cdc/stream/stream.h"

#include "base/log.h"
#include "cdc/binlog/payload.h"
#include "cdc/stream/bindings.h"
#include "cdc/stream/statements.h"
#include "cdc/stream/xa.h"

struct stream {
    const struct log_range *range;
    struct progress *progress;
    const struct change_sink *sink;
    struct reader *reader;
    struct tracker *tracker;
    struct bindings *bindings;
    struct statements *statements;
    struct payload *payload;

    bool concerned; /* the sink has heard of the current transaction */
    struct xa *xa;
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
        xa_begin(s->xa);
    if (control != CONTROL_XA_COMMIT && control != CONTROL_XA_ROLLBACK)
        return true;
    bool lost = false;
    if (!xa_finish(s->xa, &query, &lost, error))
        return false;
    if (lost)
        sweep_everything(s, "an XA COMMIT came whose rows are not in the part of the binlog that can be read");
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
    if (xa_is_keeping(s->xa) && event->role != ROLE_NO_DATA && event->role != ROLE_PAYLOAD)
        xa_keep(s->xa, event);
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
            xa_begin(s->xa);
        return true;
    case ROLE_NO_DATA:
        if (event->type == LOG_XA_PREPARE)
            xa_prepare(s->xa, event, s->concerned);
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

static bool on_repeated_event(void *stream, const struct binlog_event *event, GError **error)
{
    return event_apply(stream, event, error);
}

static bool events_apply(struct stream *s, GError **error)
{
    struct binlog_event event;
    enum read_result result;
    while ((result = reader_next(s->reader, &event, error)) == READ_EVENT && event_apply(s, &event, error)) {
        if (!reader_settle(s->reader))
            continue;
        s->concerned = false;
        xa_end_transaction(s->xa);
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
    s.xa = xa_new(range, progress, s.reader, on_repeated_event, &s);

    bool ended = events_apply(&s, error);

    xa_free(s.xa);
    g_clear_pointer(&s.payload, payload_free);
    statements_free(s.statements);
    bindings_free(s.bindings);
    tracker_free(s.tracker);
    locale_free(locale);
    reader_close(s.reader);
    return ended;
}
