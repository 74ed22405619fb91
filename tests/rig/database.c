#include "tests/rig/database.h"

#include <string.h>

static MYSQL *try_connect(const struct server *server)
{
    MYSQL *session = mysql_init(NULL);
    /* Not by the handshake, in which Oracle's client names a collation that MariaDB and 5.7 lack. */
    mysql_options(session, MYSQL_INIT_COMMAND, "SET NAMES utf8mb4");
    mysql_options(session, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options(session, MYSQL_OPT_READ_TIMEOUT, &(unsigned){2 * DEADLINE_SECONDS});
    if (mysql_real_connect(session, "localhost", "root", "", NULL, 0, server->socket, CLIENT_MULTI_STATEMENTS))
        return session;
    mysql_close(session);
    return NULL;
}

MYSQL *session_open(struct server *server)
{
    MYSQL *session = try_connect(server);
    if (!session)
        rig_fail("cannot connect to %s", server->process->name);
    return session;
}

bool database_answers(struct server *server)
{
    if (!server->session)
        server->session = try_connect(server);
    return server->session != NULL;
}

static MYSQL *own_session(struct server *server)
{
    if (!server->session)
        server->session = session_open(server);
    return server->session;
}

/* The named column, or the first, of the first row. */
static const char *first_value(MYSQL_RES *result, const char *column)
{
    MYSQL_ROW row = mysql_fetch_row(result);
    for (unsigned i = 0; row && i < mysql_num_fields(result); i++)
        if (!column || strcmp(mysql_fetch_field_direct(result, i)->name, column) == 0)
            return text("%s", row[i] ? row[i] : "NULL");
    return column ? NULL : "";
}

static const char *execute(MYSQL *session, const char *query, const char *column)
{
    const char *value = "";
    int status = mysql_query(session, query);
    for (; status == 0; status = mysql_next_result(session)) {
        MYSQL_RES *result = mysql_store_result(session);
        if (result) {
            value = first_value(result, column);
            mysql_free_result(result);
        } else if (mysql_errno(session)) {
            break;
        }
    }
    if (status >= 0)
        rig_fail("error %u, %s, in: %.600s", mysql_errno(session), mysql_error(session), query);
    return value;
}

const char *session_sql(MYSQL *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *query = text_v(format, arguments);
    va_end(arguments);
    return execute(session, query, NULL);
}

const char *database_sql(struct server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *query = text_v(format, arguments);
    va_end(arguments);
    return execute(own_session(server), query, NULL);
}

const char *database_field(struct server *server, const char *query, const char *column)
{
    return execute(own_session(server), query, column);
}

void database_prepare(struct server *server)
{
    const char *name = NULL;
    database_sql(server, "SET foreign_key_checks = 0");
    while (*(name = database_sql(server, "SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN "
                                         "('mysql', 'sys', 'information_schema', 'performance_schema')")))
        database_sql(server, "DROP DATABASE `%s`", name);
    database_reset_binlog(server);
    database_create_shop(server);
}

void database_create_shop(struct server *server)
{
    database_sql(server, "SET foreign_key_checks = 1; CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop;"
                         "DROP USER IF EXISTS " MYSQL_ACCOUNT ";"
                         "CREATE USER " MYSQL_ACCOUNT " IDENTIFIED BY '" MYSQL_ACCOUNT_PASSWORD "';"
                         "GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES, SELECT, SHOW VIEW, TRIGGER "
                         "ON *.* TO " MYSQL_ACCOUNT);
    if (server_is_mariadb(server))
        database_sql(server, "GRANT SLAVE MONITOR ON *.* TO " MYSQL_ACCOUNT);
}

/* MySQL 8.4 dropped the words MASTER and SLAVE, which 5.7 and MariaDB need. */
static bool says_master(const struct server *server)
{
    return server_is_mariadb(server) || server_is(server, "mysql-5.7") || server_is(server, "mysql-8.0");
}

static const char *binlog_status(struct server *server, const char *column)
{
    return database_field(server, says_master(server) ? "SHOW MASTER STATUS" : "SHOW BINARY LOG STATUS", column);
}

const char *database_position(struct server *server)
{
    return text("%s:%s", binlog_status(server, "File"), binlog_status(server, "Position"));
}

const char *database_gtids(struct server *server)
{
    return database_sql(server, "SELECT @@global.%s", server_is_mariadb(server) ? "gtid_binlog_pos" : "gtid_executed");
}

/* A server keeps a file for a moment after a reader or its own crash recovery last needed it. */
static bool purge_to(struct server *server, const char *file)
{
    database_sql(server, "PURGE BINARY LOGS TO '%s'", file);
    return strcmp(database_sql(server, "SHOW BINARY LOGS"), file) == 0;
}

void database_purge(struct server *server)
{
    database_sql(server, "FLUSH BINARY LOGS");
    const char *file = binlog_status(server, "File");
    eventually(purge_to(server, file), "the binlogs before %s are still in use", file);
}

void database_reset_binlog(struct server *server)
{
    database_sql(server, "RESET %s", says_master(server) ? "MASTER" : "BINARY LOGS AND GTIDS");
}

void database_follow(struct server *replica, struct server *source, int delay_seconds)
{
    if (says_master(replica))
        database_sql(replica,
                     "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', "
                     "MASTER_CONNECT_RETRY = 1, MASTER_DELAY = %d, %s; START SLAVE",
                     source->port, delay_seconds,
                     server_is_mariadb(replica) ? "MASTER_USE_GTID = current_pos" : "MASTER_AUTO_POSITION = 1");
    else
        database_sql(replica,
                     "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', "
                     "SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 1000, SOURCE_DELAY = %d, "
                     "SOURCE_AUTO_POSITION = 1; START REPLICA",
                     source->port, delay_seconds);
}

void database_unfollow(struct server *replica)
{
    const char *word = says_master(replica) ? "SLAVE" : "REPLICA";
    database_sql(replica, "STOP %s; RESET %s ALL", word, word);
}

void database_catch_up(struct server *replica, struct server *source)
{
    const char *function = server_is_mariadb(replica) ? "MASTER_GTID_WAIT" : "WAIT_FOR_EXECUTED_GTID_SET";
    if (strcmp(database_sql(replica, "SELECT %s('%s', %d)", function, database_gtids(source), DEADLINE_SECONDS), "0") !=
        0)
        rig_fail("%s did not catch up with %s", replica->address, source->address);
}
