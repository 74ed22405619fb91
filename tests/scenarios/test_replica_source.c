/* A replica as the source, and servers whose binlog is not complete or not current. */
#include "tests/scenarios/shop.h"

#define LOGGING "--log-slave-updates"
#define NOT_LOGGING "--log-slave-updates=OFF"

/* It has the shop. */
static struct server *replica_start(struct stack *s, const char *options)
{
    struct server *replica = server_start(s->mysql->kind, text("%s %s", s->mysql->options, options));
    shop_create(s);
    database_follow(replica, s->mysql, 0);
    database_catch_up(replica, s->mysql);
    return replica;
}

static void replica_run(struct server *replica, const char *verb, const char *thread)
{
    database_sql(replica, "%s REPLICA %s", verb, thread);
}

static void read_from(struct stack *s, const struct server *server)
{
    s->mysql_settings = text("host: 127.0.0.1, port: %d, " MYSQL_LOGIN, server->port);
    write_settings(s, USERS_RULE ORDERS_RULE);
}

static void hosts_set(struct stack *s, int first_port, const struct server *second)
{
    s->mysql_settings = text("hosts: ['127.0.0.1:%d', '%s'], " MYSQL_LOGIN, first_port, second->address);
    write_settings(s, USERS_RULE ORDERS_RULE);
}

static void promote(struct stack *s, struct server *replica)
{
    database_unfollow(replica);
    s->mysql = replica;
    sql(s, "SET GLOBAL read_only = 0; USE shop");
}

static void test_stopped_replica_is_a_problem(struct stack *s)
{
    struct server *replica = replica_start(s, LOGGING " --read-only");
    read_from(s, replica);
    start_again(s);
    expect_exit(unstale(s, "status"), 0);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "a running replica");
    for (const char *const *thread = LIST("IO_THREAD", "SQL_THREAD"); *thread; thread++) {
        settle(s);
        shop_fill(s);
        replica_run(replica, "STOP", *thread);
        sql(s, "UPDATE users SET name = '%s' WHERE id = 1", *thread);
        expect_exit(unstale(s, "wait --timeout 500ms"), 1);
        await_problem(s, "not receiving");
        expect_check_fails(s, "not receiving");
        replica_run(replica, "START", *thread);
        expect_only_user_1_gone(s);
        await_healthy(s);
    }
    database_unfollow(replica);
    await_problem(s, "read-only and replicates from no other server");
}

static void test_replica_lag_counts_as_lag(struct stack *s)
{
    struct server *replica = replica_start(s, LOGGING);
    read_from(s, replica);
    start_again(s);
    shop_fill(s);
    replica_run(replica, "STOP", "");
    database_follow(replica, s->mysql, 3600);
    sql(s, "SET timestamp = UNIX_TIMESTAMP() - 100; DELETE FROM users WHERE id = 1; SET timestamp = DEFAULT");
    eventually(status_number(s, "lag_seconds") >= 2, "the replica's lag is not reported");
    if (server_is_mariadb(replica)) /* MySQL goes by the true time of the commit */
        await_problem(s, "behind its own source");
    replica_run(replica, "STOP", "");
    database_follow(replica, s->mysql, 0);
    expect_only_user_1_gone(s);
}

