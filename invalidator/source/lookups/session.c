#include "invalidator/source/lookups/session.h"

/* On MariaDB a query must not queue behind an ALTER, which may itself be waiting for one of our snapshots. */
bool session_prepare_reading(const struct server *server, struct connection *connection, const char *zone,
                             bool *zone_is_set, GError **error)
{
    g_autofree char *quoted = zone ? connection_quote(connection, zone) : NULL;
    g_autoptr(Result) zoned = zone ? connection_query(connection, NULL, "SET time_zone = %s", quoted) : NULL;
    *zone_is_set = !zone || zoned;
    g_autoptr(Result) limited =
        connection_query(connection, error,
                         server->mariadb ? "SET lock_wait_timeout = 0, max_statement_time = %d"
                                         : "SET lock_wait_timeout = 1, max_execution_time = %d000",
                         QUERY_LIMIT_S);
    g_autoptr(Result) read_only =
        limited
            ? connection_query(connection, error, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            : NULL;
    return read_only;
}
