#include "cdc/source/server.h"

static const char *variable(GHashTable *variables, const char *name)
{
    const char *value = g_hash_table_lookup(variables, name);
    return value ? value : "";
}

static bool variable_is_on(GHashTable *variables, const char *name)
{
    return g_str_equal(variable(variables, name), "ON");
}

static bool facts_read(struct server *server, GError **error)
{
    g_autoptr(Result) rows = connection_query(
        server->connection, error,
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', 'log_bin', 'gtid_mode', "
        "'binlog_format', 'read_only', 'innodb_read_only', 'lower_case_table_names', 'log_slave_updates', "
        "'log_replica_updates', "
        "'time_zone', 'system_time_zone', 'binlog_expire_logs_seconds', 'expire_logs_days')");
    if (!rows)
        return false;
    g_autoptr(GHashTable) v = g_hash_table_new(g_str_hash, g_str_equal);
    while (result_next(rows))
        g_hash_table_insert(v, (char *)result_text(rows, 0), (char *)result_text(rows, 1));

    server->version = g_strdup(variable(v, "version"));
    char *at = server->version;
    for (int part = 0; part < 3; part++, at += *at == '.')
        server->version_id = server->version_id * 100 + (unsigned)strtoul(at, &at, 10);
    server->mariadb = strstr(server->version, "MariaDB");
    server->id = g_strdup(variable(v, server->mariadb ? "server_id" : "server_uuid"));
    server->binlog_format = g_strdup(variable(v, "binlog_format"));
    bool utc = g_str_equal(variable(v, "time_zone"), "SYSTEM") && g_str_equal(variable(v, "system_time_zone"), "UTC");
    server->time_zone = g_strdup(utc ? "UTC" : variable(v, "time_zone"));
    server->log_bin = variable_is_on(v, "log_bin");
    server->gtids = server->mariadb || variable_is_on(v, "gtid_mode");
    /* An Aurora reader says so only in the latter. */
    server->read_only = !g_str_equal(variable(v, "read_only"), "OFF") || variable_is_on(v, "innodb_read_only");
    server->fold_case = !g_str_equal(variable(v, "lower_case_table_names"), "0");
    server->logs_replicated = variable_is_on(v, "log_slave_updates") || variable_is_on(v, "log_replica_updates");
    server->retention_s = g_ascii_strtoll(variable(v, "binlog_expire_logs_seconds"), NULL, 10);
    if (!server->retention_s)
        server->retention_s = (int64_t)(g_ascii_strtod(variable(v, "expire_logs_days"), NULL) * 86400);
    return true;
}

struct server *server_open(const struct mysql_settings *settings, const struct address *address, unsigned timeout_s,
                           struct cancel *cancel, GError **error)
{
    g_autoptr(Server) server = g_new0(struct server, 1);
    server->connection = connection_open(settings, address, timeout_s, cancel, error);
    return server->connection && facts_read(server, error) ? g_steal_pointer(&server) : NULL;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    connection_close(server->connection);
    g_free(server->id);
    g_free(server->version);
    g_free(server->binlog_format);
    g_free(server->time_zone);
    g_free(server);
}

/*
 * A server that takes writes and follows no other is the primary. Among equals, stay where we are. A replica that
 * lacks some of what we have read will not do: it is probably still applying it, and moving there would sweep.
 */
static int server_merit(struct server *server, const struct position *read)
{
    bool follows = server_follows(server);
    bool same = read && g_str_equal(read->server, server->id);
    struct gtid_set *executed = server_executed(server, NULL);
    bool complete = same || !read || (executed && read->gtids && gtid_set_covers(executed, read->gtids));
    gtid_set_free(executed);
    if (!complete && (server->read_only || follows))
        return 0;
    return 1 + same + 2 * complete + 4 * !follows + 8 * !server->read_only + 16 * server->log_bin;
}

struct server *server_choose(const struct mysql_settings *settings, const struct position *read, struct cancel *cancel,
                             GError **error)
{
    if (settings->hosts->len == 1)
        return server_open(settings, settings->hosts->pdata[0], QUERY_TIMEOUT_S, cancel, error);
    struct server *best = NULL;
    g_autoptr(GError) problem = NULL;
    int best_merit = 0;
    for (guint i = 0; i < settings->hosts->len && !cancel_requested(cancel); i++) {
        g_autoptr(Server) server =
            server_open(settings, settings->hosts->pdata[i], QUERY_TIMEOUT_S, cancel, problem ? NULL : &problem);
        int merit = server ? server_merit(server, read) : 0;
        if (merit > best_merit) {
            server_close(best);
            best = g_steal_pointer(&server);
            best_merit = merit;
        }
    }
    if (!best && problem)
        g_propagate_error(error, g_steal_pointer(&problem));
    else if (!best)
        fail(error, ERROR_DOWN, "none of mysql.hosts is a primary, or has all that was read so far");
    return best;
}

static bool has_new_words(const struct server *server)
{
    return !server->mariadb && server->version_id >= 80200;
}

