#include "cdc/source/visible.h"

struct signals {
    struct position *snapshot; /* MariaDB's */
    int64_t ongoing, waiting, acknowledged;
};

static bool signals_read(struct server *server, struct signals *signals, GError **error)
{
    if (server->mariadb)
        return (signals->snapshot = server_snapshot(server, error));
    g_autoptr(Result) rows = connection_query(server->connection, error,
                                              "SHOW GLOBAL STATUS WHERE Variable_name LIKE 'Rpl\\_semi\\_sync%%' "
                                              "OR Variable_name = 'Ongoing_anonymous_transaction_count'");
    while (rows && result_next(rows)) {
        const char *name = result_text(rows, 0);
        if (g_str_has_suffix(name, "_transaction_count"))
            signals->ongoing = result_number(rows, 1);
        else if (g_str_has_suffix(name, "_wait_sessions"))
            signals->waiting = result_number(rows, 1);
        else if (g_str_has_suffix(name, "_yes_tx") || g_str_has_suffix(name, "_no_tx"))
            signals->acknowledged += result_number(rows, 1);
    }
    return rows;
}

/* MariaDB's snapshot can stay for ever before a checkpoint event that was logged while the last commit was under way.
 */
static void snapshot_pass_checkpoints(struct server *server, struct position *snapshot)
{
    g_autofree char *file = connection_quote(server->connection, snapshot->file);
    for (;;) {
        g_autoptr(Result) next =
            connection_query_row(server->connection, NULL,
                                 "SHOW BINLOG EVENTS IN %s FROM %" G_GUINT64_FORMAT " LIMIT 1", file, snapshot->offset);
        if (!next || !g_str_equal(result_text(next, 2), "Binlog_checkpoint") ||
            (uint64_t)result_number(next, 4) <= snapshot->offset)
            return;
        snapshot->offset = (uint64_t)result_number(next, 4);
    }
}

/*
 * MySQL without GTIDs has one sure sign, that no transaction is under way, and a busy server may never give it.
 * The next best: a probe's time has passed since the candidate was logged, and semi-sync is not holding commits.
 */
static bool candidate_is_visible(const struct probe_history *state, const struct signals *signals)
{
    if (signals->snapshot)
        return position_covers(signals->snapshot, state->candidate);
    return signals->waiting == 0 || signals->acknowledged > state->acknowledged;
}

bool source_visible(struct server *source, struct probe_history *state, struct position **visible, GError **error)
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
    if (snapshot && snapshot->file && state->candidate && !position_covers(snapshot, state->candidate))
        snapshot_pass_checkpoints(source, snapshot);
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

/* It applies the others' writes by no replication channel, so only its own binlog tells how far it is. */
static bool galera_node_visible(struct server *node, struct probe_history *state, struct position **visible,
                                GError **error)
{
    if (!node->gtids || !node->log_bin || !node->logs_replicated)
        return fail(
            error, ERROR_REFUSED,
            "MySQL at %s is a Galera node, which needs log_bin, log_slave_updates=ON and wsrep_gtid_mode=ON to be "
            "in mysql.replicas",
            node->connection->address->label);
    bool answered = source_visible(node, state, visible, error);
    if (*visible && !(*visible)->gtids)
        position_assign(visible, NULL);
    return answered;
}

/* With the source's file and offset too where there are any, for what was read before GTIDs were turned on. */
bool replica_visible(struct server *replica, struct probe_history *state, struct position **visible, GError **error)
{
    *visible = NULL;
    if (replica->cluster == CLUSTER_GALERA && replica->mariadb)
        return galera_node_visible(replica, state, visible, error);
    g_autoptr(Result) status = replica->mariadb ? NULL : server_replica_status(replica, error);
    if (!status && !replica->mariadb)
        return false;
    bool follows = status && result_next(status);
    const char *source = follows ? replica_status_field(status, "Source_UUID") : NULL;
    const char *file = follows ? replica_status_field(status, "Relay_Source_Log_File") : NULL;
    const char *offset = follows ? replica_status_field(status, "Exec_Source_Log_Pos") : NULL;
    bool placed = source && file && file[0] && offset;
    if (!follows && !replica->gtids)
        return fail(error, ERROR_REFUSED,
                    "MySQL at %s is not a replica; start replication, or remove it from mysql.replicas",
                    replica->connection->address->label);
    g_autoptr(Position) position =
        placed ? position_new(source, file, g_ascii_strtoull(offset, NULL, 10)) : position_new("", NULL, 0);
    /* MariaDB's gtid_current_pos would count the replica's own writes as if they were the source's. */
    if (replica->gtids && !(position->gtids = replica->mariadb ? server_gtids(replica, "@@global.gtid_slave_pos", error)
                                                               : server_executed(replica, error)))
        return false;
    *visible = placed || position->gtids ? g_steal_pointer(&position) : NULL;
    return true;
}
