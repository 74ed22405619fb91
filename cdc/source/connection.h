#pragma once

/* A blocking connection to a MySQL or MariaDB server, for one thread. */

#include "base/cancel.h"
#include "config/settings.h"

#include <mysql.h>

struct connection {
    MYSQL *mysql;
    const struct address *address;
    struct cancel *cancel;
    int fd;
    int64_t used_ms;  /* when the server last answered */
    bool checks_idle; /* its timeout is long, so after a pause a quick probe goes before the query */
};

enum { QUERY_TIMEOUT_S = 30, PROBE_TIMEOUT_S = 5 };

/* Once, before any thread starts. */
void connections_prepare(void);
/* Errors are ERROR_DOWN, or ERROR_REFUSED with the fix. `address` and `cancel` must outlast the connection. */
struct connection *connection_open(const struct mysql_settings *settings, const struct address *address,
                                   unsigned timeout_s, struct cancel *cancel, GError **error);
void connection_close(struct connection *connection);
/* If the connection has been idle for this long, asks the server for a sign of life, and waits a second for it. */
bool connection_probe(struct connection *connection, int64_t idle_ms, GError **error);
/* Sets *error from the library's last one, and returns false. */
bool connection_fail(struct connection *connection, GError **error);
/* As an SQL string, with its quotes. */
char *connection_quote(struct connection *connection, const char *text);

struct result {
    MYSQL_RES *set;
    MYSQL_ROW row;
};

/* What goes into the format must be ours, or come from connection_quote. */
struct result *connection_query(struct connection *connection, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
/* The same, for a query with one row, which is then the current one. */
#define connection_query_row(connection, error, ...)                                                                   \
    result_first(connection_query(connection, error, __VA_ARGS__), error)
struct result *result_first(struct result *result, GError **error);
bool result_next(struct result *result);
/* By number, "" for NULL. By name, NULL for NULL and for no such column. */
const char *result_text(const struct result *result, unsigned column);
struct bytes result_bytes(const struct result *result, unsigned column);
int64_t result_number(const struct result *result, unsigned column);
const char *result_named(const struct result *result, const char *name);
void result_free(struct result *result);
typedef struct result Result;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, result_free)

/* The rows of SHOW VARIABLES or SHOW STATUS, by name. It points into the result. */
GHashTable *variables_collect(struct result *result);
/* "" if the server has none of that name. */
const char *variable(GHashTable *variables, const char *name);
bool variable_is_on(GHashTable *variables, const char *name);
