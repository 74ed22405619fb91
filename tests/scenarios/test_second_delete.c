/* The second delete, which counts from when readers can see the change. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <string.h>

#define HOLD_SECONDS 5

static void expect_only_one_rule_repeats(struct stack *s, const char *rules)
{
    users_create(s, 1);
    start(s, rules);
    cache_fill(s, "once:1", "twice:1");
    users_change(s, 1, 1);
    expect_gone(s, "once:1", "twice:1");
    cache_fill(s, "once:1", "twice:1");
    expect_gone(s, "twice:1");
    expect_kept(s, "once:1");
}

static void test_off_for_one_rule(struct stack *s)
{
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    expect_only_one_rule_repeats(s, "[{table: shop.users, delete: 'once:<id>', second_delete: off},"
                                    " {table: shop.users, delete: 'twice:<id>'}]");
}

static void test_on_for_one_rule(struct stack *s)
{
    s->second_delete = "off";
    expect_only_one_rule_repeats(
        s, "[{table: shop.users, delete: 'once:<id>'},"
           " {table: shop.users, delete: 'twice:<id>', second_delete: " SECOND_DELETE_AFTER_REFILL "}]");
}

static void test_survives_a_crash(struct stack *s)
{
    s->second_delete = "1h";
    users_create(s, 2);
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);
    /* Long enough for a checkpoint that wrongly passed the change to be written. */
    g_usleep(1200000);
    crash(s);
    cache_fill(s, "user:1", "user:2");
    s->second_delete = "50ms";
    start(s, USER_RULES);
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

/* Two instances side by side: `s` on the default for user:ID, and the one returned without it for unguarded:ID. */
static struct stack *start_with_and_without(struct stack *s)
{
    struct stack *without = stack_twin(s);
    without->second_delete = "off";
    start(without, "[{table: shop.users, delete: 'unguarded:<id>'}]");
    s->second_delete = NULL;
    start(s, USER_RULES);
    cache_fill(s, "user:1", "unguarded:1", "user:2");
    return without;
}

/* After the first deletes, a reader keeps caching the old row for as long as `server` returns it. */
static void expect_only_the_second_delete_helps(struct stack *s, struct stack *without, struct server *server)
{
    expect_gone(s, "user:1", "unguarded:1");
    int stale_reads = 0;
    for (; strcmp(database_sql(server, "SELECT version FROM shop.users WHERE id = 1"), "0") == 0; stale_reads++) {
        cache_fill(s, "user:1", "unguarded:1");
        g_usleep(50000);
    }
    assert_true(stale_reads > 0);
    gint64 visible = g_get_monotonic_time();
    expect_gone(s, "user:1");
    report_time("once the change was visible, the stale key was gone", visible);
    expect_kept(s, "user:2");
    expect_kept(without, "unguarded:1");
}

static void *change_user(void *session)
{
    return GINT_TO_POINTER(mysql_query(session, "UPDATE shop.users SET version = 1 WHERE id = 1"));
}

static void test_commit_held_by_semi_sync(struct stack *s)
{
    users_create(s, 2);
    s->mysql->spoiled = true;
    if (!server_is_mariadb(s->mysql))
        sql(s, "INSTALL PLUGIN rpl_semi_sync_master SONAME 'semisync_master.so'");
    struct stack *without = start_with_and_without(s);

    /* No replica acknowledges, so the commit is sent at once and stays invisible until the timeout. */
    sql(s,
        "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = %d;"
        "SET GLOBAL rpl_semi_sync_master_enabled = ON",
        HOLD_SECONDS * 1000);
    MYSQL *session = session_open(s->mysql);
    GThread *writer = g_thread_new("writer", change_user, session);
    expect_only_the_second_delete_helps(s, without, s->mysql);
    assert_null(g_thread_join(writer));
    mysql_close(session);
}

/* MariaDB logs that it is done with the old file while the commit is held, and its snapshot then stays short of the
 * end. */
