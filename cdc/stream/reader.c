#include "cdc/stream/reader.h"

#include "base/clock.h"
#include "base/socket.h"
#include "cdc/binlog/file.h"
#include "cdc/source/dump.h"
#include "cdc/stream/resume.h"

enum { MAX_WAIT_FOR_END_MS = 10 * HEARTBEAT_MS };

enum framing {
    BETWEEN,
    STARTED, /* after its GTID: BEGIN or one statement follows */
    OPEN,
};

struct reader {
    struct log_range range;
    struct progress *progress;
    struct dump *dump;
    struct binlog_file *disk;
    size_t next_file;
    bool checksums, mariadb;
    struct gtid_scope scope;

    char *file;
    uint64_t offset; /* where the current event ends */
    uint32_t created;
    bool moved;          /* to a file that the position does not name yet */
    bool seeking;        /* the server is skipping by GTIDs, so offsets do not count yet */
    bool anchored;       /* the first event has matched the position's anchor, or there is none */
    uint64_t skip_until; /* events up to here come again only for the anchor's sake */
    int64_t idle_since_ms;

    enum framing framing;
    bool closes; /* the current event ends a transaction or stands between two */
    uint32_t anchor_offset, anchor_crc;
    struct {
        char *id;
        bool open, matters;
    } xa;
};

static void progress_lock(struct progress *progress)
{
    if (progress->lock)
        g_mutex_lock(progress->lock);
    progress->steps++;
}

static void progress_unlock(struct progress *progress)
{
    if (progress->lock)
        g_mutex_unlock(progress->lock);
}

static bool dump_begin(struct reader *r, GError **error)
{
    const struct position *from = r->progress->done;
    bool by_file = false;
    if (!resume_plan(r->range.server, r->progress, &by_file, error))
        return false;
    r->seeking = !by_file;
    r->anchored = !by_file || !from->anchor_offset;
    r->skip_until = by_file ? from->offset : 0;
    r->mariadb = r->range.server->mariadb;
    r->scope = r->range.server->scope;
    /* The dump command's offset has 32 bits, and so has the anchor's. */
    uint32_t start = from->anchor_offset         ? from->anchor_offset
                     : from->offset > UINT32_MAX ? FIRST_EVENT_OFFSET
                                                 : (uint32_t)from->offset;
    r->dump = dump_open(r->range.settings, r->range.server, by_file ? from->file : NULL, start, from->gtids, error);
    return r->dump;
}

struct reader *reader_open(const struct log_range *range, struct progress *progress, GError **error)
{
    struct reader *r = g_new(struct reader, 1);
    *r = (struct reader){.range = *range, .progress = progress, .file = g_strdup(""), .anchored = true};
    if (!range->files && !dump_begin(r, error))
        g_clear_pointer(&r, reader_close);
    return r;
}

void reader_close(struct reader *r)
{
    g_clear_pointer(&r->dump, dump_close);
    g_clear_pointer(&r->disk, binlog_file_close);
    g_free(r->xa.id);
    g_free(r->file);
    g_free(r);
}

bool reader_is_mariadb(const struct reader *r)
{
    return r->mariadb;
}

/* Takes `name`. A transaction that a crash cut short ends with its file. */
static void file_enter(struct reader *r, char *name, uint64_t offset)
{
    g_free(r->file);
    r->file = name;
    r->offset = offset;
    r->created = r->anchor_offset = r->anchor_crc = 0;
    r->framing = BETWEEN;
    r->moved = r->seeking || r->disk || g_strcmp0(name, r->progress->done->file) != 0;
    r->skip_until = r->moved ? 0 : r->skip_until;
}

static bool disk_next(struct reader *r, struct bytes *raw, GError **error)
{
    for (*raw = bytes_of(NULL, 0); !r->disk || binlog_file_next(r->disk, raw, error);) {
        const char *path = r->range.files[r->next_file];
        if (raw->size || !path)
            return true;
        g_clear_pointer(&r->disk, binlog_file_close);
        if (!(r->disk = binlog_file_open(path, error)))
            break;
        r->next_file++;
        file_enter(r, binlog_file_name(path), FIRST_EVENT_OFFSET);
    }
    return false;
}

static bool damage_fail(const struct reader *r, const char *what, GError **error)
{
    return fail(error, r->dump ? ERROR_DAMAGED : ERROR_FAILED, "%s has an event with %s near offset %lu", r->file, what,
                r->offset);
}

static bool reset_fail(const struct reader *r, GError **error)
{
    return fail(error, ERROR_GAP, "the binlog was reset or restored: %s is not the file that was read before", r->file);
}

