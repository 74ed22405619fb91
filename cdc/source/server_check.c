#include "cdc/source/server_check.h"

#include "cdc/source/grants.h"

#define fault_add(faults, server, format, ...)                                                                         \
    g_ptr_array_add((faults)->texts,                                                                                   \
                    g_strdup_printf("MySQL at %s " format, (server)->connection->address->label, __VA_ARGS__))

static void binlog_filters_check(struct server *server, const struct result *status, const GPtrArray *tables,
                                 struct server_faults *faults)
{
    g_auto(GStrv) only = g_strsplit(result_text(status, 2), ",", -1),
                  ignored = g_strsplit(result_text(status, 3), ",", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < tables->len; i++) {
        char *db = ((struct table *)tables->pdata[i])->db;
        bool logged = only[0] ? g_strv_contains((const char *const *)only, db)
                              : !g_strv_contains((const char *const *)ignored, db);
        if (logged || !g_hash_table_add(seen, db))
            continue;
        faults->skips = true;
        if (only[0])
            fault_add(faults, server, "does not log database %s; add binlog-do-db=%s to my.cnf and restart it", db, db);
        else
            fault_add(faults, server, "does not log database %s; remove binlog-ignore-db=%s from my.cnf and restart it",
                      db, db);
    }
}

static void replication_check(struct server *server, const struct replication *replication, const GPtrArray *tables,
                              struct server_faults *faults)
{
    faults->skips |= replication->origin_filter != NULL;
    if (replication->receives && !server->logs_replicated) {
        g_autofree char *fix = server_setting_advice(server, "log_slave_updates=ON");
        fault_add(faults, server, "is a %s that does not log what it applies; %s",
                  server->cluster ? "cluster member" : "replica", fix);
        if (replication->unknown && !server->read_only) /* with the grant, its channel may prove unrelated */
            g_ptr_array_add(faults->texts, g_strdup(replication->problem));
        /* With MySQL's GTIDs, the next connection finds out exactly. */
        faults->skips |= !server->gtids || server->mariadb;
    }
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        const char *filter = replication_filter_of(replication, table->db, table->name, server->fold_case);
        if (filter) {
            fault_add(faults, server,
                      "is a replica whose %s filter leaves out %s.%s; change that, or read from its source", filter,
                      table->db, table->name);
            faults->skips = true;
            return;
        }
    }
}

static void format_check(struct server *server, struct server_faults *faults)
{
    g_autofree char *turn_on =
        server->rds ? g_strdup("turn on automated backups, and set binlog_format=ROW in its parameter group")
                    : server_setting_advice(server, "log_bin=binlog, binlog_format=ROW and server_id=1");
    faults->skips |= !server->log_bin;
    if (!server->log_bin)
        fault_add(faults, server, "has its binlog off; %s", turn_on);
    else if (!g_str_equal(server->binlog_format, "ROW"))
        fault_add(faults, server, "logs in %s format; %s", server->binlog_format,
                  server->rds ? "set binlog_format=ROW in its parameter group"
                              : "run SET GLOBAL binlog_format=ROW; and put binlog_format=ROW in my.cnf");
}

bool server_check(struct server *server, const struct replication *replication, const GPtrArray *tables,
                  struct server_faults *faults, GError **error)
{
    *faults = (struct server_faults){.texts = g_ptr_array_new_with_free_func(g_free)};
    format_check(server, faults);
    g_autoptr(GPtrArray) grants = server_grants(server, error);
    if (!grants)
        return false;
    g_autoptr(GError) denied = NULL;
    g_autoptr(Result) status = server_log_status(server, &denied);
    if (!status && !error_is(denied, ERROR_REFUSED)) {
        g_propagate_error(error, g_steal_pointer(&denied));
        return false;
    }
    if (!status || !grants_allow(grants, "REPLICATION SLAVE", NULL)) {
        g_autofree char *fix = server_grant_sql(server, "REPLICATION SLAVE, REPLICATION CLIENT", "*.*");
        fault_add(faults, server, "does not let this user read its binlog; run: %s", fix);
    }
    if (status && result_next(status))
        binlog_filters_check(server, status, tables, faults);
    replication_check(server, replication, tables, faults);
    return true;
}

void server_faults_clear(struct server_faults *faults)
{
    g_clear_pointer(&faults->texts, g_ptr_array_unref);
}
