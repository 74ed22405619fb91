/* Logging in to MySQL and Redis, and telling a server that cannot serve from one that is merely down. */
#include "tests/scenarios/shop.h"

static void connect_with(struct stack *s, const char *settings)
{
    s->mysql_settings = text("host: 127.0.0.1, port: %d, %s", s->mysql->port, settings);
    write_settings(s, USERS_RULE);
}

/* `run` gives up and `check` objects, both with a text that matches. */
static void expect_refused(struct stack *s, const char *fix)
{
    struct result run = expect_exit(unstale(s, "run"), 1);
    expect_match(run.err, fix);
    expect_no_match(run.err, "\\bready\\b");
    expect_check_fails(s, fix);
}

static void restart_with(struct stack *s, const char *options)
{
    s->mysql->options = options;
    server_restart(s->mysql);
    sql(s, "USE shop");
}

static const char *tls_options(const char *name)
{
    return text("--ssl-ca=%s/ca.pem --ssl-cert=%s/%s.pem --ssl-key=%s/%s.key", certs(), certs(), name, certs(), name);
}

static void test_caching_sha2_with_a_cold_cache(struct stack *s)
{
    shop_create(s);
    sql(s,
        "ALTER USER unstale IDENTIFIED WITH caching_sha2_password BY '" MYSQL_ACCOUNT_PASSWORD "'; FLUSH PRIVILEGES");
    connect_with(s, MYSQL_LOGIN ", tls: off");
    start_again(s);
    expect_streaming(s);
}

static void test_socket_and_password_file(struct stack *s)
{
    shop_create(s);
    file_write(text("%s/password", s->dir), MYSQL_ACCOUNT_PASSWORD "\n");
    s->mysql_settings = text("socket: %s, user: unstale, password_file: password", s->mysql->socket);
    start(s, USERS_RULE);
    expect_streaming(s);
}

static void test_least_grants_are_enough(struct stack *s)
{
    shop_create(s);
    sql(s, "REVOKE SELECT, SHOW VIEW, TRIGGER ON *.* FROM unstale");
    start(s, USERS_RULE ORDERS_RULE);
    expect_streaming(s);
    expect_sweep(s, "TRUNCATE users");
}

static void test_missing_grants_are_spelled_out(struct stack *s)
{
    shop_create(s);
    write_settings(s, USERS_RULE);
    sql(s, "REVOKE REPLICATION SLAVE ON *.* FROM unstale");
    expect_refused(s, "GRANT .*REPLICATION SLAVE.* TO ");
    sql(s, "GRANT REPLICATION SLAVE ON *.* TO unstale; REVOKE REPLICATION CLIENT ON *.* FROM unstale");
    expect_refused(s, "GRANT .*(REPLICATION CLIENT|BINLOG MONITOR).* TO ");

    /* Without a table privilege the server shows no columns and no error, as if the table were missing. */
    sql(s, "REVOKE ALL, GRANT OPTION FROM unstale; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO unstale");
    struct result blind = unstale(s, "run");
    assert_in_range(blind.status, 1, 2);
    expect_match(blind.err, "GRANT .*REFERENCES");
}

static void test_wrong_password_is_reported_and_never_shown(struct stack *s)
{
    shop_create(s);
    connect_with(s, "user: unstale, password: not-the-password");
    expect_no_match(expect_check_fails(s, "denied"), "not-the-password");
}

static void test_other_formats_are_refused(struct stack *s)
{
    shop_create(s);
    write_settings(s, USERS_RULE);
    for (const char *const *format = LIST("MIXED", "STATEMENT"); *format; format++) {
        sql(s, "SET GLOBAL binlog_format = %s", *format);
        expect_refused(s, "binlog.format ?= ?'?ROW");
    }
    sql(s, "SET GLOBAL binlog_format = ROW");
}

static void test_binlog_off_or_filtered_is_refused(struct stack *s)
{
    shop_create(s);
    write_settings(s, USERS_RULE);
    restart_with(s, "--skip-log-bin");
    expect_refused(s, "log.bin");
    restart_with(s, "--binlog-ignore-db=shop");
    expect_refused(s, "binlog.ignore.db");
    restart_with(s, "--binlog-do-db=other");
    expect_refused(s, "binlog.do.db");

    restart_with(s, "--binlog-ignore-db=shop2");
    start_again(s);
    expect_streaming(s);
}

