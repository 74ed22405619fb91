#include "cdc/stream/xa_search.h"

#include "cdc/binlog/payload.h"

static void event_note(struct reader *reader, const struct binlog_event *event)
{
    struct query query;
    if (event->type == LOG_XA_PREPARE)
        reader_note_xa(reader, event_xa_id(event), true, true);
    else if (event->role == ROLE_QUERY && event_read_query(event, &query) && query_control(&query) >= CONTROL_XA_COMMIT)
        reader_note_xa(reader, query_xa_id(&query), false, false);
}

struct position *xa_search(const struct log_range *of, const struct position *at, GError **error)
{
    g_autoptr(GArray) logs = server_logs(of->server, error);
    if (!logs)
        return NULL;
    guint own = 0;
    while (own + 1 < logs->len && g_strcmp0(g_array_index(logs, struct log_file, own).name, at->file) != 0)
        own++;
    g_autoptr(Position) done =
        position_new(of->server->id, g_array_index(logs, struct log_file, own ? own - 1 : 0).name, FIRST_EVENT_OFFSET);
    struct progress progress = {.done = done};
    struct reader *reader = reader_open(&(struct log_range){of->settings, of->server, .until = at}, &progress, error);
    if (!reader)
        return NULL;
    struct payload *payload = payload_new();
    struct binlog_event event, inner;
    enum read_result result;
    while ((result = reader_next(reader, &event, error)) == READ_EVENT) {
        event_note(reader, &event);
        if (event.role == ROLE_PAYLOAD)
            for (payload_open(payload, event.body); payload_next(payload, &inner);)
                event_note(reader, &inner);
        reader_settle(reader);
    }
    payload_free(payload);
    reader_close(reader);
    return result == READ_END ? g_steal_pointer(&done) : NULL;
}