static bool format_read(struct reader *r, struct binlog_event *event, GError **error)
{
    const struct position *done = r->progress->done;
    r->checksums = event_has_checksums(event);
    r->mariadb |= event_is_from_mariadb(event);
    r->created = event->timestamp;
    r->offset += r->offset == FIRST_EVENT_OFFSET ? event->raw.size : 0;
    r->closes = !r->seeking && !r->moved && r->anchored && r->offset >= r->skip_until;
    return r->moved || r->disk || !done->created || done->created == r->created || reset_fail(r, error);
}

static bool heartbeat_read(struct reader *r, const struct binlog_event *event, GError **error)
{
    if (!r->anchored)
        return reset_fail(r, error);
    if (r->framing == BETWEEN && r->offset >= r->skip_until && bytes_equal(event->body, bytes_of_string(r->file))) {
        if (r->offset <= UINT32_MAX) /* it may have skipped transactions that we have */
            r->offset = MAX(r->offset, event->next_offset);
        r->closes = true;
    }
    r->idle_since_ms = r->idle_since_ms ? r->idle_since_ms : clock_ms();
    if (!connection_probe(r->range.server->connection, KEEPALIVE_MS, error))
        return false;
    return !r->range.until || clock_ms() - r->idle_since_ms < MAX_WAIT_FOR_END_MS || r->seeking ||
           fail(error, ERROR_GAP, "the binlog ends before the position that it was to be read to");
}

static void previous_gtids_read(struct reader *r, const struct binlog_event *event)
{
    struct gtid_set *previous = event_read_gtid_set(event);
    struct position *done = r->progress->done;
    if (!previous)
        return;
    gtid_set_restrict(previous, &r->scope);
    progress_lock(r->progress);
    if (done->gtids && event->type == LOG_PREVIOUS_GTIDS)
        gtid_set_merge(done->gtids, previous);
    else if (!done->gtids && (!gtid_set_is_empty(previous) || (r->dump && r->range.server->gtids)))
        done->gtids = g_steal_pointer(&previous);
    progress_unlock(r->progress);
    gtid_set_free(previous);
}

static bool is_beyond_range(const struct reader *r, const struct transaction_start *start)
{
    const struct position *limit = r->range.limit, *done = r->progress->done;
    if (r->range.until_s && start->commit_us / G_USEC_PER_SEC > r->range.until_s)
        return true;
    if (limit && limit->gtids && start->gtid.number)
        return !gtid_set_has(limit->gtids, &start->gtid);
    return limit && position_covers(done, limit);
}

static enum read_result transaction_begin(struct reader *r, const struct binlog_event *event, GError **error)
{
    struct transaction_start start;
    if (!event_read_gtid(event, &start)) {
        damage_fail(r, "a malformed GTID", error);
        return READ_FAILED;
    }
    if (is_beyond_range(r, &start))
        return READ_END;
    r->framing = start.opens ? OPEN : STARTED;
    if (start.commit_us / G_USEC_PER_SEC >= r->range.since_s)
        r->range.since_s = 0;
    progress_lock(r->progress);
    r->progress->inside = true;
    r->progress->transaction = start;
    if (!start.gtid.number) /* from here on, a set would not say what was read */
        g_clear_pointer(&r->progress->done->gtids, gtid_set_free);
    else if (G_UNLIKELY(r->scope.galera) && !gtid_is_in_scope(&start.gtid, &r->scope))
        r->progress->transaction.gtid.number = 0;
    progress_unlock(r->progress);
    return READ_EVENT;
}

static bool event_closes(struct reader *r, const struct binlog_event *event)
{
    struct query query;
    if (event->role != ROLE_QUERY || !event_read_query(event, &query))
        return event->type == LOG_XID || event->type == LOG_XA_PREPARE || event->type == LOG_PAYLOAD ||
               (event->type == LOG_INCIDENT && r->framing == STARTED) || (r->framing == BETWEEN && !r->seeking);
    enum query_control control = query_control(&query);
    if (control == CONTROL_BEGIN || control == CONTROL_XA_START)
        r->framing = OPEN;
    return control == CONTROL_END || r->framing != OPEN;
}

