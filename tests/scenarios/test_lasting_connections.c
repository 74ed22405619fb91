/* Connections over weeks: idle links, changing logins, a server's own limits, and servers that cannot serve. */
#include "tests/scenarios/shop.h"

#include <string.h>
#include <unistd.h>

static void test_idle_connection_is_dropped_silently(struct stack *s)
{
    struct proxy *proxy = stack_proxy_mysql(s);
    proxy_drop_idle(proxy, 3000);
    shop_start(s);
    expect_streaming(s);
    g_usleep(3500000);
    shop_fill(s);
    sql(s, "ALTER TABLE users ADD INDEX (name); DELETE FROM users WHERE id = 1");
    eventually_within(10, !key_exists(s->redis, "user:1"), "deletes are stalled");
    expect_only_user_1_gone(s);
}

/* The second target has no rule, and on a standby no link has any work. */
static void test_idle_links_are_kept_alive(struct stack *s)
{
    struct proxy *proxy = stack_proxy_mysql(s);
    s->more_settings = "ha_group: idle";
    shop_start(s);
    struct server *spare = server_start("redis", NULL);
    struct stack *standby = stack_twin(s);
    standby->more_settings = text("ha_group: idle\ntargets: {spare: {url: 'redis://%s'}}", spare->address);
    start(standby, USERS_RULE);
    eventually(redis_calls(spare, "info") > 1, "the standby has not connected");
    long pings = redis_calls(spare, "ping");
    eventually(redis_calls(spare, "ping") > pings, "an idle Redis link is not pinged");
    eventually(proxy_transcript(proxy, "DO 1"), "an idle MySQL connection is not probed");
    expect_match(file_read(text("/proc/%d/net/tcp", s->sidecar->pid)), text(":%04X 01 \\S+ 02:", proxy_port(proxy)));
}

static void test_expired_password_is_a_problem(struct stack *s)
{
    s->mysql->spoiled = true;
    shop_start(s);
    sql(s, "ALTER USER unstale PASSWORD EXPIRE");
    expect_match(expect_exit(unstale(s, "wait"), 1).err, "password");
    await_problem(s, "new connections fail.*password");
    sql(s, "ALTER USER unstale IDENTIFIED BY '" MYSQL_ACCOUNT_PASSWORD "'");
    await_healthy(s);
    expect_streaming(s);
}

static void test_password_files_are_rotated(struct stack *s)
{
    const char *mysql_file = text("%s/mysql-password", s->dir), *redis_file = text("%s/redis-password", s->dir);
    file_write(mysql_file, MYSQL_ACCOUNT_PASSWORD);
    file_write(redis_file, "first");
    s->redis = server_start("redis", "--user cleaner on '>first' '~*' '+@all'");
    s->redis_settings = text("url: 'redis://%s', user: cleaner, password_file: %s", s->redis->address, redis_file);
    struct proxy *proxy = proxy_start(s->mysql);
    s->mysql_settings = text("port: %d, user: unstale, password_file: %s", proxy_port(proxy), mysql_file);
    shop_start(s);

    sql(s, "ALTER USER unstale IDENTIFIED BY 'second'");
    redis(s->redis, "ACL SETUSER cleaner resetpass >second");
    file_write(mysql_file, "second\r\n");
    file_write(redis_file, "\xef\xbb\xbfsecond\n");
    proxy_redirect(proxy, s->mysql);
    redis(s->redis, "CLIENT KILL USER cleaner");
    expect_streaming(s);
    hang_up(s, "reloaded");
    expect_no_match(process_log(s->sidecar), "first|second\\b(?! delete)");
}

/* The server gives up on a client that does not read after this long, and only then lets its file be purged. */
static void test_dump_cannot_pin_the_binlog_for_an_hour(struct stack *s)
{
    shop_start(s);
    const char *timeout = sql(s, "SELECT VARIABLE_VALUE FROM performance_schema.variables_by_thread JOIN "
                                 "performance_schema.threads USING (THREAD_ID) WHERE VARIABLE_NAME = "
                                 "'net_write_timeout' AND PROCESSLIST_COMMAND LIKE 'Binlog Dump%%'");
    assert_in_range(g_ascii_strtoull(timeout, NULL, 10), 600, 3599);
}

