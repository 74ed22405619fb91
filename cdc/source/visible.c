#include "cdc/source/visible.h"

struct signals {
    struct position *snapshot; /* MariaDB's */
    int64_t ongoing, waiting, acknowledged;
};

static bool signals_read(struct server *server, struct signals *signals, GError **error)
{
    g_autoptr(Result) rows = server->mariadb
                                 ? connection_query(server->connection, error, "SHOW STATUS LIKE 'binlog\\_snapshot%%'")
                                 : connection_query(server->connection, error,
                                                    "SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Rpl\\_semi\\_sync%%' "
                                                    "OR Variable_name = 'Ongoing_anonymous_transaction_count'");
    while (rows && result_next(rows)) {
        const char *name = result_text(rows, 0);
        if (g_str_has_suffix(name, "_file") && !signals->snapshot)
            signals->snapshot = position_new(server->id, result_text(rows, 1), 0);
        else if (g_str_has_suffix(name, "_position") && signals->snapshot)
            signals->snapshot->offset = (uint64_t)result_number(rows, 1);
        else if (g_str_has_suffix(name, "_transaction_count"))
            signals->ongoing = result_number(rows, 1);
        else if (g_str_has_suffix(name, "_wait_sessions"))
            signals->waiting = result_number(rows, 1);
        else if (g_str_has_suffix(name, "_yes_tx") || g_str_has_suffix(name, "_no_tx"))
            signals->acknowledged += result_number(rows, 1);
    }
    return rows;
}

/*
 * MySQL without GTIDs has one sure sign, that no transaction is under way, and a busy server may never give it.
 * The next best: a probe's time has passed since the candidate was logged, and semi-sync is not holding commits.
 */
static bool candidate_is_visible(const struct visibility *state, const struct signals *signals)
{
    if (signals->snapshot)
        return position_covers(signals->snapshot, state->candidate);
    return signals->waiting == 0 || signals->acknowledged > state->acknowledged;
}

bool source_visible(struct server *source, struct visibility *state, struct position **visible, GError **error)
{
    *visible = NULL;
    g_autoptr(Position) head = server_head(source, error);
    if (!head)
        return false;
    if (source->gtids && !source->mariadb) {
        *visible = g_steal_pointer(&head);
        return true;
    }
    struct signals signals = {0};
    if (!signals_read(source, &signals, error))
        return false;
    g_autoptr(Position) snapshot = signals.snapshot;
    if (source->mariadb ? position_covers(snapshot, head) : signals.ongoing == 0) {
        position_assign(&state->candidate, NULL);
        *visible = g_steal_pointer(&head);
        return true;
    }
    if (state->candidate && candidate_is_visible(state, &signals))
        *visible = g_steal_pointer(&state->candidate);
    else if (snapshot) /* short of the candidate, it has no GTIDs to give */
        *visible = position_ref(snapshot);
    if (!state->candidate) {
        state->candidate = g_steal_pointer(&head);
        state->acknowledged = signals.acknowledged;
    }
    return true;
}

bool replica_visible(struct server *replica, struct position **visible, GError **error)
{
    *visible = NULL;
    if (replica->gtids) {
        struct gtid_set *executed = server_executed(replica, error);
        if (executed) {
            *visible = position_new("", NULL, 0);
            (*visible)->gtids = executed;
        }
        return executed;
    }
    g_autoptr(Result) status = server_replica_status(replica, error);
    if (!status)
        return false;
    if (!result_next(status))
        return fail(error, ERROR_REFUSED,
                    "MySQL at %s is not a replica; start replication, or remove it from mysql.replicas",
                    replica->connection->address->label);
    const char *source = replica_status_field(status, "Source_UUID");
    const char *file = replica_status_field(status, "Relay_Source_Log_File");
    const char *offset = replica_status_field(status, "Exec_Source_Log_Pos");
    if (source && file && offset)
        *visible = position_new(source, file, g_ascii_strtoull(offset, NULL, 10));
    return true;
}
