#include "cdc/source/server.h"

/*
 * MariaDB's Galera nodes usually share one server_id, so that does not name a binlog. A state transfer replaces a
 * node's binlog, so where GTIDs can lead us into the new one, each run of the node counts as another server.
 */
static bool galera_identify(struct server *server, GHashTable *v, GError **error)
{
    g_autoptr(Result) rows =
        connection_query(server->connection, error,
                         "SHOW GLOBAL STATUS WHERE Variable_name IN ('wsrep_local_state_uuid', 'wsrep_gcomm_uuid')");
    if (!rows)
        return false;
    g_autoptr(GHashTable) status = variables_collect(rows);
    const char *cluster = variable(status, "wsrep_local_state_uuid");
    server->gtids = variable_is_on(v, "wsrep_gtid_mode");
    g_free(server->id);
    if (!server->gtids) {
        server->id = g_strdup_printf("%s/%s:%s", cluster, variable(v, "hostname"), variable(v, "port"));
        return true;
    }
    server->id = g_strdup_printf("%s/%s", cluster, variable(status, "wsrep_gcomm_uuid"));
    server->scope = (struct gtid_scope){.galera = true,
                                        .server_id = (uint32_t)strtoul(variable(v, "server_id"), NULL, 10),
                                        .domain = (uint32_t)strtoul(variable(v, "wsrep_gtid_domain_id"), NULL, 10)};
    return true;
}

static int64_t expiry_s_of(GHashTable *v)
{
    int64_t seconds = g_ascii_strtoll(variable(v, "binlog_expire_logs_seconds"), NULL, 10);
    if (g_str_equal(variable(v, "binlog_expire_logs_auto_purge"), "OFF"))
        return 0;
    return seconds ? seconds : (int64_t)(g_ascii_strtod(variable(v, "expire_logs_days"), NULL) * 86400);
}

static bool facts_read(struct server *server, GError **error)
{
    g_autoptr(Result) rows = connection_query(
        server->connection, error,
        "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'server_id', 'log_bin', 'gtid_mode', "
        "'binlog_format', 'binlog_row_metadata', 'binlog_row_image', 'binlog_storage_engine', 'read_only', "
        "'innodb_read_only', "
        "'lower_case_table_names', 'log_slave_updates', 'log_replica_updates', 'time_zone', 'system_time_zone', "
        "'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', 'basedir', 'hostname', "
        "'port', 'aurora_version', 'group_replication_group_name', 'wsrep_provider', 'wsrep_on', 'wsrep_gtid_mode', "
        "'wsrep_gtid_domain_id', 'gtid_domain_id')");
    if (!rows)
        return false;
    g_autoptr(GHashTable) v = variables_collect(rows);
    if (variable(v, "binlog_storage_engine")[0])
        return fail(error, ERROR_REFUSED,
                    "MySQL at %s keeps its binlog inside InnoDB, which has no file positions; remove "
                    "binlog_storage_engine from my.cnf and restart it",
                    server->connection->address->label);
    server->version = g_strdup(variable(v, "version"));
    char *at = server->version;
    for (int part = 0; part < 3; part++, at += *at == '.')
        server->version_id = server->version_id * 100 + (unsigned)strtoul(at, &at, 10);
    server->mariadb = strstr(server->version, "MariaDB");
    server->id = g_strdup(variable(v, server->mariadb ? "server_id" : "server_uuid"));
    server->server_id = (uint32_t)strtoul(variable(v, "server_id"), NULL, 10);
    server->domain_id = (uint32_t)strtoul(variable(v, "gtid_domain_id"), NULL, 10);
    server->binlog_format = g_strdup(variable(v, "binlog_format"));
    server->row_metadata = g_strdup(variable(v, "binlog_row_metadata"));
    bool utc = g_str_equal(variable(v, "time_zone"), "SYSTEM") && g_str_equal(variable(v, "system_time_zone"), "UTC");
    server->time_zone = g_strdup(utc ? "UTC" : variable(v, "time_zone"));
    server->partial_images = !g_str_has_prefix(variable(v, "binlog_row_image"), "FULL");
    server->log_bin = variable_is_on(v, "log_bin");
    server->gtids = server->mariadb || variable_is_on(v, "gtid_mode");
    /* An Aurora reader says so only in the latter. */
    server->read_only = !g_str_equal(variable(v, "read_only"), "OFF") || variable_is_on(v, "innodb_read_only");
    server->fold_case = !g_str_equal(variable(v, "lower_case_table_names"), "0");
    server->logs_replicated = variable_is_on(v, "log_slave_updates") || variable_is_on(v, "log_replica_updates");
    server->expiry_s = expiry_s_of(v);
    server->rds = strstr(variable(v, "basedir"), "/rdsdbbin") || variable(v, "aurora_version")[0];
    /* Percona's Galera has wsrep_on only for sessions. */
    if (strchr(variable(v, "wsrep_provider"), '.') && !g_str_equal(variable(v, "wsrep_on"), "OFF"))
        server->cluster = CLUSTER_GALERA;
    else if (variable(v, "group_replication_group_name")[0])
        server->cluster = CLUSTER_GROUP_REPLICATION;
    return server->cluster != CLUSTER_GALERA || !server->mariadb || galera_identify(server, v, error);
}

static void facts_clear(struct server *server)
{
    g_free(server->id);
    g_free(server->version);
    g_free(server->binlog_format);
    g_free(server->row_metadata);
    g_free(server->time_zone);
    *server = (struct server){.connection = server->connection, .ruled = server->ruled, .catalog = server->catalog};
}

