/* The source restarts, goes quiet or is replaced, while one unstale keeps running. */
#include "tests/scenarios/shop.h"

static struct server *start_replica(struct stack *s)
{
    struct server *replica = server_start(s->mysql->kind, text("%s --log-slave-updates", s->mysql->options));
    database_follow(replica, s->mysql, 0);
    return replica;
}

static void promote(struct stack *s, struct server *replica)
{
    database_unfollow(replica);
    s->mysql = replica;
    sql(s, "USE shop");
}

static void test_mysql_restarts(struct stack *s)
{
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    server_restart(s->mysql);
    sql(s, "DELETE FROM shop.users WHERE id = 1");
    expect_only_user_1_gone(s);

    shop_fill(s);
    server_kill(s->mysql);
    server_restart(s->mysql);
    sql(s, "INSERT INTO shop.users (id) VALUES (1) ON DUPLICATE KEY UPDATE name = 'A'");
    expect_only_user_1_gone(s);
}

/* A restart empties the table, but the server logs that only when it is next used. */
static void test_memory_table_after_a_restart(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ENGINE=MEMORY");
    start(s, USERS_RULE ORDERS_RULE);
    shop_fill(s);
    server_restart(s->mysql);
    expect_users_swept(s);

    stop(s);
    shop_fill(s);
    server_restart(s->mysql);
    start_again(s);
    expect_users_swept(s);

    stop(s);
    shop_fill(s);
    start_again(s);
    expect_kept(s, "user:1");
}

static void test_cut_inside_a_transaction(struct stack *s)
{
    numbers_create(s, 5000);
    struct proxy *proxy = stack_proxy_mysql(s);
    shop_start(s);
    settle(s);
    keys_fill_range(s->redis, "user:", 101, 5101);
    proxy_cut_at(proxy, "marker");
    sql(s, "INSERT INTO users SELECT 100 + n, '', IF(n > 2500, CONCAT('mark', 'er'), '') FROM numbers");
    expect_gone(s, "user:5100");
    assert_false(proxy_armed(proxy));
    expect_kept(s, "user:5101");
    assert_int_equal(keys_count(s->redis, "user:*"), 1);
}

static void test_socket_goes_quiet(struct stack *s)
{
    shop_try_quiet_link(s, stack_proxy_mysql(s));
}

static void test_failover_among_hosts(struct stack *s)
{
    struct server *replica = start_replica(s);
    s->mysql_settings = text("hosts: ['%s', '%s'], " MYSQL_LOGIN, s->mysql->address, replica->address);
    shop_start(s);
    /* From here on, the same transaction has another file name and offset on each server. */
    database_sql(replica, "FLUSH LOCAL BINARY LOGS");
    expect_streaming(s);
    database_catch_up(replica, s->mysql);

    shop_fill(s);
    server_kill(s->mysql);
    promote(s, replica);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    expect_sweep(s, "ALTER TABLE users ADD age INT FIRST");
    expect_streaming(s);
}

static void test_failover_behind_one_address(struct stack *s)
{
    struct server *replica = start_replica(s);
    struct proxy *proxy = stack_proxy_mysql(s);
    shop_start(s);
    expect_streaming(s);

    /* The new server has a transaction that unstale has yet to read. */
    shop_fill(s);
    proxy_cut(proxy);
    sql(s, "DELETE FROM users WHERE id = 1");
    database_catch_up(replica, s->mysql);
    promote(s, replica);
    proxy_redirect(proxy, replica);
    expect_only_user_1_gone(s);
    expect_streaming(s);
}

static void test_failover_that_loses_transactions(struct stack *s)
{
    struct server *replica = start_replica(s);
    struct proxy *proxy = stack_proxy_mysql(s);
    shop_start(s);
    database_catch_up(replica, s->mysql);
    struct stack *old = stack_twin(s);
    promote(s, replica);
    sql(old, "UPDATE users SET name = 'lost' WHERE id = 2; UPDATE users SET name = 'lost too' WHERE id = 2");
    settle(s);

    /* The cache now holds a name that the new server never had. On MariaDB, that one reuses the lost numbers. */
    shop_fill(s);
    proxy_cut(proxy);
    sql(s, "INSERT INTO orders VALUES (7, 0); INSERT INTO orders VALUES (8, 0); INSERT INTO orders VALUES (9, 0)");
    proxy_redirect(proxy, replica);
    expect_all_swept(s);
    expect_log(s, "error|warning");
    expect_streaming(s);

    proxy_redirect(proxy, replica);
    expect_streaming(s);
}

