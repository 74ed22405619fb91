#include "invalidator/source/lookups/views.h"

#include "base/clock.h"
#include "invalidator/source/lookups/session.h"

enum { RENEW_MS = 1000, MAX_SNAPSHOT_MS = 29000, MAX_LOCKED_MS = 80, PING_MS = 2000, RETRY_MS = 200, CATCH_UP_MS = 2 };
enum { SNAPSHOT_IDLE_S = 5 };

static bool statement_run(struct connection *connection, const char *sql, GError **error)
{
    g_autoptr(Result) result = connection_query(connection, error, "%s", sql);
    return result;
}

static bool session_prepare(struct views *v, struct connection *connection, GError **error)
{
    return session_prepare_reading(v->present, connection, v->rules->settings->mysql.time_zone, &v->zone_is_set, error);
}

/* MySQL has closed it by then. Over a silent link, a statement would take a whole timeout to find that out. */
static bool has_timed_out(const struct snapshot *s)
{
    return s->connection && clock_ms() - s->connection->used_ms >= SNAPSHOT_IDLE_S * 1000L;
}

static void snapshot_end(struct snapshot *s, bool disconnect)
{
    if (disconnect || has_timed_out(s) || (s->head && !statement_run(s->connection, "ROLLBACK", NULL)))
        g_clear_pointer(&s->connection, connection_close);
    position_assign(&s->shows, NULL);
    position_assign(&s->head, NULL);
    s->locked_ms = 0;
}

void views_end_snapshots(struct views *v)
{
    for (size_t i = 0; i < MAX_SNAPSHOTS; i++)
        snapshot_end(&v->snapshots[i], true);
}

void views_follow(struct views *v, const struct address *address)
{
    views_end_snapshots(v);
    g_clear_pointer(&v->present, server_close);
    position_assign(&v->visible, NULL);
    position_assign(&v->probes.candidate, NULL);
    v->address = address;
    v->looked_ms = v->failed_ms = 0;
}

static bool present_connect(struct views *v, GError **error)
{
    if (v->present)
        return true;
    if (!v->address)
        return fail(error, ERROR_REFUSED, "there is no server to ask");
    v->present = server_open(&v->rules->settings->mysql, v->address, 2 * QUERY_LIMIT_S, v->cancel, error);
    if (v->present && !session_prepare(v, v->present->connection, error))
        g_clear_pointer(&v->present, server_close);
    return v->present;
}

bool views_look(struct views *v, GError **error)
{
    g_autoptr(Position) visible = NULL;
    v->looked_ms = clock_ms();
    if (!present_connect(v, error) || !source_visible(v->present, &v->probes, &visible, error)) {
        g_clear_pointer(&v->present, server_close);
        v->failed_ms = clock_ms();
        return false;
    }
    if (visible && (!v->visible || position_shows(visible, v->visible)))
        position_assign(&v->visible, visible);
    return true;
}

const struct position *views_all_show(const struct views *v)
{
    const struct snapshot *oldest = NULL;
    for (const struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++)
        if (s->head && (!oldest || !position_shows(s->shows, oldest->shows)))
            oldest = s;
    return oldest ? oldest->shows : v->visible;
}

