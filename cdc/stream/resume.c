#include "cdc/stream/resume.h"

static bool gtids_check(struct server *server, const struct progress *progress, GError **error)
{
    const char *label = server->connection->address->label;
    g_autoptr(Position) reach = progress_reach(progress);
    if (!reach->gtids || !server->gtids)
        return fail(error, ERROR_GAP,
                    "the server at %s is not the one that was read before, and there are no GTIDs to go by", label);
    struct gtid_set *executed = server_executed(server, error);
    if (!executed)
        return false;
    if (progress->seen && progress->seen->gtids)
        gtid_set_merge(reach->gtids, progress->seen->gtids);
    bool complete = gtid_set_covers(executed, reach->gtids);
    gtid_set_free(executed);
    if (!complete)
        return fail(error, ERROR_GAP, "the server at %s lacks transactions that were already read", label);
    if (server->mariadb) /* it says so itself, when asked for the log */
        return true;
    struct gtid_set *purged = server_gtids(server, "@@global.gtid_purged", error);
    if (!purged)
        return false;
    bool kept = gtid_set_covers(progress->done->gtids, purged);
    gtid_set_free(purged);
    return kept || fail(error, ERROR_GAP, "the server at %s has purged transactions that were not yet read", label);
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
        if (*by_file)
            return file->size >= from->offset ||
                   fail(error, ERROR_GAP, "the binlog was reset or cut short: %s ends before offset %lu", from->file,
                        from->offset);
    }
    if (binlog_file_number(from->file) >= binlog_file_number(g_array_index(logs, struct log_file, 0).name))
        return fail(error, ERROR_GAP, "the binlog was reset: there is no %s", from->file);
    if (from->gtids && server->gtids) /* nothing is lost if the purged files held no more transactions */
        return gtids_check(server, progress, error);
    return fail(error, ERROR_GAP, "binlog file %s has been purged", from->file);
}
