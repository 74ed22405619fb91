#include "cdc/source/connection.h"

#include "base/clock.h"
#include "base/socket.h"
#include "cdc/source/client.h"

#include <openssl/x509.h>
#include <poll.h>
#include <unistd.h>

enum { CONNECT_TIMEOUT_S = 3, PROBE_AFTER_IDLE_MS = 2500, PROBE_WAIT_MS = 1000 };
/* While the server waits to write to a frozen client, it cannot purge the binlog file that it is sending. */
enum { SERVER_WRITE_TIMEOUT_S = 3000 };

enum {
    DB_DENIED = 1044,
    LOGIN_DENIED = 1045,
    HOST_DENIED = 1130,
    TABLE_DENIED = 1142,
    PRIVILEGE_DENIED = 1227,
    LOG_UNREADABLE = 1236,
    AUTH_UNSUPPORTED = 1251,
    NO_BINLOG = 1381,
    SOCKET_LOGIN_DENIED = 1698,
    MUST_CHANGE_PASSWORD = 1820,
    PASSWORD_EXPIRED = 1862,
    CANNOT_CONNECT = 2002,
    TLS_FAILED = 2026,
    AUTH_PLUGIN_MISSING = 2059,
    ACCOUNT_LOCKED = 3118,
    TLS_REQUIRED = 3159,
};

void connections_prepare(void)
{
    mysql_library_init(0, NULL, NULL);
}

static const char *refusal_fix(unsigned code, const char *text)
{
    switch (code) {
    case LOGIN_DENIED:
    case SOCKET_LOGIN_DENIED:
    case HOST_DENIED:
        return "check mysql.user and the password, or run: CREATE USER 'unstale'@'%' IDENTIFIED BY '...'";
    case DB_DENIED:
    case TABLE_DENIED:
    case PRIVILEGE_DENIED:
        return "run: GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO this user";
    case MUST_CHANGE_PASSWORD:
    case PASSWORD_EXPIRED:
    case ACCOUNT_LOCKED:
        return "run: ALTER USER ... IDENTIFIED BY '...' PASSWORD EXPIRE NEVER ACCOUNT UNLOCK";
    case AUTH_UNSUPPORTED:
    case AUTH_PLUGIN_MISSING:
        return "install the client library's plugin, or give the user another authentication method";
    case NO_BINLOG:
        return "put log_bin=binlog in my.cnf and restart it";
    case TLS_REQUIRED:
        return "set mysql.tls to verify";
    case TLS_FAILED: /* a cut connection has this code too */
        if (strcasestr(text, "certificate") || strcasestr(text, "verif") || strcasestr(text, "support"))
            return "set mysql.tls_ca to the server's CA; if its certificate has another host name, as the one that "
                   "MySQL "
                   "generates does, also set mysql.tls to verify_ca";
        return NULL;
    default:
        return NULL;
    }
}

/* Error 1236 has many causes, and only its text tells them apart. */
static enum error_code log_error_classify(const char *text)
{
    static const char *const gaps[] = {"requested to start from GTID", "missing the GTID", "Could not find GTID state",
                                       "has purged"};
    for (size_t i = 0; i < G_N_ELEMENTS(gaps); i++)
        if (strstr(text, gaps[i]))
            return ERROR_GAP;
    /* Being dropped for another client with our server id says nothing about the log. */
    return strstr(text, "same server") ? ERROR_DOWN : ERROR_DAMAGED;
}

bool connection_fail(struct connection *connection, GError **error)
{
    unsigned code = mysql_errno(connection->mysql);
    const char *text = mysql_error(connection->mysql), *fix = refusal_fix(code, text);
    if (fix)
        return fail(error, ERROR_REFUSED, "MySQL at %s: %s; %s", connection->address->label, text, fix);
    if (code == CANNOT_CONNECT) /* the libraries give an errno that is of no help */
        return fail(error, ERROR_DOWN, "MySQL at %s does not take connections", connection->address->label);
    return fail(error, code == LOG_UNREADABLE ? log_error_classify(text) : ERROR_DOWN, "MySQL at %s: %s (error %u)",
                connection->address->label, text, code);
}