/* An event that is in the log, as opposed to those that the server makes up for the connection. */
static enum read_result logged_read(struct reader *r, struct binlog_event *event, GError **error)
{
    const struct position *done = r->progress->done;
    r->offset = r->disk ? r->offset + event->raw.size : event_end_offset(event, r->offset);
    r->idle_since_ms = 0;
    uint64_t start = r->offset - event->raw.size;
    if (!r->anchored && (start != done->anchor_offset || event_fingerprint(event) != done->anchor_crc)) {
        reset_fail(r, error);
        return READ_FAILED;
    }
    r->anchored = true;
    if (r->offset <= r->skip_until) {
        *event = (struct binlog_event){.role = ROLE_NO_DATA};
        r->closes = r->offset == r->skip_until;
        return READ_EVENT;
    }
    if (event->role == ROLE_GTID)
        return transaction_begin(r, event, error);
    if (event->type == LOG_PREVIOUS_GTIDS || event->type == LOG_MARIADB_GTID_LIST)
        previous_gtids_read(r, event);
    if (r->framing == BETWEEN && event->role != ROLE_NO_DATA) { /* such as an INCIDENT: its work needs a range too */
        progress_lock(r->progress);
        r->progress->inside = true;
        r->progress->transaction = (struct transaction_start){.commit_us = (int64_t)event->timestamp * G_USEC_PER_SEC};
        progress_unlock(r->progress);
    }
    r->closes = event_closes(r, event);
    if (r->closes && start <= UINT32_MAX) {
        r->anchor_offset = (uint32_t)start;
        r->anchor_crc = event_fingerprint(event);
    }
    if (r->range.since_s)
        *event = (struct binlog_event){.role = ROLE_NO_DATA};
    return READ_EVENT;
}

static bool rotate_read(struct reader *r, const struct binlog_event *event, GError **error)
{
    struct cursor c = cursor_over(event->body);
    uint64_t offset = cursor_le(&c, 8);
    file_enter(r, g_utf8_make_valid((const char *)c.at, (gssize)cursor_left(&c)), offset);
    r->closes = r->moved && !r->seeking;
    return !r->moved || r->anchored || reset_fail(r, error);
}

enum read_result reader_next(struct reader *r, struct binlog_event *event, GError **error)
{
    /* Not before the anchor has matched: a position in a log that has since been reset may seem to cover anything. */
    if (r->range.until && r->framing == BETWEEN && r->anchored && r->created &&
        position_covers(r->progress->done, r->range.until))
        return READ_END;
    struct bytes raw;
    if (!(r->dump ? dump_next(r->dump, &raw, error) : disk_next(r, &raw, error)))
        return READ_FAILED;
    if (raw.size == 0)
        return READ_END;
    r->closes = false;
    bool fine = event_parse(raw, event) || damage_fail(r, "a wrong size", error);
    if (fine && event->type == LOG_FORMAT)
        return format_read(r, event, error) ? READ_EVENT : READ_FAILED;
    if (fine && r->disk && event->type == LOG_START_ENCRYPTION)
        fine = fail(error, ERROR_FAILED, "%s is encrypted; replay it from the server with --from-position", r->file);
    /* A dump that starts in the middle of an encrypted file is sent this event of its head, with no position. */
    bool made_up =
        r->dump && (event->flags & EVENT_ARTIFICIAL || (event->type == LOG_START_ENCRYPTION && !event->next_offset));
    if (fine && made_up) /* whether these have a checksum differs from server to server */
        event_strip_checksum(event);
    else if (fine && r->checksums && !event_strip_checksum(event))
        fine = damage_fail(r, "a wrong checksum", error);

    if (fine && r->dump && event->type == LOG_ROTATE)
        fine = rotate_read(r, event, error);
    else if (fine && r->dump && event->type == LOG_HEARTBEAT)
        fine = heartbeat_read(r, event, error);
    else if (fine && !made_up)
        return logged_read(r, event, error);
    return fine ? READ_EVENT : READ_FAILED;
}

void reader_note_xa(struct reader *r, char *id, bool open, bool matters)
{
    g_free(r->xa.id);
    r->xa.id = id;
    r->xa.open = open;
    r->xa.matters = matters;
}

bool reader_settle(struct reader *r)
{
    struct progress *progress = r->progress;
    struct position *done = progress->done;
    if (!r->closes)
        return false;
    progress_lock(progress);
    if (r->xa.id && r->xa.open)
        position_open_xa(done, r->xa.id, r->xa.matters);
    else if (r->xa.id)
        position_close_xa(done, r->xa.id);
    if (r->moved)
        position_set_file(done, r->dump ? r->range.server->id : done->server, r->file, r->offset);
    done->offset = r->offset;
    done->created = r->created;
    if (r->anchor_offset) {
        done->anchor_offset = r->anchor_offset;
        done->anchor_crc = r->anchor_crc;
    }
    if (r->framing != BETWEEN && done->gtids && progress->transaction.gtid.number)
        gtid_set_add(done->gtids, &progress->transaction.gtid);
    progress->inside = false;
    progress_unlock(progress);
    g_clear_pointer(&r->xa.id, g_free);
    r->moved = r->seeking = false;
    r->framing = BETWEEN;
    return true;
}