bool server_refresh(struct server *server, GError **error)
{
    facts_clear(server);
    return facts_read(server, error);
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
    catalog_unref(server->catalog);
    facts_clear(server);
    g_free(server);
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
    return connection_query(server->connection, error, "SHOW %s STATUS",
                            server->mariadb         ? "ALL SLAVES"
                            : has_new_words(server) ? "REPLICA"
                                                    : "SLAVE");
}

const char *replica_status_field(const struct result *status, const char *name)
{
    g_autoptr(GString) old = g_string_new(name);
    g_string_replace(old, "Replica", "Slave", 0);
    g_string_replace(old, "Source", "Master", 0);
    return result_named(status, name) ? result_named(status, name) : result_named(status, old->str);
}

int64_t server_retention_s(struct server *server)
{
    enum { RDS_DEFAULT_S = 300 }; /* it purges as soon as it can, which is every few minutes */
    if (!server->rds)
        return server->expiry_s;
    g_autoptr(Result) row = connection_query_row(
        server->connection, NULL, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'");
    return row ? MAX(result_number(row, 0) * 3600, RDS_DEFAULT_S) : -1;
}

char *server_setting_advice(const struct server *server, const char *settings)
{
    return g_strdup_printf(server->rds ? "set %s in its parameter group" : "put %s in my.cnf and restart it", settings);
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
    struct gtid_set *set = row ? gtids_parse(result_text(row, 0), error) : NULL;
    if (set)
        gtid_set_restrict(set, &server->scope);
    return set;
}

struct gtid_set *server_executed(struct server *server, GError **error)
{
    if (!server->gtids)
        return NULL;
    if (!server->mariadb)
        return server_gtids(server, "@@global.gtid_executed", error);
    /* gtid_current_pos leaves out what a Galera node has logged for a node with another server_id. */
    return server_gtids(server, server->scope.galera ? "@@global.gtid_binlog_pos" : "@@global.gtid_current_pos", error);
}

struct gtid_set *server_unlogged(struct server *server, GError **error)
{
    if (!server->mariadb)
        return server_gtids(server, "@@global.gtid_purged", error);
    /* In this order, a transaction that a replica applies in between is not taken for one that it did not log. */
    g_autoptr(GtidSet) applied = server_gtids(server, "@@global.gtid_slave_pos", error);
    if (!applied || !server->logs_replicated)
        return g_steal_pointer(&applied);
    g_autoptr(GtidSet) logged = server_gtids(server, "@@global.gtid_binlog_pos", error);
    return logged ? gtid_set_beyond(applied, logged) : NULL;
}

/* MariaDB keeps only the last GTID of each domain, so each is compared with the one that the position has noted. */
bool server_unlogged_is_gap(const struct server *server, const struct gtid_set *unlogged, const struct position *read)
{
    if (!server->mariadb)
        return !gtid_set_covers(read->gtids, unlogged);
    bool same = g_str_equal(read->server, server->id);
    g_autofree char *text = gtid_set_text(unlogged);
    g_auto(GStrv) ids = g_strsplit(text, ",", -1), noted = g_strsplit(read->unlogged ? read->unlogged : "", ",", -1);
    for (char **id = ids; *id; id++) {
        struct gtid first = {.number = 1};
        gtid_set_domain(&first, (uint32_t)strtoul(*id, NULL, 10));
        /* With no note to go by, a domain that this server's log never had is taken for an old one. */
        if (read->unlogged ? g_strv_contains((const char *const *)noted, *id)
                           : same && !gtid_set_has(read->gtids, &first))
            continue;
        /* The server's next write of its own gets a higher number, so having read that one proves nothing. */
        if (read->unlogged && same && !server->logs_replicated)
            return true;
        g_autoptr(GtidSet) one = gtid_set_parse(*id);
        if (!gtid_set_covers(read->gtids, one))
            return true;
    }
    return false;
}

/* What a former replica applied without logging it also lies before any place in its log that we can start from. */
static struct gtid_set *mariadb_logged(struct server *server, const char *expression, GError **error)
{
    g_autoptr(Result) row = connection_query_row(
        server->connection, error, "SELECT %s, @@global.gtid_slave_pos, @@global.gtid_binlog_pos", expression);
    g_autoptr(GtidSet) set = row ? gtids_parse(result_text(row, 0), error) : NULL;
    g_autoptr(GtidSet) applied = set ? gtids_parse(result_text(row, 1), error) : NULL;
    g_autoptr(GtidSet) logged = applied ? gtids_parse(result_text(row, 2), error) : NULL;
    if (!logged)
        return NULL;
    g_autoptr(GtidSet) unlogged = gtid_set_beyond(applied, logged);
    gtid_set_merge(set, unlogged);
    gtid_set_restrict(set, &server->scope);
    return g_steal_pointer(&set);
}

struct position *server_head(struct server *server, GError **error)
{
    /* The GTIDs first, so that they are not ahead of the offset. */
    g_autoptr(Position) head = position_new(server->id, NULL, 0);
    if (server->mariadb && !(head->gtids = mariadb_logged(server, "@@global.gtid_binlog_pos", error)))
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

static struct position *present_find(struct server *server, GError **error)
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
    visible->gtids = mariadb_logged(server, lookup, error);
    return visible->gtids ? g_steal_pointer(&visible) : NULL;
}

struct position *server_present(struct server *server, GError **error)
{
    g_autoptr(GtidSet) unlogged = NULL;
    if (server->mariadb && !(unlogged = server_unlogged(server, error)))
        return NULL;
    struct position *present = present_find(server, error);
    if (present && unlogged)
        position_set_unlogged(present, unlogged);
    return present;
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