static void options_set(MYSQL *mysql, const struct tls_settings *tls, enum tls_mode mode, unsigned timeout_s)
{
    unsigned connect_timeout_s = CONNECT_TIMEOUT_S, no = 0;
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_timeout_s);
    mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &timeout_s);
    mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &timeout_s);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no); /* a server must not be able to ask for our files */
    if ((mode == TLS_VERIFY || mode == TLS_VERIFY_CA) && tls->ca)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, tls->ca);
    else if (mode == TLS_VERIFY)
        mysql_options(mysql, MYSQL_OPT_SSL_CAPATH, X509_get_default_cert_dir());
    if (mode != TLS_OFF && tls->cert) {
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, tls->cert);
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, tls->key);
    }
    client_configure(mysql, mode);
}

/* These speak MySQL's protocol but serve no binlog. ProxySQL answers exactly this query itself. */
static bool product_check(struct connection *c, GError **error)
{
    static const struct {
        const char *name, *advice;
    } refused[] = {{"TiDB", "unstale needs MySQL or MariaDB"},
                   {"Vitess", "point one unstale at the MySQL primary of each shard"},
                   {"ProxySQL", "list the MySQL servers behind it in mysql.hosts"}};
    g_autoptr(Result) comment = connection_query(c, NULL, "select @@version_comment limit 1");
    g_autofree char *both = g_strconcat(mysql_get_server_info(c->mysql), " ",
                                        comment && result_next(comment) ? result_text(comment, 0) : "", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        if (strstr(both, refused[i].name))
            return fail(error, ERROR_REFUSED, "the server at %s is %s, which serves no binlog; %s", c->address->label,
                        refused[i].name, refused[i].advice);
    return true;
}

/* Global limits that suit an application would break our schema queries. Each family skips the other's comment. */
static bool session_prepare(struct connection *c, GError **error)
{
    g_autoptr(Result) set = connection_query(
        c, error,
        "SET NAMES utf8mb4, sql_mode = '', autocommit = 1, wait_timeout = 2000000, net_write_timeout = %d, "
        "sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1"
        "/*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */",
        SERVER_WRITE_TIMEOUT_S);
    return set;
}

static bool connection_start(struct connection *c, const struct mysql_settings *settings, unsigned timeout_s,
                             GError **error)
{
    const struct address *address = c->address;
    enum tls_mode mode = settings->tls.mode;
    if (mode == TLS_AUTO)
        mode = address_is_local(address) && !settings->tls.ca && !settings->tls.cert ? TLS_OFF : TLS_VERIFY;
    unsigned protocol = address->port ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
    mysql_options(c->mysql, MYSQL_OPT_PROTOCOL, &protocol);
    options_set(c->mysql, &settings->tls, mode, timeout_s);
    g_autofree char *password = login_password(&settings->login);
    if (!mysql_real_connect(c->mysql, address->port ? address->host : "localhost", settings->login.user, password, NULL,
                            (unsigned)address->port, address->port ? NULL : address->host, 0))
        return connection_fail(c, error);
    c->fd = (int)c->mysql->net.fd;
    cancel_watch(c->cancel, c->fd);
    c->used_ms = clock_ms();
    if (address->port)
        socket_tune(c->fd);
    /* MariaDB's library goes on in clear text when it is not verifying and the server has no TLS. */
    if (mode != TLS_OFF && !mysql_get_ssl_cipher(c->mysql))
        return fail(error, ERROR_REFUSED, "MySQL at %s has no TLS; turn it on there, or set mysql.tls to off",
                    address->label);
    return product_check(c, error) && session_prepare(c, error);
}

struct connection *connection_open(const struct mysql_settings *settings, const struct address *address,
                                   unsigned timeout_s, struct cancel *cancel, GError **error)
{
    struct connection *connection = g_new(struct connection, 1);
    *connection =
        (struct connection){mysql_init(NULL), address, cancel, .fd = -1, .checks_idle = timeout_s >= QUERY_TIMEOUT_S};
    if (!connection_start(connection, settings, timeout_s, error))
        g_clear_pointer(&connection, connection_close);
    return connection;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    cancel_forget(connection->cancel, connection->fd);
    mysql_close(connection->mysql);
    g_free(connection);
}

char *connection_quote(struct connection *connection, const char *text)
{
    g_autofree char *escaped = g_malloc(2 * strlen(text) + 1);
    mysql_real_escape_string(connection->mysql, escaped, text, strlen(text));
    return g_strconcat("'", escaped, "'", NULL);
}

bool connection_probe(struct connection *connection, int64_t idle_ms, GError **error)
{
    if (clock_ms() - connection->used_ms < idle_ms)
        return true;
    if (mysql_send_query(connection->mysql, "DO 1", strlen("DO 1")))
        return connection_fail(connection, error);
    int ready =
        (int)TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, PROBE_WAIT_MS));
    if (ready <= 0)
        return fail(error, ERROR_DOWN, "MySQL at %s does not answer on a connection that was idle",
                    connection->address->label);
    connection->used_ms = clock_ms();
    return !mysql_read_query_result(connection->mysql) || connection_fail(connection, error);
}