static void test_log_ends_in_a_binlog_checkpoint(struct stack *s)
{
    users_create(s, 2);
    s->mysql->spoiled = true;
    start(s, USER_RULES);
    crash(s);
    sql(s, "SET GLOBAL innodb_flush_log_at_trx_commit = 0, GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC,"
           "GLOBAL rpl_semi_sync_master_timeout = 2200; UPDATE users SET version = 1 WHERE id = 2;"
           "SET GLOBAL rpl_semi_sync_master_enabled = ON; FLUSH LOGS; UPDATE users SET version = 1 WHERE id = 1");
    cache_fill(s, "user:1");
    start_again(s);
    expect_gone(s, "user:1");
    settle(s);
}

static void list_replica(struct stack *s, const struct server *replica)
{
    s->mysql_settings =
        text("host: 127.0.0.1, port: %d, " MYSQL_LOGIN ", replicas: ['%s']", s->mysql->port, replica->address);
}

static struct server *add_replica(struct stack *s)
{
    struct server *replica = server_start(s->mysql->kind, s->mysql->options);
    database_follow(replica, s->mysql, 0);
    database_catch_up(replica, s->mysql);
    list_replica(s, replica);
    return replica;
}

static void test_replica_behind(struct stack *s)
{
    users_create(s, 2);
    struct server *replica = add_replica(s);
    database_unfollow(replica);
    database_follow(replica, s->mysql, HOLD_SECONDS);
    struct stack *without = start_with_and_without(s);
    users_change(s, 1, 1);
    expect_only_the_second_delete_helps(s, without, replica);
}

static void test_unreachable_replica_delays_nothing_else(struct stack *s)
{
    users_create(s, 2);
    struct server *replica = add_replica(s);
    start(s, USER_RULES);
    cache_fill(s, "user:2");
    database_sql(replica, "STOP SLAVE");
    server_freeze(replica);

    users_expect_invalidated(s, 1, 1);
    eventually(redis_calls(s->redis, "unlink") >= 2, "the second delete for the source waits for the replica");
    eventually(matches(status_text(s, "servers"), "false"), "status does not report the replica");
    expect_log(s, replica->address);

    /* What is owed to the replica outlives a crash. */
    crash(s);
    server_thaw(replica);
    start_again(s);
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);
    cache_fill(s, "user:1");
    database_sql(replica, "START SLAVE");
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

/* Returns whether the keys had to be read from the log again. `key` spells those of the rows of the flood. */
static bool flood_past_a_stopped_replica(struct stack *s, struct server *replica, const char *(*key)(int n))
{
    database_sql(replica, "STOP SLAVE");
    const char *const *sample = NULL;
    for (int n = FLOOD_ROWS; n > 0; n -= (FLOOD_ROWS - 1) / 151) /* down to exactly 1 */
        sample = list_join(sample, LIST(key(n)));
    keys_fill(s->redis, list_join(sample, LIST(key(FLOOD_ROWS + 1))));
    users_flood(s);
    eventually_within(4 * DEADLINE_SECONDS, !key_exists(s->redis, sample[0]), "the last key is still cached");
    keys_expect_gone(s->redis, sample);
    eventually(status_number(s, "servers.1.behind_seconds") >= 1, "status does not report the replica");
    bool owed = status_number(s, "owed_ranges") > 0;

    keys_fill(s->redis, sample);
    database_sql(replica, "START SLAVE");
    expect_exit(unstale(s, "wait --timeout %ds", 2 * DEADLINE_SECONDS - 5), 0);
    keys_expect_gone(s->redis, sample);
    expect_kept(s, key(FLOOD_ROWS + 1));
    users_expect_flood_not_in_memory(s);
    return owed;
}

static void test_keys_that_wait_for_a_replica_are_packed(struct stack *s)
{
    users_create(s, 1);
    struct server *replica = add_replica(s);
    users_start_for_flood(s);
    assert_false(flood_past_a_stopped_replica(s, replica, users_flood_key));
}

static const char *hashed_key(int n)
{
    const char *key = "h", *id = strchr(users_flood_key(n), ':') + 1;
    for (GChecksumType type = G_CHECKSUM_MD5; type <= G_CHECKSUM_SHA256; type++)
        key = text("%s:%s", key, (char *)rig_keep(g_compute_checksum_for_string(type, id, -1)));
    return key;
}

