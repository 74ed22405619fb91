#include "cdc/source/connection.h"

#include "cdc/source/client.h"

#include <openssl/x509.h>

enum {
    CONNECT_TIMEOUT_S = 3,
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
            return "set mysql.tls_ca to the CA of a certificate for this host name, or mysql.tls to unverified or off";
        return NULL;
    default:
        return NULL;
    }
}

bool connection_fail(struct connection *connection, GError **error)
{
    unsigned code = mysql_errno(connection->mysql);
    const char *text = mysql_error(connection->mysql), *fix = refusal_fix(code, text);
    if (fix)
        return fail(error, ERROR_REFUSED, "MySQL at %s: %s; %s", connection->address->label, text, fix);
    if (code == CANNOT_CONNECT) /* the libraries give an errno that is of no help */
        return fail(error, ERROR_DOWN, "MySQL at %s does not take connections", connection->address->label);
    /* Being dropped for another client with our server id says nothing about the log. */
    bool damaged = code == LOG_UNREADABLE && !strstr(text, "same server");
    return fail(error, damaged ? ERROR_DAMAGED : ERROR_DOWN, "MySQL at %s: %s (error %u)", connection->address->label,
                text, code);
}

static void options_set(MYSQL *mysql, const struct tls_settings *tls, enum tls_mode mode, unsigned timeout_s)
{
    unsigned connect_timeout_s = CONNECT_TIMEOUT_S, no = 0;
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_timeout_s);
    mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &timeout_s);
    mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &timeout_s);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &no); /* a server must not be able to ask for our files */
    if (mode == TLS_VERIFY && tls->ca)
        mysql_options(mysql, MYSQL_OPT_SSL_CA, tls->ca);
    else if (mode == TLS_VERIFY)
        mysql_options(mysql, MYSQL_OPT_SSL_CAPATH, X509_get_default_cert_dir());
    if (mode != TLS_OFF && tls->cert) {
        mysql_options(mysql, MYSQL_OPT_SSL_CERT, tls->cert);
        mysql_options(mysql, MYSQL_OPT_SSL_KEY, tls->key);
    }
    client_configure(mysql, mode);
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
    const char *password = settings->login.password ? settings->login.password : "";
    if (!mysql_real_connect(c->mysql, address->port ? address->host : "localhost", settings->login.user, password, NULL,
                            (unsigned)address->port, address->port ? NULL : address->host, 0))
        return connection_fail(c, error);
    c->fd = (int)c->mysql->net.fd;
    cancel_watch(c->cancel, c->fd);
    /* MariaDB's library goes on in clear text when it is not verifying and the server has no TLS. */
    if (mode != TLS_OFF && !mysql_get_ssl_cipher(c->mysql))
        return fail(error, ERROR_REFUSED, "MySQL at %s has no TLS; turn it on there, or set mysql.tls to off",
                    address->label);
    g_autoptr(Result) set =
        connection_query(c, error,
                         "SET NAMES utf8mb4, sql_mode = '', autocommit = 1, wait_timeout = 2000000, "
                         "net_write_timeout = 2000000, sql_select_limit = 18446744073709551615");
    return set;
}

struct connection *connection_open(const struct mysql_settings *settings, const struct address *address,
                                   unsigned timeout_s, struct cancel *cancel, GError **error)
{
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){mysql_init(NULL), address, cancel, -1};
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

struct result *connection_query(struct connection *connection, GError **error, const char *format, ...)
{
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