/* Made by the same statements, so the old file name and offset are valid on it too. */
static void test_unrelated_server_behind_the_address(struct stack *s)
{
    struct stack *other = stack_twin(s);
    other->mysql = server_start(s->mysql->kind, s->mysql->options);
    database_prepare(other->mysql);
    shop_create(other);
    struct proxy *proxy = stack_proxy_mysql(s);
    shop_start(s);
    settle(s);

    shop_fill(s);
    s->mysql = other->mysql;
    proxy_redirect(proxy, s->mysql);
    expect_all_swept(s);
    expect_log(s, "error|warning");
    expect_streaming(s);
}

/* The source, behind a proxy, and a replica of it are the `hosts`. */
static struct proxy *proxy_first_host(struct stack *s, const struct server *replica)
{
    struct proxy *proxy = proxy_start(s->mysql);
    s->mysql_settings = text("hosts: ['127.0.0.1:%d', '%s'], " MYSQL_LOGIN, proxy_port(proxy), replica->address);
    return proxy;
}

/* No server will ever show the transaction of which a part was read, so nothing may wait for it. */
static void test_failover_inside_a_transaction(struct stack *s)
{
    struct server *replica = start_replica(s);
    struct proxy *proxy = proxy_first_host(s, replica);
    numbers_create(s, 5000);
    shop_start(s);
    database_catch_up(replica, s->mysql);
    struct stack *old = stack_twin(s);
    promote(s, replica);

    cache_refill(s, "user:101");
    proxy_silence_at(proxy, "marker");
    sql(old, "INSERT INTO users SELECT 100 + n, '', IF(n > 4000, CONCAT('mark', 'er'), '') FROM numbers ORDER BY n");
    expect_gone(s, "user:101");
    eventually(!proxy_armed(proxy), "the transaction is not being read");
    shop_fill(s);
    server_kill(old->mysql);

    expect_all_swept(s);
    expect_streaming(s);
    expect_sweep(s, "TRUNCATE users");
}

/* The schema was read at a head of the log that the new server never reaches. */
static void test_failover_while_behind(struct stack *s)
{
    struct server *replica = start_replica(s);
    struct proxy *proxy = proxy_first_host(s, replica);
    shop_start(s);
    settle(s);
    stop(s);
    sql(s, "UPDATE users SET name = CONCAT('mark', 'er') WHERE id = 1");
    database_catch_up(replica, s->mysql);
    struct stack *old = stack_twin(s);
    promote(s, replica);
    sql(old, "INSERT INTO orders VALUES (7, 0); INSERT INTO orders VALUES (8, 0)");

    cache_fill(s, "user:1", "user:2", "user:count");
    proxy_silence_at(proxy, "marker");
    s->sidecar = unstale_start(s, "run");
    eventually(!proxy_armed(proxy), "the backlog is not being read");
    server_kill(old->mysql);

    /* The new server is never idle. */
    eventually((sql(s, "UPDATE users SET name = UUID() WHERE id = 2"), !key_exists(s->redis, "user:2")),
               "user:2 is still cached");
    expect_gone(s, "user:1");
    expect_kept(s, "user:count");
    expect_streaming(s);
}

SCENARIOS(SCENARIO(test_failover_inside_a_transaction, ON_84), SCENARIO(test_failover_while_behind, ON_84),
          SCENARIO(test_cut_inside_a_transaction, ON_BOTH | ON_57), SCENARIO(test_socket_goes_quiet, ON_MARIADB),
          SCENARIO(test_failover_behind_one_address, ON_BOTH), SCENARIO(test_failover_that_loses_transactions, ON_BOTH),
          SCENARIO(test_unrelated_server_behind_the_address, ON_BOTH | ON_57),
          SCENARIO(test_failover_among_hosts, ON_BOTH), SCENARIO(test_mysql_restarts, ON_BOTH | ON_57),
          SCENARIO(test_memory_table_after_a_restart, ON_BOTH | ON_57))
