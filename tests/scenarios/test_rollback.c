/* Redis undoes deletes that it had acknowledged. The Sentinel, Cluster and Kafka scenarios have their own cases. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <string.h>
#include <unistd.h>

/* user:1 is to be changed, user:2 never is, and user:3 was changed and cached anew before the snapshot. */
static void start_and_cache(struct stack *s, const char *redis_options)
{
    standalone_start(s, (struct flavour){0}, redis_options);
    users_create(s, 3);
    start(s, USER_RULES);
    users_expect_invalidated(s, 3, 3);
    cache_refill(s, "user:1", "user:2", "user:3");
    await_mark(s, s->redis);
}

static void snapshot_then_change(struct stack *s)
{
    start_and_cache(s, "");
    redis(s->redis, "SAVE");
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    settle(s);
}

static void crash_redis(struct stack *s)
{
    server_kill(s->redis);
    server_restart(s->redis);
}

static void expect_only_the_lost_range(struct stack *s)
{
    expect_gone(s, "user:1");
    expect_kept(s, "user:2", "user:3");
    assert_int_equal(redis_calls(s->redis, "scan"), 0);
}

static void test_older_snapshot(struct stack *s)
{
    snapshot_then_change(s);
    crash_redis(s);
    gint64 restarted = g_get_monotonic_time();
    expect_gone(s, "user:1");
    report_time("the key revived by a restart was gone", restarted);
    expect_only_the_lost_range(s);
}

static void test_same_snapshot_twice(struct stack *s)
{
    snapshot_then_change(s);
    for (int i = 0; i < 2; i++) {
        crash_redis(s);
        expect_only_the_lost_range(s);
    }
}

static void test_while_unstale_is_stopped(struct stack *s)
{
    snapshot_then_change(s);
    stop(s);
    crash_redis(s);
    keys_expect_present(s->redis, LIST("user:1"));
    start_again(s);
    expect_only_the_lost_range(s);
}

static void test_crash_during_the_repair(struct stack *s)
{
    struct proxy *link = stack_proxy_mysql(s);
    snapshot_then_change(s);
    proxy_cut(link);
    crash_redis(s);
    await_owed(s);
    crash(s);

    proxy_resume(link);
    start_again(s);
    expect_only_the_lost_range(s);
}

static void test_append_only_file_loses_its_tail(struct stack *s)
{
    start_and_cache(s, "--appendonly yes");
    const char *path = text("%s/appendonlydir/appendonly.aof.1.incr.aof", s->redis->dir);
    size_t size = strlen(file_read(path));
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    await_mark(s, s->redis);

    server_kill(s->redis);
    assert_int_equal(truncate(path, (off_t)size), 0);
    server_restart(s->redis);
    expect_only_the_lost_range(s);
}

static void test_purged_range_is_swept(struct stack *s)
{
    start_and_cache(s, "");
    cache_fill(s, "user:login:abc");
    redis(s->redis, "SAVE");
    users_change(s, 1, 1);
    settle(s);
    database_purge(s->mysql);

    crash_redis(s);
    expect_gone(s, "user:1", "user:2");
    expect_kept(s, "user:login:abc");
}

static void test_snapshot_from_before_the_first_mark(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    cache_fill(s, "user:1", "user:login:abc");
    redis(s->redis, "SAVE");
    users_create(s, 1);
    start(s, USER_RULES);
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    await_mark(s, s->redis);

    crash_redis(s);
    expect_gone(s, "user:1");
    expect_kept(s, "user:login:abc");
}

static void test_undone_second_delete(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    users_create(s, 2);
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);

    /* The snapshot holds a mark from after the first delete, and the stale value that the second is for. */
    cache_fill(s, "user:1", "user:2");
    long marks = redis_calls(s->redis, "set");
    eventually(redis_calls(s->redis, "set") > marks, "no mark is written");
    redis(s->redis, "SAVE");
    expect_gone(s, "user:1");
    settle(s);

    crash_redis(s);
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

static void test_undone_sweep(struct stack *s)
{
    start_and_cache(s, "");
    cache_fill(s, "user:login:abc");
    redis(s->redis, "SAVE");
    sql(s, "TRUNCATE users");
    expect_gone(s, "user:1", "user:2");
    settle(s);

    crash_redis(s);
    expect_gone(s, "user:1", "user:2");
    expect_kept(s, "user:login:abc");
}

static void test_clean_restart_causes_no_sweep(struct stack *s)
{
    start_and_cache(s, "--save 3600 1");
    server_restart(s->redis);
    await_mark(s, s->redis);
    users_change(s, 1, 1);
    expect_only_the_lost_range(s);
}

static void test_evicted_mark_causes_no_sweep(struct stack *s)
{
    start_and_cache(s, "");
    redis(s->redis, "UNLINK %s", redis(s->redis, "KEYS unstale:*")->element[0]->str);
    redis(s->redis, "CLIENT KILL TYPE normal");
    eventually(keys_count(s->redis, "unstale:*") == 1, "the mark is not written again");
    users_change(s, 1, 1);
    expect_only_the_lost_range(s);
}

static void test_sidecars_of_two_shards_share_a_redis(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    struct stack *other = stack_twin(s);
    other->mysql = server_start("mariadb", NULL);
    database_prepare(other->mysql);
    struct stack *shards[] = {s, other};
    for (int i = 0; i < 2; i++) {
        users_create(shards[i], 3);
        start(shards[i], USER_RULES);
    }
    cache_fill(s, "user:1", "user:2", "user:3");
    eventually(keys_count(s->redis, "unstale:*") == 2, "each sidecar needs a mark of its own");
    redis(s->redis, "SAVE");
    for (int i = 0; i < 2; i++) {
        users_change(shards[i], i + 1, i + 1);
        settle(shards[i]);
    }

    crash_redis(s);
    expect_gone(s, "user:1", "user:2");
    settle(other);
    expect_kept(s, "user:3");
}

SCENARIOS(SCENARIO(test_older_snapshot, ON_BOTH | ON_80), SCENARIO(test_same_snapshot_twice, ON_MARIADB),
          SCENARIO(test_while_unstale_is_stopped, ON_MARIADB), SCENARIO(test_crash_during_the_repair, ON_MARIADB),
          SCENARIO(test_append_only_file_loses_its_tail, ON_MARIADB), SCENARIO(test_purged_range_is_swept, ON_BOTH),
          SCENARIO(test_snapshot_from_before_the_first_mark, ON_MARIADB),
          SCENARIO(test_undone_second_delete, ON_MARIADB), SCENARIO(test_undone_sweep, ON_MARIADB),
          SCENARIO(test_clean_restart_causes_no_sweep, ON_MARIADB),
          SCENARIO(test_evicted_mark_causes_no_sweep, ON_MARIADB),
          SCENARIO(test_sidecars_of_two_shards_share_a_redis, ON_MARIADB))
