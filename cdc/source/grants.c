#include "cdc/source/grants.h"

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

char *server_grant_sql(struct server *server, const char *privileges, const char *on)
{
    g_autoptr(Result) row = connection_query_row(server->connection, NULL, "SELECT CURRENT_USER()");
    const char *account = row ? result_text(row, 0) : "", *at = strrchr(account, '@');
    return g_strdup_printf("GRANT %s ON %s TO '%.*s'@'%s';", privileges, on, at ? (int)(at - account) : 0, account,
                           at ? at + 1 : "%");
}
