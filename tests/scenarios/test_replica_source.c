/* A replica as the source, and servers whose binlog is not complete or not current. */
#include "tests/scenarios/shop.h"

#include <libdeflate.h>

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
    database_sql(replica, "SET gtid_domain_id = 7; CREATE DATABASE own; SET gtid_domain_id = 0");
    replica_run(replica, "STOP", "");
    expect_check_fails(s, "GRANT SLAVE MONITOR ON");

    promote(s, replica);
    expect_streaming(s);
    expect_check_fails(s, "GRANT SLAVE MONITOR ON");
    sql(s, "GRANT SLAVE MONITOR ON *.* TO unstale");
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
    struct server *replica = replica_start(s, LOGGING " --read-only");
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

static void test_former_primary_comes_back_writable(struct stack *s)
{
    struct server *former = s->mysql, *replica = replica_start(s, LOGGING);
    hosts_set(s, former->port, replica);
    start_again(s);
    settle(s);
    shop_fill(s);
    server_stop(former);
    replica_run(replica, "STOP", "");
    s->mysql = replica;
    sql(s, "DELETE FROM shop.users WHERE id = 2");
    expect_gone(s, "user:2");

    server_restart(former);
    stop(s);
    start_again(s);
    await_problem(s, "if it has been promoted");
    promote(s, replica);
    expect_streaming(s);
    expect_no_match(process_log(s->sidecar), "gap in the binlog");
}

static void test_unrelated_channel_is_ignored(struct stack *s)
{
    struct server *other = s->mysql;
    s->mysql = server_start(other->kind,
                            text("%s " NOT_LOGGING " --replicate-do-db=ref --loose-gtid-domain-id=5", other->options));
    database_prepare(s->mysql);
    database_follow(s->mysql, other, 0);
    database_sql(other, "CREATE DATABASE ref; USE ref; CREATE TABLE codes (id INT PRIMARY KEY)");
    eventually(*sql(s, "SHOW DATABASES LIKE 'ref'"), "the channel does not run");
    shop_create(s);
    hosts_set(s, port_reserve(), s->mysql);
    start_again(s);
    expect_streaming(s);
    await_healthy(s);
    expect_exit(unstale(s, "check"), 0);

    stop(s);
    database_sql(other, "INSERT INTO ref.codes VALUES (1)");
    eventually(*sql(s, "SELECT id FROM ref.codes"), "the channel does not run");
    replica_run(s->mysql, "STOP", "");
    start_again(s);
    expect_streaming(s);
    await_healthy(s);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);

    sql(s, "SET GLOBAL read_only = 1");
    await_problem(s, "replicate-do-db filter leaves out shop");
    sql(s, "SET GLOBAL read_only = 0");
    await_healthy(s);
    sql(s, "SET foreign_key_checks = 0; ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES ref.codes (id) ON DELETE "
           "CASCADE");
    await_problem(s, "replicate-do-db filter leaves out shop");
}

static void test_ruled_database_is_rewritten(struct stack *s)
{
    struct server *replica = replica_start(s, LOGGING " --read-only");
    read_from(s, replica);
    replica_run(replica, "STOP", "");
    database_sql(replica, "%s",
                 server_is_mariadb(replica)
                     ? "SET GLOBAL replicate_rewrite_db = 'a->b,shop->copy'"
                     : "CHANGE REPLICATION FILTER REPLICATE_REWRITE_DB = ((a, b), (shop, copy))");
    replica_run(replica, "START", "");
    expect_check_fails(s, "replicate-rewrite-db filter leaves out shop");
}

static void channel_change(struct server *replica, const char *option)
{
    database_sql(replica, "STOP SLAVE; CHANGE MASTER TO %s; START SLAVE", option);
}

static void test_ignored_origins_are_reported_and_swept(struct stack *s)
{
    struct server *replica = replica_start(s, LOGGING);
    read_from(s, replica);
    start_again(s);
    shop_fill(s);
    channel_change(replica, "IGNORE_SERVER_IDS = (77)");
    await_problem(s, "IGNORE_SERVER_IDS leaves out");
    channel_change(replica, "IGNORE_SERVER_IDS = (), IGNORE_DOMAIN_IDS = (7)");
    await_problem(s, "IGNORE_DOMAIN_IDS leaves out");
    database_sql(replica, "SET GLOBAL gtid_domain_id = 7");
    channel_change(replica, text("IGNORE_SERVER_IDS = (%s)", database_sql(replica, "SELECT @@server_id")));
    expect_all_swept(s);
    await_healthy(s);
}

/* Reads a writable server that does not log what it applies, and has been the replica of the one returned. */
static struct server *start_on_former_replica(struct stack *s)
{
    struct server *other = s->mysql;
    promote(s, replica_start(s, NOT_LOGGING));
    read_from(s, s->mysql);
    start_again(s);
    settle(s);
    shop_fill(s);
    return other;
}

static void unlogged_delete(struct stack *s, struct server *other)
{
    database_follow(s->mysql, other, 0);
    database_sql(other, "DELETE FROM shop.users WHERE id = 1");
    database_catch_up(s->mysql, other);
}

static void promote_and_write(struct stack *s)
{
    sql(s, "STOP REPLICA; RESET REPLICA ALL; UPDATE users SET name = 'new' WHERE id = 2");
}

