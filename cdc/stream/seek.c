#include "cdc/stream/seek.h"

#include "cdc/stream/reader.h"

/* Reads from a position to the first event that the log itself holds there, and returns the file's time, or -1. */
static int64_t file_time(const struct mysql_settings *settings, struct server *server, const struct position *at,
                         GError **error)
{
    g_autoptr(Position) done = position_copy(at);
    struct progress progress = {.done = done};
    struct reader *reader = reader_open(&(struct log_range){.settings = settings, .server = server}, &progress, error);
    struct binlog_event event;
    int64_t time_s = -1;
    bool read = reader;
    while (read && time_s < 0 && (read = reader_next(reader, &event, error) == READ_EVENT))
        time_s = event.type == LOG_FORMAT ? (int64_t)event.timestamp : -1;
    if (read && at->offset > FIRST_EVENT_OFFSET)
        read = reader_next(reader, &event, error) == READ_EVENT;
    g_clear_pointer(&reader, reader_close);
    return read ? time_s : -1;
}

static struct position *file_start(const struct server *server, const GArray *logs, guint index)
{
    return position_new(server->id, g_array_index(logs, struct log_file, index).name, FIRST_EVENT_OFFSET);
}

static bool gone_fail(const struct mysql_settings *settings, struct server *server, const char *cause, GError **error)
{
    g_autoptr(GArray) logs = server_logs(server, error);
    g_autoptr(Position) oldest = logs ? file_start(server, logs, 0) : NULL;
    int64_t time_s = oldest ? file_time(settings, server, oldest, error) : -1;
    if (time_s < 0)
        return false;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(time_s);
    g_autofree char *when = g_date_time_format(time, "%F %T %Z");
    return fail(error, ERROR_FAILED,
                "%s. The oldest start is %s:4, of %s; for what lies before it, run `unstale sweep`", cause,
                oldest->file, when);
}

struct position *seek_time(const struct mysql_settings *settings, struct server *server, int64_t time_s, GError **error)
{
    g_autoptr(GArray) logs = server_logs(server, error);
    guint low = 0, high = logs ? logs->len : 0; /* the first file that began at or after the time */
    while (low < high) {
        guint middle = (low + high) / 2;
        g_autoptr(Position) start = file_start(server, logs, middle);
        int64_t began_s = file_time(settings, server, start, error);
        if (began_s < 0)
            return NULL;
        if (began_s < time_s)
            low = middle + 1;
        else
            high = middle;
    }
    if (logs && (low || binlog_file_number(g_array_index(logs, struct log_file, 0).name) <= 1))
        return file_start(server, logs, low ? low - 1 : 0);
    if (logs)
        gone_fail(settings, server, "that time is no longer in the binlog", error);
    return NULL;
}

bool seek_check(const struct mysql_settings *settings, struct server *server, const struct position *position,
                GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (file_time(settings, server, position, &cause) >= 0)
        return true;
    g_autofree char *text = position_text(position),
                    *whole = g_strdup_printf("cannot start at %s: %s", text, cause->message);
    return gone_fail(settings, server, whole, error);
}