struct result *server_log_status(struct server *server, GError **error)
{
    return connection_query(server->connection, error, "SHOW %s STATUS",
                            has_new_words(server) ? "BINARY LOG" : "MASTER");
}

struct result *server_replica_status(struct server *server, GError **error)
{
    return connection_query(server->connection, error, "SHOW %s STATUS", has_new_words(server) ? "REPLICA" : "SLAVE");
}

const char *replica_status_field(const struct result *status, const char *name)
{
    g_autoptr(GString) old = g_string_new(name);
    g_string_replace(old, "Replica", "Slave", 0);
    g_string_replace(old, "Source", "Master", 0);
    return result_named(status, name) ? result_named(status, name) : result_named(status, old->str);
}

bool server_follows(struct server *server)
{
    if (server->mariadb) { /* its SHOW SLAVE STATUS needs a privilege of its own */
        g_autoptr(Result) row =
            connection_query_row(server->connection, NULL, "SHOW GLOBAL STATUS LIKE 'Slaves\\_running'");
        return row && result_number(row, 1) > 0;
    }
    g_autoptr(Result) status = server_replica_status(server, NULL);
    return status && result_next(status) && !g_strcmp0(replica_status_field(status, "Replica_SQL_Running"), "Yes");
}

static struct gtid_set *gtids_parse(const char *text, GError **error)
{
    struct gtid_set *set = gtid_set_parse(text);
    if (!set)
        fail(error, ERROR_DOWN, "MySQL gave a GTID set that cannot be read: %.200s", text);
    return set;
}

struct gtid_set *server_gtids(struct server *server, const char *expression, GError **error)
{
    g_autoptr(Result) row = connection_query_row(server->connection, error, "SELECT %s", expression);
    return row ? gtids_parse(result_text(row, 0), error) : NULL;
}

struct gtid_set *server_executed(struct server *server, GError **error)
{
    if (!server->gtids)
        return NULL;
    return server_gtids(server, server->mariadb ? "@@global.gtid_current_pos" : "@@global.gtid_executed", error);
}

struct position *server_head(struct server *server, GError **error)
{
    /* The GTIDs first, so that they are not ahead of the offset. */
    g_autoptr(Position) head = position_new(server->id, NULL, 0);
    if (server->mariadb && !(head->gtids = server_gtids(server, "@@global.gtid_binlog_pos", error)))
        return NULL;
    g_autoptr(Result) status = result_first(server_log_status(server, error), error);
    if (!status || (server->gtids && !server->mariadb && !(head->gtids = gtids_parse(result_text(status, 4), error))))
        return NULL;
    position_set_file(head, server->id, result_text(status, 0), (uint64_t)result_number(status, 1));
    return g_steal_pointer(&head);
}

struct position *server_snapshot(struct server *server, GError **error)
{
    g_autoptr(Result) rows = connection_query_row(server->connection, error, "SHOW STATUS LIKE 'binlog\\_snapshot%%'");
    if (!rows)
        return NULL;
    struct position *snapshot = position_new(server->id, result_text(rows, 1), 0);
    snapshot->offset = result_next(rows) ? (uint64_t)result_number(rows, 1) : 0;
    return snapshot;
}

struct position *server_present(struct server *server, GError **error)
{
    g_autoptr(Position) present = server_head(server, error);
    if (!present || !server->gtids)
        return g_steal_pointer(&present);
    /* The offset can be past transactions that are logged but not yet committed; MySQL's executed GTIDs are not. */
    if (!server->mariadb) {
        g_autoptr(Result) owned = connection_query_row(server->connection, error, "SELECT @@global.gtid_owned");
        g_autoptr(Position) later = owned ? server_head(server, error) : NULL;
        if (later && (result_text(owned, 0)[0] || !position_shows(present, later)))
            position_set_file(present, server->id, NULL, 0);
        return later ? g_steal_pointer(&present) : NULL;
    }
    g_autoptr(Position) visible = server_snapshot(server, error);
    if (!visible)
        return NULL;
    if (position_equal(visible, present))
        return g_steal_pointer(&present);
    g_autofree char *quoted = connection_quote(server->connection, visible->file);
    g_autofree char *lookup = g_strdup_printf("BINLOG_GTID_POS(%s, %lu)", quoted, visible->offset);
    visible->gtids = server_gtids(server, lookup, error);
    return visible->gtids ? g_steal_pointer(&visible) : NULL;
}

static void log_file_clear(void *file)
{
    g_free(((struct log_file *)file)->name);
}

GArray *server_logs(struct server *server, GError **error)
{
    g_autoptr(Result) rows = connection_query_row(server->connection, error, "SHOW BINARY LOGS");
    if (!rows)
        return NULL;
    GArray *logs = g_array_new(FALSE, FALSE, sizeof(struct log_file));
    g_array_set_clear_func(logs, log_file_clear);
    do {
        struct log_file file = {g_strdup(result_text(rows, 0)), (uint64_t)result_number(rows, 1)};
        g_array_append_val(logs, file);
    } while (result_next(rows));
    return logs;
}