static void test_generated_certificate(struct stack *s)
{
    shop_create(s);
    const char *login = text("port: %d, " MYSQL_LOGIN, s->mysql->port), *ca = text("%s/data/ca.pem", s->mysql->dir);
    s->mysql_settings = text("%s, tls_ca: %s", login, ca);
    write_settings(s, USERS_RULE);
    expect_check_fails(s, "verify_ca");
    s->mysql_settings = text("%s, tls: verify_ca, tls_ca: %s/other-ca.pem", login, certs());
    write_settings(s, USERS_RULE);
    expect_check_fails(s, "certificate");
    s->mysql_settings = text("%s, tls: verify_ca", login);
    write_settings(s, USERS_RULE);
    expect_match(expect_exit(unstale(s, "check"), 2).err, "verify_ca needs tls_ca");

    sql(s, "ALTER USER unstale REQUIRE SSL");
    s->mysql_settings = text("%s, tls: verify_ca, tls_ca: %s", login, ca);
    start(s, USERS_RULE);
    expect_streaming(s);
}

static void test_global_limits_do_not_apply(struct stack *s)
{
    s->mysql->spoiled = true;
    shop_create(s);
    sql(s, "ALTER TABLE users ADD name_gbk VARCHAR(9) CHARSET gbk DEFAULT 'a'");
    sql(s, "SET GLOBAL max_join_size = 5, GLOBAL sql_select_limit = 1, GLOBAL %s",
        server_is_mariadb(s->mysql) ? "max_statement_time = 0.005" : "max_execution_time = 1");
    start(s, "[{table: shop.users, delete: ['user:<id>', 'gbk:<name_gbk>']}]");
    expect_streaming(s);
    expect_sweep(s, "ALTER TABLE users ADD age INT");
    expect_no_match(process_log(s->sidecar), "error \\d+");
}

static void expect_refused_by_name(struct stack *s, const char *cause)
{
    write_settings(s, USERS_RULE);
    expect_match(expect_exit(unstale(s, "run"), 1).err, cause);
    expect_check_fails(s, cause);
}

/* Each is played by a MariaDB that gives the answer by which the real one is known. */
static void test_servers_without_a_binlog_are_named(struct stack *s)
{
    shop_create(s);
    struct proxy *proxy = stack_proxy_mysql(s);
    proxy_rewrite(proxy, text("%.8s", sql(s, "SELECT @@version_comment")), "ProxySQL");
    expect_refused_by_name(s, "is ProxySQL, which serves no binlog");
    proxy_rewrite(proxy, "\026lower_case_table_names\001", "\025binlog_storage_engine\002x");
    expect_refused_by_name(s, "binlog_storage_engine");
    proxy_rewrite(proxy, "-MariaDB", "-Vitess ");
    expect_refused_by_name(s, "is Vitess");
    proxy_rewrite(proxy, "-MariaDB", "-TiDB-v8");
    expect_refused_by_name(s, "is TiDB");
}

/* A MariaDB with the folder and the table that RDS has. */
static void test_rds_retention(struct stack *s)
{
    const char *basedir = text("%s/rdsdbbin", s->dir);
    assert_int_equal(symlink("/usr", basedir), 0);
    s->mysql = server_start("mariadb", text("--basedir=%s", basedir));
    database_prepare(s->mysql);
    sql(s, "CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100));"
           "INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL)");
    shop_start(s);
    assert_int_equal(status_number(s, "binlog.retention_seconds"), 300);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "retention is only.*CALL mysql.rds_set_configuration");
    sql(s, "UPDATE mysql.rds_configuration SET value = 168");
    eventually(status_number(s, "binlog.retention_seconds") == 604800, "the retention is not updated");
    expect_no_match(expect_exit(unstale(s, "check"), 0).out, "retention|my.cnf");

    sql(s, "REVOKE SELECT ON *.* FROM unstale; SET GLOBAL binlog_format = MIXED");
    expect_check_fails(s, "binlog_format=ROW in its parameter group");
    sql(s, "SET GLOBAL binlog_format = ROW");
    stop(s);
    start_again(s);
    expect_match(unstale(s, "status").out, "retention: not known");
}

SCENARIOS(SCENARIO(test_rds_retention, ON_NO_MYSQL), SCENARIO(test_idle_connection_is_dropped_silently, ON_MARIADB),
          SCENARIO(test_idle_links_are_kept_alive, ON_MARIADB), SCENARIO(test_password_files_are_rotated, ON_BOTH),
          SCENARIO(test_servers_without_a_binlog_are_named, ON_MARIADB),
          SCENARIO(test_dump_cannot_pin_the_binlog_for_an_hour, ON_84), SCENARIO(test_generated_certificate, ON_84),
          SCENARIO(test_expired_password_is_a_problem, ON_BOTH),
          SCENARIO(test_global_limits_do_not_apply, ON_BOTH | ON_57))