static void test_tls(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER USER unstale REQUIRE X509");
    restart_with(s, tls_options("server"));
    const char *login = text(MYSQL_LOGIN ", tls_cert: %s/client.pem, tls_key: %s/client.key", certs(), certs());

    connect_with(s, text("%s, tls: verify, tls_ca: %s/other-ca.pem", login, certs()));
    expect_check_fails(s, "certificate");
    connect_with(s, text(MYSQL_LOGIN ", tls: verify, tls_ca: %s/ca.pem", certs()));
    expect_check_fails(s, "denied");
    connect_with(s, text("%s, tls: verify, tls_ca: %s/ca.pem", login, certs()));
    start_again(s);
    expect_streaming(s);
    stop(s);

    sql(s, "ALTER USER unstale REQUIRE SSL");
    restart_with(s, tls_options("stranger"));
    /* MariaDB's library, from 3.4 on, checks no name for a host that is spelled 127.0.0.1. */
    s->mysql_settings =
        text("host: '127.1', port: %d, %s, tls: verify, tls_ca: %s/ca.pem", s->mysql->port, login, certs());
    write_settings(s, USERS_RULE);
    expect_check_fails(s, "certificate");
    connect_with(s, MYSQL_LOGIN ", tls: unverified");
    start_again(s);
    expect_streaming(s);
}

static void test_tls_never_falls_back_to_clear_text(struct stack *s)
{
    shop_create(s);
    for (const char *const *mode = LIST("unverified", "verify"); *mode; mode++) {
        connect_with(s, text(MYSQL_LOGIN ", tls: %s", *mode));
        expect_check_fails(s, "TLS|SSL");
    }
}

static void test_mysql_that_is_down_is_waited_for(struct stack *s)
{
    shop_create(s);
    struct proxy *proxy = stack_proxy_mysql(s);
    proxy_cut(proxy);
    write_settings(s, USERS_RULE);
    s->sidecar = unstale_start(s, "run");
    expect_log(s, text("%d", proxy_port(proxy)));
    expect_no_match(process_log(s->sidecar), "\\bready\\b");

    proxy_resume(proxy);
    expect_log(s, "\\bready\\b");
    expect_streaming(s);
}

static void test_redis_that_is_down_is_waited_for(struct stack *s)
{
    shop_create(s);
    struct proxy *proxy = stack_proxy_redis(s);
    proxy_cut(proxy);
    start(s, USERS_RULE);
    shop_fill(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    proxy_resume(proxy);
    expect_only_user_1_gone(s);
}

static void test_redis_acl_user_and_db_number(struct stack *s)
{
    s->redis = server_start("redis", "--requirepass of-the-admin --user cleaner on '>p@ss/word' '~*' '+@all'");
    s->redis->password = "of-the-admin";
    s->redis_settings = text("url: 'redis://cleaner:p%%40ss%%2Fword@%s/3'", s->redis->address);
    shop_start(s);
    cache_fill(s, "user:1");
    redis(s->redis, "SELECT 3");
    expect_streaming(s);
    expect_sweep(s, "TRUNCATE users");
    redis(s->redis, "SELECT 0");
    expect_kept(s, "user:1");
    expect_no_match(process_log(s->sidecar), "p(@|%40)ss|" MYSQL_ACCOUNT_PASSWORD);
}

static void test_redis_socket_and_password(struct stack *s)
{
    s->redis = server_start("redis", "--requirepass sesame");
    s->redis->password = "sesame";
    s->redis_settings = text("url: 'unix://%s?db=2', password: sesame", s->redis->socket);
    shop_start(s);
    redis(s->redis, "SELECT 2");
    expect_streaming(s);
}

SCENARIOS(SCENARIO(test_caching_sha2_with_a_cold_cache, ON_84), SCENARIO(test_socket_and_password_file, ON_BOTH),
          SCENARIO(test_least_grants_are_enough, ON_ALL), SCENARIO(test_missing_grants_are_spelled_out, ON_BOTH),
          SCENARIO(test_wrong_password_is_reported_and_never_shown, ON_MARIADB),
          SCENARIO(test_other_formats_are_refused, ON_BOTH),
          SCENARIO_WITH(test_tls_never_falls_back_to_clear_text, ON_MARIADB, "--skip-ssl"),
          SCENARIO(test_mysql_that_is_down_is_waited_for, ON_MARIADB),
          SCENARIO(test_redis_that_is_down_is_waited_for, ON_MARIADB),
          SCENARIO(test_redis_acl_user_and_db_number, ON_MARIADB), SCENARIO(test_redis_socket_and_password, ON_MARIADB),
          SCENARIO(test_binlog_off_or_filtered_is_refused, ON_MARIADB), SCENARIO(test_tls, ON_BOTH))
