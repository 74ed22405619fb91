#include "cdc/source/choose.h"

#include "cdc/source/replication.h"

/*
 * Higher is better, and 0 will not do. Best is a server whose log is current; then the primary, which takes writes
 * and follows no other. Among equals, stay where we are.
 */
static int server_merit(struct server *server, const struct position *read, GError **error)
{
    const char *label = server->connection->address->label;
    g_auto(Replication) replication = {0};
    if (!replication_read(server, &replication, error))
        return 0;
    if (replication.receives && !server->logs_replicated) {
        g_autofree char *fix = server_setting_advice(server, "log_slave_updates=ON");
        return fail(error, ERROR_DOWN, "MySQL at %s does not log what it replicates; %s", label, fix);
    }
    bool same = read && g_str_equal(read->server, server->id);
    g_autoptr(GtidSet) executed = server_executed(server, NULL);
    bool complete = same || !read || (executed && read->gtids && gtid_set_covers(executed, read->gtids));
    /* It is probably still applying the rest, and moving there now would cost a sweep. */
    if (!complete && !server->cluster && (server->read_only || replication.receives))
        return fail(error, ERROR_DOWN, "MySQL at %s is not a primary, and lacks some of what was read so far", label);
    bool current = !replication.problem || replication.unknown;
    return 1 + same + 2 * complete + 4 * !replication.follows + 8 * !server->read_only + 16 * current +
           32 * server->log_bin;
}

struct server *server_choose(const struct mysql_settings *settings, const struct position *read, struct cancel *cancel,
                             GError **error)
{
    if (settings->hosts->len == 1)
        return server_open(settings, settings->hosts->pdata[0], QUERY_TIMEOUT_S, cancel, error);
    struct server *best = NULL;
    g_autoptr(GError) problems = NULL;
    int best_merit = 0;
    for (guint i = 0; i < settings->hosts->len && !cancel_requested(cancel); i++) {
        g_autoptr(GError) problem = NULL;
        g_autoptr(Server) server = server_open(settings, settings->hosts->pdata[i], QUERY_TIMEOUT_S, cancel, &problem);
        int merit = server ? server_merit(server, read, &problem) : 0;
        if (merit > best_merit) {
            server_close(best);
            best = g_steal_pointer(&server);
            best_merit = merit;
        }
        if (problem && problems)
            g_prefix_error(&problem, "%s; and ", problems->message);
        if (problem) {
            g_clear_error(&problems);
            problems = g_steal_pointer(&problem);
        }
    }
    if (!best && problems)
        g_propagate_error(error, g_steal_pointer(&problems));
    else if (!best)
        fail(error, ERROR_DOWN, "the search among mysql.hosts was cancelled");
    return best;
}
