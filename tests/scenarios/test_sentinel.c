/* Redis under Sentinel. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

static void test_commands_find_the_primary(struct stack *s)
{
    sentinel_start(s, (struct flavour){0});
    users_try_commands(s);
}

static void test_commands_over_tls(struct stack *s)
{
    sentinel_start(s, (struct flavour){.kind = "redis-8", .tls = true});
    users_try_commands(s);
}

static void test_sentinels_have_their_own_credentials(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){.kind = "valkey"});
    redis(group.primary, "ACL SETUSER cache on >for-data ~* +@all");
    redis(group.primary, "CONFIG SET requirepass for-the-rig");
    group.primary->password = "for-the-rig";
    redis(group.sentinel, "SENTINEL SET " SENTINEL_MASTER " auth-pass for-the-rig");
    redis(group.sentinel, "ACL SETUSER watcher on >for-sentinels +sentinel|master +sentinel|get-master-addr-by-name");
    redis(group.sentinel, "ACL SETUSER default off");
    s->redis_settings = text("user: cache, password: for-data, sentinel: {master: " SENTINEL_MASTER ", nodes: ['%s'], "
                             "user: watcher, password: for-sentinels}",
                             group.sentinel->address);
    users_try_commands(s);
}

static void test_check_names_an_unknown_master(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){0});
    users_create(s, 1);
    s->redis_settings = text("sentinel: {master: misspelt, nodes: ['%s']}", group.sentinel->address);
    write_settings(s, USER_RULES);
    expect_check_fails(s, "misspelt");
}

/* Starts unstale on three users. Both nodes then hold their keys, and a mark. */
static struct sentinel_group start_and_cache(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){0});
    users_create(s, 3);
    start(s, USER_RULES);
    keys_fill(s->redis, users_keys(1, 3));
    await_mark(s, group.primary);
    replica_catch_up(group.replica, group.primary);
    return group;
}

static void test_change_during_a_failover(struct stack *s)
{
    struct sentinel_group group = start_and_cache(s);
    server_kill(group.primary);
    users_change(s, 1, 1);
    sentinel_await_failover(s, &group);
    expect_gone(s, "user:1");
    users_expect_invalidated(s, 2, 2);
    expect_kept(s, "user:3");
}

/* A frozen primary closes no connection, so only the sentinel or a timeout can tell. */
static void test_frozen_primary(struct stack *s)
{
    struct sentinel_group group = start_and_cache(s);
    server_freeze(group.primary);
    users_change(s, 1, 1);
    sentinel_await_failover(s, &group);
    gint64 promoted = g_get_monotonic_time();
    expect_gone(s, "user:1");
    report_time("a frozen primary was left", promoted);
    expect_kept(s, "user:2");
}

static void test_demoted_node_gets_no_writes(struct stack *s)
{
    struct sentinel_group group = start_and_cache(s);
    /* The old primary never hears of its demotion: it keeps its clients and accepts their writes. */
    redis(group.primary, "ACL SETUSER default -slaveof -replicaof -client");
    eventually(redis_try(group.sentinel, "SENTINEL FAILOVER " SENTINEL_MASTER)->type == REDIS_REPLY_STATUS,
               "the sentinel refuses to fail over");
    sentinel_await_failover(s, &group);
    users_expect_invalidated(s, 1, 1);

    users_expect_invalidated(s, 2, 2);
    expect_kept(s, "user:3");
    keys_expect_present(group.primary, LIST("user:2"));
}

static void test_deletes_go_on_without_sentinels(struct stack *s)
{
    struct sentinel_group group = start_and_cache(s);
    server_kill(group.sentinel);
    await_mark(s, group.primary);
    users_expect_invalidated(s, 1, 1);
    expect_kept(s, "user:2");
}

static void test_promoted_replica_was_cut_off(struct stack *s)
{
    struct sentinel_group group = start_and_cache(s);
    replica_cut_off(group.replica);

    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    settle(s);
    keys_expect_present(group.replica, LIST("user:1"));

    server_kill(group.primary);
    sentinel_await_failover(s, &group);
    gint64 promoted = g_get_monotonic_time();
    expect_gone(s, "user:1");
    report_time("the key revived by a Sentinel failover was gone", promoted);
    expect_kept(s, "user:2");
}

/* A sentinel that missed the failover still names the old primary, which is by now a replica that accepts writes. */
static void test_outdated_sentinel_is_not_believed(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){0});
    redis(group.replica, "CONFIG SET replica-read-only no");
    struct server *outdated = server_start(
        "redis", text("--sentinel 'sentinel monitor " SENTINEL_MASTER " 127.0.0.1 %d 2'", group.replica->port));
    /* Sentinels hear of each other through the data nodes. */
    redis(group.replica, "ACL SETUSER default resetchannels");
    s->redis_settings = text("sentinel: {master: " SENTINEL_MASTER ", nodes: ['%s', '%s']}", outdated->address,
                             group.sentinel->address);
    users_try_commands(s);
}

SCENARIOS(SCENARIO(test_commands_find_the_primary, ON_MARIADB), SCENARIO(test_commands_over_tls, ON_MARIADB),
          SCENARIO(test_sentinels_have_their_own_credentials, ON_MARIADB),
          SCENARIO(test_check_names_an_unknown_master, ON_MARIADB), SCENARIO(test_change_during_a_failover, ON_MARIADB),
          SCENARIO(test_frozen_primary, ON_MARIADB), SCENARIO(test_demoted_node_gets_no_writes, ON_MARIADB),
          SCENARIO(test_deletes_go_on_without_sentinels, ON_MARIADB),
          SCENARIO(test_promoted_replica_was_cut_off, ON_MARIADB),
          SCENARIO(test_outdated_sentinel_is_not_believed, ON_MARIADB))
