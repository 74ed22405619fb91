#include "cdc/source/choose.h"

#include "cdc/source/replication.h"

struct candidate {
    struct server *server;
    int merit;     /* higher is better, and 0 will not do */
    bool complete; /* it has all that was read so far */
    bool writable; /* it can commit writes, and logs them */
    bool primary;  /* it is writable, and follows no other */
    bool promoted; /* it is being read, is writable, and has stopped applying its source's writes */
};

/*
 * Best is a server whose log is current; then the primary, which takes writes
 * and follows no other. Among equals, stay where we are.
 */
static bool candidate_rate(struct candidate *candidate, const struct position *read, GError **error)
{
    struct server *server = candidate->server;
    const char *label = server->connection->address->label;
    g_auto(Replication) replication = {0};
    if (!replication_read(server, &replication, error))
        return false;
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
    candidate->complete = complete;
    candidate->writable = !server->read_only && !replication.cut_off && server->log_bin;
    candidate->primary = candidate->writable && !replication.follows;
    candidate->promoted =
        same && candidate->writable && replication.follows && !replication.receives && !replication.unrelated;
    candidate->merit = 1 + same + 2 * complete + 4 * !replication.follows + 8 * !server->read_only + 16 * current +
                       32 * server->log_bin;
    return true;
}

/*
 * Closes the others. While a writable server has all that was read, one that lacks some of it is ruled out, whatever
 * its merit: it is a former primary that has come back, and the writes are going to its successor.
 * If the successor has had no write yet, either may get the next. Staying with it keeps its problem in view.
 */
static struct server *best_take(struct candidate *candidates, guint count)
{
    bool only_complete = false, has_primary = false, has_promoted = false;
    for (guint i = 0; i < count; i++) {
        only_complete |= candidates[i].complete && candidates[i].writable;
        has_primary |= candidates[i].primary;
        has_promoted |= candidates[i].promoted;
    }
    struct candidate *best = NULL;
    for (struct candidate *c = candidates; c < candidates + count; c++)
        if ((has_primary && has_promoted ? c->promoted : c->complete || !only_complete) &&
            c->merit > (best ? best->merit : 0))
            best = c;
    struct server *server = best ? g_steal_pointer(&best->server) : NULL;
    for (guint i = 0; i < count; i++)
        server_close(candidates[i].server);
    return server;
}

static struct server *host_open(const struct mysql_settings *settings, guint index, struct table_filter ruled,
                                const struct catalog *catalog, struct cancel *cancel, GError **error)
{
    struct server *server = server_open(settings, settings->hosts->pdata[index], QUERY_TIMEOUT_S, cancel, error);
    if (server) {
        server->ruled = ruled;
        server->catalog = catalog_ref(catalog);
    }
    return server;
}

struct server *server_choose(const struct mysql_settings *settings, struct table_filter ruled,
                             const struct catalog *catalog, const struct position *read, struct cancel *cancel,
                             GError **error)
{
    if (settings->hosts->len == 1)
        return host_open(settings, 0, ruled, catalog, cancel, error);
    g_autofree struct candidate *candidates = g_new0(struct candidate, settings->hosts->len);
    g_autoptr(GError) problems = NULL;
    for (guint i = 0; i < settings->hosts->len && !cancel_requested(cancel); i++) {
        g_autoptr(GError) problem = NULL;
        candidates[i].server = host_open(settings, i, ruled, catalog, cancel, &problem);
        if (candidates[i].server)
            candidate_rate(&candidates[i], read, &problem);
        if (problem && problems)
            g_prefix_error(&problem, "%s; and ", problems->message);
        if (problem) {
            g_clear_error(&problems);
            problems = g_steal_pointer(&problem);
        }
    }
    struct server *best = best_take(candidates, settings->hosts->len);
    if (!best && problems)
        g_propagate_error(error, g_steal_pointer(&problems));
    else if (!best)
        fail(error, ERROR_DOWN, "the search among mysql.hosts was cancelled");
    return best;
}