static void test_mariadb_replica_without_the_monitor_privilege(struct stack *s)
{
    sql(s, "REVOKE SLAVE MONITOR ON *.* FROM unstale");
    struct server *replica = replica_start(s, LOGGING);
    read_from(s, replica);
    start_again(s);
    await_problem(s, "GRANT SLAVE MONITOR ON");
    shop_fill(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    replica_run(replica, "STOP", "");
    expect_check_fails(s, "GRANT SLAVE MONITOR ON");

    promote(s, replica);
    expect_streaming(s);
    await_healthy(s);
}

static void filter_set(struct server *replica, const char *table)
{
    replica_run(replica, "STOP", "");
    if (server_is_mariadb(replica))
        database_sql(replica, "SET GLOBAL replicate_wild_ignore_table = '%s'", table);
    else
        database_sql(replica, "CHANGE REPLICATION FILTER REPLICATE_WILD_IGNORE_TABLE = ('%s')", table);
    replica_run(replica, "START", "");
}

static void test_replication_filter_is_reported_and_swept(struct stack *s)
{
    struct server *replica = replica_start(s, LOGGING);
    read_from(s, replica);
    start_again(s);
    shop_fill(s);
    filter_set(replica, "shop.us%");
    await_problem(s, "replicate-wild-ignore-table filter leaves out shop.users");
    expect_check_fails(s, "replicate-wild-ignore-table");
    filter_set(replica, "shop.user\\\\_%");
    expect_all_swept(s);
    await_healthy(s);

    /* Also if it is put right while unstale is stopped. */
    stop(s);
    shop_fill(s);
    filter_set(replica, "sho_.%");
    expect_match(expect_exit(unstale(s, "run"), 1).err, "replicate-wild-ignore-table");
    filter_set(replica, "other.%");
    start_again(s);
    expect_all_swept(s);
}

static void test_promoted_replica_did_not_log(struct stack *s)
{
    struct server *replica = replica_start(s, NOT_LOGGING);
    hosts_set(s, s->mysql->port, replica);
    start_again(s);
    settle(s);
    stop(s);
    shop_fill(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    database_catch_up(replica, s->mysql);
    server_kill(s->mysql);
    promote(s, replica);
    start_again(s);
    expect_all_swept(s);
    expect_streaming(s);

    /* The gap is answered once. */
    stop(s);
    start_again(s);
    expect_streaming(s);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static void test_replica_that_does_not_log_is_not_read(struct stack *s)
{
    struct server *replica = replica_start(s, NOT_LOGGING);
    struct proxy *proxy = proxy_start(s->mysql);
    hosts_set(s, proxy_port(proxy), replica);
    start_again(s);
    settle(s);
    shop_fill(s);
    proxy_cut(proxy);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_log(s, "does not log what it replicates");
    await_problem(s, "not connected");
    proxy_resume(proxy);
    expect_only_user_1_gone(s);

    /* It has applied nothing that was not read, so its promotion costs no sweep. */
    database_catch_up(replica, s->mysql);
    server_kill(s->mysql);
    promote(s, replica);
    expect_streaming(s);
    expect_streaming(s);
}

static void test_switchover_and_back(struct stack *s)
{
    struct server *first = s->mysql, *second = replica_start(s, LOGGING " --read-only");
    first->spoiled = true;
    hosts_set(s, first->port, second);
    start_again(s);
    for (int turn = 0; turn < 2; turn++) {
        struct server *old = s->mysql, *next = old == first ? second : first;
        sql(s, "SET GLOBAL read_only = 1");
        database_catch_up(next, old);
        promote(s, next);
        database_follow(old, next, 0);
        expect_streaming(s);
        await_healthy(s);
    }
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static void test_sweeps_for_gaps_obey_the_interval(struct stack *s)
{
    s->sweep_interval = "1h";
    shop_start(s);
    shop_fill(s);
    database_reset_binlog(s->mysql);
    expect_all_swept(s);
    sql(s, "INSERT INTO orders VALUES (7, 0)");
    settle(s);

    shop_fill(s);
    database_reset_binlog(s->mysql);

    await_owed(s);
    eventually(status_number(s, "lag_seconds") > 1, "the sweep does not wait");
    keys_expect_present(s->redis, LIST("user:2", "order:1"));

    settle(s); /* `wait` cuts the interval short */
    expect_all_swept(s);
}

static void test_encrypted_binlog(struct stack *s)
{
    const char *keys = text("%s/keys", s->dir);
    file_write(keys, "1;00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff\n");
    s->mysql = server_start(
        "mariadb-extras",
        text("--plugin-load-add=file_key_management --file-key-management-filename=%s --encrypt-binlog", keys));
    database_prepare(s->mysql);
    shop_start(s);
    await_healthy(s);
    for (int turn = 0; turn < 3; turn++) {
        stop(s);
        start_again(s);
        expect_streaming(s);
        assert_int_equal(status_number(s, "sweeps.passes"), 0);
        if (turn)
            sql(s, "FLUSH BINARY LOGS");
    }
    expect_match(expect_exit(unstale(s, "replay --file %s/data/binlog.000001", s->mysql->dir), 1).err, "is encrypted");
}

SCENARIOS(SCENARIO(test_encrypted_binlog, ON_NO_MYSQL), SCENARIO(test_stopped_replica_is_a_problem, ON_BOTH),
          SCENARIO(test_replica_lag_counts_as_lag, ON_BOTH),
          SCENARIO(test_mariadb_replica_without_the_monitor_privilege, ON_MARIADB),
          SCENARIO(test_replication_filter_is_reported_and_swept, ON_BOTH),
          SCENARIO(test_sweeps_for_gaps_obey_the_interval, ON_MARIADB),
          SCENARIO(test_promoted_replica_did_not_log, ON_BOTH | ON_MARIADB_11),
          SCENARIO(test_replica_that_does_not_log_is_not_read, ON_BOTH),
          SCENARIO_WITH(test_switchover_and_back, ON_BOTH, LOGGING))
