#include "cdc/source/vet.h"

#define problem_add(problems, server, format, ...)                                                                     \
    g_ptr_array_add(problems, g_strdup_printf("MySQL at %s " format, (server)->connection->address->label, __VA_ARGS__))

GPtrArray *server_grants(struct server *server, GError **error)
{
    g_autoptr(Result) rows = connection_query(server->connection, error, "SHOW GRANTS");
    GPtrArray *grants = rows ? g_ptr_array_new_with_free_func(g_free) : NULL;
    while (rows && result_next(rows))
        g_ptr_array_add(grants, g_strdup(result_text(rows, 0)));
    return grants;
}

bool grants_allow(const GPtrArray *grants, const char *privilege, const char *db)
{
    g_autofree char *on_db = g_strdup_printf(" ON `%s`.* ", db ? db : "");
    bool granted = false;
    for (guint i = 0; i < grants->len; i++) {
        g_autoptr(GString) line = g_string_new(grants->pdata[i]);
        g_string_replace(line, "\\_", "_", 0);
        char *on = strstr(line->str, " ON ");
        if (!on || !(g_str_has_prefix(on, " ON *.* ") || g_str_has_prefix(on, on_db)))
            continue;
        *on = '\0';
        if (!strstr(line->str, privilege) && !strstr(line->str, "ALL PRIVILEGES"))
            continue;
        if (g_str_has_prefix(line->str, "REVOKE"))
            return false;
        granted = true;
    }
    return granted;
}

char *server_grant_sql(struct server *server, const char *privileges)
{
    g_autoptr(Result) row = connection_query_row(server->connection, NULL, "SELECT CURRENT_USER()");
    const char *account = row ? result_text(row, 0) : "", *at = strrchr(account, '@');
    return g_strdup_printf("GRANT %s ON *.* TO '%.*s'@'%s';", privileges, at ? (int)(at - account) : 0, account,
                           at ? at + 1 : "%");
}

static void filters_vet(struct server *server, const struct result *status, const GPtrArray *dbs, GPtrArray *problems)
{
    g_auto(GStrv) only = g_strsplit(result_text(status, 2), ",", -1),
                  ignored = g_strsplit(result_text(status, 3), ",", -1);
    for (guint i = 0; i < dbs->len; i++) {
        const char *db = dbs->pdata[i];
        if (only[0] && !g_strv_contains((const char *const *)only, db))
            problem_add(problems, server, "does not log database %s; add binlog-do-db=%s to my.cnf and restart it", db,
                        db);
        else if (!only[0] && g_strv_contains((const char *const *)ignored, db))
            problem_add(problems, server,
                        "does not log database %s; remove binlog-ignore-db=%s from my.cnf and restart it", db, db);
    }
}

bool server_vet(struct server *server, const GPtrArray *dbs, GPtrArray *problems, GError **error)
{
    if (!server->log_bin)
        problem_add(problems, server, "has its binlog off; put %s under [mysqld] in my.cnf and restart it",
                    "log_bin=binlog, binlog_format=ROW and server_id=1");
    else if (!g_str_equal(server->binlog_format, "ROW"))
        problem_add(problems, server,
                    "logs in %s format; run SET GLOBAL binlog_format=ROW; and put binlog_format=ROW in my.cnf",
                    server->binlog_format);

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
        g_autofree char *fix = server_grant_sql(server, "REPLICATION SLAVE, REPLICATION CLIENT");
        problem_add(problems, server, "does not let this user read its binlog; run: %s", fix);
    }
    if (status && result_next(status))
        filters_vet(server, status, dbs, problems);

    if (!server->logs_replicated && server_follows(server))
        problem_add(problems, server, "is a replica that does not log what it applies; put %s in my.cnf and restart it",
                    "log_slave_updates=ON");
    return true;
}
