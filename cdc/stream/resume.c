#include "cdc/stream/resume.h"

#include "cdc/source/replication.h"

enum { CATCH_UP_POLL_MS = 100, CATCH_UP_POLLS = 50 };

/* If there is no gap, or what was not logged is `harmless`, the position notes it for the next check. */
static bool unlogged_check(struct server *server, const struct progress *progress, bool harmless, GError **error)
{
    g_autoptr(GtidSet) unlogged = server_unlogged(server, error);
    if (!unlogged)
        return false;
    if (!harmless && server_unlogged_is_gap(server, unlogged, progress->done))
        return fail(error, ERROR_GAP,
                    "the server at %s has purged, or never logged, transactions that were not yet read",
                    server->connection->address->label);
    if (server->mariadb) {
        g_autoptr(GMutexLocker) locker = progress->lock ? g_mutex_locker_new(progress->lock) : NULL;
        position_set_unlogged(progress->done, unlogged);
    }
    return true;
}

static bool has_only_unrelated_channels(struct server *server)
{
    g_auto(Replication) replication = {0};
    return !server->logs_replicated && replication_read(server, &replication, NULL) && replication.unrelated;
}

/* A replica or a member of a cluster may be just about to apply what it lacks, so it gets a moment. */
static bool executed_await(struct server *server, const struct gtid_set *read, GError **error)
{
    for (int polls = 0;; polls++) {
        g_autoptr(GtidSet) executed = server_executed(server, error);
        g_auto(Replication) replication = {0};
        if (executed && gtid_set_covers(executed, read))
            return true;
        if (!executed || !replication_read(server, &replication, error))
            return false;
        if (replication.receives && polls < CATCH_UP_POLLS &&
            cancel_sleep(server->connection->cancel, CATCH_UP_POLL_MS))
            continue;
        bool behind = replication.receives &&
                      (replication.lag_s || (server->cluster && replication.problem && !replication.unknown));
        return fail(error, behind ? ERROR_DOWN : ERROR_GAP,
                    "the server at %s lacks transactions that were already read", server->connection->address->label);
    }
}

/* A Galera cluster that was set up anew numbers its transactions from 1 again. */
static bool is_another_cluster(const struct server *server, const struct position *from)
{
    const char *end = strchr(from->server, '/');
    return server->scope.galera && end && strncmp(from->server, server->id, (size_t)(end - from->server)) != 0;
}

static bool gtids_check(struct server *server, const struct progress *progress, GError **error)
{
    g_autoptr(Position) seen = progress_seen(progress);
    if (!seen->gtids || !server->gtids || is_another_cluster(server, seen))
        return fail(error, ERROR_GAP,
                    "the server at %s is not the one that was read before, and there are no GTIDs to go by",
                    server->connection->address->label);
    if (progress->acted_on && progress->acted_on->gtids)
        gtid_set_merge(seen->gtids, progress->acted_on->gtids);
    gtid_set_restrict(seen->gtids, &server->scope);
    return executed_await(server, seen->gtids, error) && unlogged_check(server, progress, false, error);
}

bool resume_plan(struct server *server, const struct progress *progress, bool *by_file, GError **error)
{
    const struct position *from = progress->done;
    *by_file = false;
    if (!from->file || !g_str_equal(from->server, server->id))
        return gtids_check(server, progress, error);
    g_autoptr(GArray) logs = server_logs(server, error);
    if (!logs)
        return false;
    for (guint i = 0; i < logs->len; i++) {
        const struct log_file *file = &g_array_index(logs, struct log_file, i);
        *by_file = g_str_equal(file->name, from->file);
        if (*by_file && file->size < from->offset)
            return fail(error, ERROR_GAP, "the binlog was reset or cut short: %s ends before offset %lu", from->file,
                        from->offset);
        if (*by_file) /* it may have been a replica in the meantime */
            return !from->gtids || !server->gtids ||
                   unlogged_check(server, progress, has_only_unrelated_channels(server), error);
    }
    if (binlog_file_number(from->file) >= binlog_file_number(g_array_index(logs, struct log_file, 0).name))
        return fail(error, ERROR_GAP, "the binlog was reset: there is no %s", from->file);
    if (from->gtids && server->gtids) /* nothing is lost if the purged files held no more transactions */
        return gtids_check(server, progress, error);
    return fail(error, ERROR_GAP, "binlog file %s has been purged", from->file);
}