static void test_stopped_replica_costs_bounded_memory(struct stack *s)
{
    users_create(s, 1);
    struct server *replica = add_replica(s);
    start_for_peak_memory(s, "[{table: shop.users, delete: 'h:<id|md5>:<id|sha1>:<id|sha256>'}]");
    assert_true(flood_past_a_stopped_replica(s, replica, hashed_key));
}

static void test_sweep_follows_the_replica_too(struct stack *s)
{
    users_create(s, 1);
    struct server *replica = add_replica(s);
    start(s, USER_RULES);
    database_sql(replica, "STOP SLAVE");
    cache_fill(s, "user:1", "user:login:abc");
    sql(s, "TRUNCATE users");
    expect_gone(s, "user:1");
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);

    cache_fill(s, "user:1");
    database_sql(replica, "START SLAVE");
    expect_gone(s, "user:1");
    expect_kept(s, "user:login:abc");
}

static void test_check_recommends_gtids_only_without_them(struct stack *s)
{
    users_create(s, 1);
    write_settings(s, USER_RULES);
    struct result result = expect_exit(unstale(s, "check"), 0);
    assert_int_equal(matches(text("%s%s", result.out, result.err), "gtid.mode"), server_is(s->mysql, "mysql-8.0"));
}

static void test_replica_without_gtids(struct stack *s)
{
    struct server *replica = server_start(s->mysql->kind, NULL);
    database_sql(replica,
                 "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root'; START SLAVE",
                 s->mysql->port);
    users_create(s, 2);
    eventually(*database_sql(replica, "SHOW DATABASES LIKE 'shop'") && *database_sql(replica, "SHOW TABLES IN shop"),
               "the replica does not follow");
    list_replica(s, replica);
    start(s, USER_RULES);
    settle(s);
    database_sql(replica, "STOP SLAVE SQL_THREAD");
    users_expect_invalidated(s, 1, 1);
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);

    cache_fill(s, "user:1", "user:2");
    database_sql(replica, "START SLAVE");
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

static void replica_restore(struct stack *s, bool unseen)
{
    users_create(s, 2);
    struct server *replica = add_replica(s);
    const char *data = text("%s/data", replica->dir), *backup = text("%s/backup", replica->dir);
    server_stop(replica);
    expect_exit(process_run(LIST("cp", "-R", data, backup)), 0);
    server_restart(replica);
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);
    await_mark(s, s->redis);

    if (unseen)
        stop(s);
    server_stop(replica);
    folder_remove(data);
    expect_exit(process_run(LIST("mv", backup, data)), 0);
    replica->options = "--skip-slave-start";
    server_restart(replica);
    if (unseen)
        start_again(s);
    await_owed(s);
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);

    assert_string_equal(database_sql(replica, "SELECT version FROM shop.users WHERE id = 1"), "0");
    cache_fill(s, "user:1", "user:2");
    database_sql(replica, "START SLAVE");
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

static void test_replica_restored_from_a_backup(struct stack *s)
{
    replica_restore(s, false);
}

static void test_replica_restored_while_stopped(struct stack *s)
{
    replica_restore(s, true);
}

SCENARIOS(SCENARIO(test_off_for_one_rule, ON_MARIADB), SCENARIO(test_on_for_one_rule, ON_MARIADB),
          SCENARIO(test_survives_a_crash, ON_MARIADB), SCENARIO(test_replica_behind, ON_BOTH),
          SCENARIO(test_unreachable_replica_delays_nothing_else, ON_MARIADB),
          SCENARIO(test_keys_that_wait_for_a_replica_are_packed, ON_MARIADB),
          SCENARIO(test_stopped_replica_costs_bounded_memory, ON_MARIADB),
          SCENARIO(test_replica_restored_from_a_backup, ON_MARIADB),
          SCENARIO(test_sweep_follows_the_replica_too, ON_MARIADB),
          SCENARIO(test_check_recommends_gtids_only_without_them, ON_80 | ON_84),
          SCENARIO(test_log_ends_in_a_binlog_checkpoint, ON_MARIADB), SCENARIO(test_replica_without_gtids, ON_80),
          SCENARIO(test_commit_held_by_semi_sync, ON_BOTH | ON_80),
          SCENARIO(test_replica_restored_while_stopped, ON_MARIADB))