/* wait_timeout ends it if this process freezes. */
static bool snapshot_open(struct views *v, struct snapshot *s, GError **error)
{
    if (!s->connection) {
        s->connection = connection_open(&v->rules->settings->mysql, v->address, 2 * QUERY_LIMIT_S, v->cancel, error);
        g_autofree char *limit = g_strdup_printf("SET wait_timeout = %d", SNAPSHOT_IDLE_S);
        if (!s->connection || !session_prepare(v, s->connection, error) || !statement_run(s->connection, limit, error))
            return false;
    }
    s->opened_ms = clock_ms();
    s->shows = position_ref(v->visible);
    return statement_run(s->connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", error) &&
           (s->head = server_head(v->present, error)) &&
           (v->present->mariadb || statement_run(s->connection, "SAVEPOINT unlocked", error));
}

/* Only offsets say for sure that a transaction came later: its GTID is recorded after others can see it. */
static bool is_usable(const struct snapshot *s, const struct history *history, const struct position *at)
{
    return s->head && at->file && g_str_equal(at->server, s->head->server) && position_covers(at, s->head) &&
           history_completes(history, s->shows);
}

void views_release_locks(struct views *v)
{
    for (struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++)
        if (s->head && ((s->locked_ms && clock_ms() - s->locked_ms >= MAX_LOCKED_MS) ||
                        clock_ms() - s->opened_ms >= MAX_SNAPSHOT_MS))
            snapshot_end(s, false);
}

/* On MariaDB a snapshot is used up by its first query, so one more is kept in reserve. */
static unsigned snapshots_wanted(const struct views *v)
{
    return v->present && v->present->mariadb ? 2 : 1;
}

static void snapshots_retire(struct views *v, const struct history *history, const struct position *at)
{
    views_release_locks(v);
    for (struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++) {
        unsigned newer = 0;
        for (const struct snapshot *other = v->snapshots; other < v->snapshots + MAX_SNAPSHOTS; other++)
            newer += other->opened_ms > s->opened_ms && !other->locked_ms && is_usable(other, history, at);
        if (s->head && ((newer >= snapshots_wanted(v) && !s->locked_ms) || !history_completes(history, s->shows)))
            snapshot_end(s, false);
        if (s->connection && clock_ms() - s->connection->used_ms >= PING_MS &&
            (has_timed_out(s) || !statement_run(s->connection, "DO 1", NULL)))
            snapshot_end(s, true);
    }
}

/* A free place, if a new snapshot is due. */
static struct snapshot *snapshot_due(struct views *v)
{
    struct snapshot *free = NULL;
    unsigned unlocked = 0;
    int64_t newest_ms = 0;
    for (struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++) {
        if (!s->head && (!free || !free->connection))
            free = s;
        unlocked += s->head && !s->locked_ms;
        newest_ms = s->head ? MAX(newest_ms, s->opened_ms) : newest_ms;
    }
    return unlocked < snapshots_wanted(v) || clock_ms() - newest_ms >= RENEW_MS ? free : NULL;
}

int64_t views_keep_snapshots(struct views *v, const struct history *history, const struct position *at)
{
    snapshots_retire(v, history, at);
    for (struct snapshot *s; (s = snapshot_due(v));) {
        if (clock_ms() - v->failed_ms < RETRY_MS || !views_look(v, NULL))
            break;
        if (!history_completes(history, v->visible))
            return CATCH_UP_MS;
        if (!snapshot_open(v, s, NULL)) {
            snapshot_end(s, true);
            v->failed_ms = clock_ms();
        }
    }
    int64_t wait_ms = RETRY_MS;
    for (const struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++)
        wait_ms = s->locked_ms ? MIN(wait_ms, s->locked_ms + MAX_LOCKED_MS - clock_ms()) : wait_ms;
    return wait_ms;
}

bool views_have_snapshot(const struct views *v)
{
    for (const struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++)
        if (s->head)
            return true;
    return false;
}

/* One that holds a lock already, or else the oldest, so that the newer stay in reserve. */
static struct snapshot *snapshot_choose(struct views *v, const struct history *history, const struct position *at)
{
    struct snapshot *best = NULL;
    for (struct snapshot *s = v->snapshots; s < v->snapshots + MAX_SNAPSHOTS; s++)
        if (is_usable(s, history, at) &&
            (!best || s->locked_ms || (!best->locked_ms && s->opened_ms < best->opened_ms)))
            best = s;
    return best;
}

static bool rows_read(struct views *v, struct connection *connection, const struct row_form *form, const char *sql,
                      GString *rows, GError **error)
{
    int64_t start_us = g_get_monotonic_time();
    g_autoptr(Result) result = connection_query(connection, error, "%s", sql);
    struct cell cells[MAX_FORM_COLUMNS];
    while (result && result_next(result)) {
        const unsigned long *sizes = mysql_fetch_lengths(result->set);
        for (guint i = 0; i < form->names->len; i++) {
            if (i >= form->printed || !result->row[i])
                cells[i] = (struct cell){.state = CELL_NULL};
            else if (sizes[i] > MAX_VALUE_BYTES || (!v->zone_is_set && form->layout.declared[i].type == TYPE_TIMESTAMP))
                cells[i] = (struct cell){.state = CELL_ABSENT};
            else
                cells[i] = (struct cell){(const uint8_t *)result->row[i], (uint32_t)sizes[i], CELL_VALUE};
        }
        row_pack(rows, cells, form->names->len);
    }
    v->rules->lookups->queries++;
    v->rules->lookups->query_us += (uint64_t)(g_get_monotonic_time() - start_us);
    if (result)
        return true;
    /* Only a lost connection and a wait for a lock are worth another try. */
    enum {
        LOCK_WAIT_TIMEOUT = 1205,
        SERVER_SHUTDOWN = 1053,
        QUERY_KILLED = 1317,
        CONNECTION_KILLED = 1927,
        CLIENT_ERRORS = 2000
    };
    unsigned code = mysql_errno(connection->mysql);
    if (code && code != LOCK_WAIT_TIMEOUT && code != SERVER_SHUTDOWN && code != QUERY_KILLED &&
        code != CONNECTION_KILLED && code / 1000 * 1000 != CLIENT_ERRORS) {
        g_clear_error(error);
        /* By number, since the server's text can hold row values. */
        fail(error, ERROR_FAILED, "a query of %s.%s failed with MySQL's error %u", form->table->db, form->table->name,
             code);
    }
    return false;
}

static bool present_query(struct views *v, const struct history *history, const struct row_form *form, const char *sql,
                          GString *rows, GError **error)
{
    if (!present_connect(v, error) || (!history_completes(history, v->visible) && !views_look(v, error)))
        return false;
    if (!history_completes(history, v->visible))
        return fail(error, ERROR_DOWN, "MySQL does not show the changes that came before");
    if (rows_read(v, v->present->connection, form, sql, rows, error))
        return true;
    if (!statement_run(v->present->connection, "DO 1", NULL))
        g_clear_pointer(&v->present, server_close);
    return false;
}

bool views_query(struct views *v, const struct history *history, const struct position *before,
                 const struct row_form *form, const char *sql, GString *rows, GError **error)
{
    views_release_locks(v);
    /* That query may be slow, and would keep these locks for as long. */
    for (struct snapshot *held = v->snapshots; !before && held < v->snapshots + MAX_SNAPSHOTS; held++)
        if (held->locked_ms)
            snapshot_end(held, false);
    if (!before)
        return present_query(v, history, form, sql, rows, error);
    struct snapshot *s = snapshot_choose(v, history, before);
    if (!s || !present_connect(v, NULL))
        return fail(error, ERROR_GAP, "no snapshot is old enough, as after a restart or in a backlog");
    if (v->present->mariadb && !s->locked_ms)
        s->locked_ms = clock_ms();
    bool read = rows_read(v, s->connection, form, sql, rows, error);
    if (!v->present->mariadb && !statement_run(s->connection, "ROLLBACK TO SAVEPOINT unlocked", NULL))
        snapshot_end(s, true);
    else if (!read && v->present->mariadb)
        snapshot_end(s, false);
    return read;
}