struct result *connection_query(struct connection *connection, GError **error, const char *format, ...)
{
    if (connection->checks_idle && !connection_probe(connection, PROBE_AFTER_IDLE_MS, error))
        return NULL;
    va_list args;
    va_start(args, format);
    g_autofree char *sql = g_strdup_vprintf(format, args);
    va_end(args);
    MYSQL_RES *set = NULL;
    if (mysql_query(connection->mysql, sql) ||
        (mysql_field_count(connection->mysql) && !(set = mysql_store_result(connection->mysql)))) {
        connection_fail(connection, error);
        return NULL;
    }
    connection->used_ms = clock_ms();
    return g_memdup2(&(struct result){set, NULL}, sizeof(struct result));
}

struct result *result_first(struct result *result, GError **error)
{
    if (!result || result_next(result))
        return result;
    result_free(result);
    fail(error, ERROR_DOWN, "MySQL gave an empty answer; is its binlog still on?");
    return NULL;
}

bool result_next(struct result *result)
{
    result->row = result->set ? mysql_fetch_row(result->set) : NULL;
    return result->row;
}

const char *result_text(const struct result *result, unsigned column)
{
    return column < mysql_num_fields(result->set) && result->row[column] ? result->row[column] : "";
}

struct bytes result_bytes(const struct result *result, unsigned column)
{
    return bytes_of(result_text(result, column), mysql_fetch_lengths(result->set)[column]);
}

int64_t result_number(const struct result *result, unsigned column)
{
    return g_ascii_strtoll(result_text(result, column), NULL, 10);
}

const char *result_named(const struct result *result, const char *name)
{
    for (unsigned i = 0; i < mysql_num_fields(result->set); i++)
        if (g_str_equal(mysql_fetch_field_direct(result->set, i)->name, name))
            return result->row[i];
    return NULL;
}

void result_free(struct result *result)
{
    if (result->set)
        mysql_free_result(result->set);
    g_free(result);
}

GHashTable *variables_collect(struct result *result)
{
    GHashTable *variables = g_hash_table_new(g_str_hash, g_str_equal);
    while (result_next(result))
        g_hash_table_insert(variables, (char *)result_text(result, 0), (char *)result_text(result, 1));
    return variables;
}

const char *variable(GHashTable *variables, const char *name)
{
    const char *value = g_hash_table_lookup(variables, name);
    return value ? value : "";
}

bool variable_is_on(GHashTable *variables, const char *name)
{
    return g_str_equal(variable(variables, name), "ON");
}