static void test_source_turns_into_a_replica_that_does_not_log(struct stack *s)
{
    unlogged_delete(s, start_on_former_replica(s));
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);
    await_problem(s, "does not log what it applies");
    promote_and_write(s);
    expect_all_swept(s);
}

static void test_source_is_such_a_replica_for_a_moment(struct stack *s)
{
    unlogged_delete(s, start_on_former_replica(s));
    promote_and_write(s);
    settle(s);
    assert_false(key_exists(s->redis, "user:1"));
    expect_all_swept(s);
}

static void test_source_was_such_a_replica_while_stopped(struct stack *s)
{
    struct server *other = start_on_former_replica(s);
    stop(s);
    unlogged_delete(s, other);
    promote_and_write(s);
    start_again(s);
    expect_all_swept(s);
}

/* 0.1.0 stored only the GTIDs that were in the binlog. */
static void position_downgrade(json_t *stored, const char *logged)
{
    json_t *position = json_object_get(stored, "position");
    assert_int_equal(json_object_del(position, "unlogged"), 0);
    json_object_set_new(position, "gtids", json_string(logged));
}

static void test_upgrade_with_an_old_slave_position(struct stack *s)
{
    s->mysql->spoiled = true;
    sql(s, "SET GLOBAL gtid_slave_pos = '9-1-100'");
    shop_start(s);
    settle(s);
    stop(s);
    const char *path = text("%s/checkpoint.json", s->state_dir);
    json_auto_t *checkpoint = json_load_file(path, 0, NULL);
    position_downgrade(checkpoint, sql(s, "SELECT @@gtid_binlog_pos"));
    json_object_del(checkpoint, "crc32");
    g_autofree char *content = json_dumps(checkpoint, JSON_COMPACT | JSON_SORT_KEYS);
    json_object_set_new(checkpoint, "crc32", json_integer(libdeflate_crc32(0, content, strlen(content))));
    assert_int_equal(json_dump_file(checkpoint, path, 0), 0);
    json_auto_t *mark = json_pack("{si sO}", "version", 1, "position", json_object_get(checkpoint, "position"));
    g_autofree char *old_mark = json_dumps(mark, JSON_COMPACT);
    const char *mark_key = text("%s", redis(s->redis, "KEYS unstale:mark:*")->element[0]->str);

    /* The second start finds the old mark again, as after a rollback of Redis, and reads from there. */
    for (int turn = 0; turn < 2; turn++) {
        shop_fill(s);
        redis(s->redis, "SET %s %s", mark_key, old_mark);
        sql(s, "UPDATE users SET name = 'turn %d' WHERE id = 1", turn);
        start_again(s);
        expect_only_user_1_gone(s);
        assert_int_equal(status_number(s, "sweeps.passes"), 0);
        stop(s);
    }
    expect_match(process_log(s->sidecar), "reading again from there");

    /* A domain that is new since the upgrade is a gap. */
    sql(s, "SET GLOBAL gtid_slave_pos = '8-1-1,9-1-100'");
    start_again(s);
    expect_log(s, "never logged");
}

static void test_former_primary_comes_back_before_any_write(struct stack *s)
{
    struct server *former = s->mysql, *replica = replica_start(s, LOGGING);
    hosts_set(s, former->port, replica);
    start_again(s);
    settle(s);
    shop_fill(s);
    server_stop(former);
    replica_run(replica, "STOP", "");
    await_problem(s, "if it has been promoted");
    server_restart(former);
    stop(s);
    start_again(s);
    database_sql(replica, "DELETE FROM shop.users WHERE id = 1");
    expect_gone(s, "user:1");
}

SCENARIOS(SCENARIO(test_former_primary_comes_back_before_any_write, ON_BOTH),
          SCENARIO(test_source_turns_into_a_replica_that_does_not_log, ON_BOTH),
          SCENARIO(test_source_is_such_a_replica_for_a_moment, ON_BOTH),
          SCENARIO(test_source_was_such_a_replica_while_stopped, ON_BOTH),
          SCENARIO(test_upgrade_with_an_old_slave_position, ON_MARIADB),
          SCENARIO(test_ruled_database_is_rewritten, ON_BOTH),
          SCENARIO(test_ignored_origins_are_reported_and_swept, ON_MARIADB),
          SCENARIO(test_unrelated_channel_is_ignored, ON_BOTH),
          SCENARIO(test_former_primary_comes_back_writable, ON_BOTH), SCENARIO(test_encrypted_binlog, ON_NO_MYSQL),
          SCENARIO(test_stopped_replica_is_a_problem, ON_BOTH), SCENARIO(test_replica_lag_counts_as_lag, ON_BOTH),
          SCENARIO(test_mariadb_replica_without_the_monitor_privilege, ON_MARIADB),
          SCENARIO(test_replication_filter_is_reported_and_swept, ON_BOTH),
          SCENARIO(test_sweeps_for_gaps_obey_the_interval, ON_MARIADB),
          SCENARIO(test_promoted_replica_did_not_log, ON_BOTH | ON_MARIADB_11),
          SCENARIO(test_replica_that_does_not_log_is_not_read, ON_BOTH),
          SCENARIO_WITH(test_switchover_and_back, ON_BOTH, LOGGING))
