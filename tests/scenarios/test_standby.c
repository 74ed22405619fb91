/* Instances of one ha_group. `s` starts as the active one. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <string.h>

static void await_role(struct stack *s, const char *role)
{
    eventually(strcmp(status_text(s, "role"), role) == 0, "the role is %s, not %s", status_text(s, "role"), role);
}

static struct stack *start_standby(const struct stack *s, const char *rules)
{
    struct stack *standby = stack_twin(s);
    start(standby, rules);
    await_role(standby, "standby");
    return standby;
}

static void start_active(struct stack *s, const char *rules)
{
    s->more_settings = text("ha_group: shop\n%s", s->more_settings ? s->more_settings : "");
    users_create(s, 3);
    start(s, rules);
    await_role(s, "active");
    eventually(keys_count(s->redis, "unstale:*mark*") > 0, "no mark is written");
}

static struct stack *start_pair(struct stack *s)
{
    start_active(s, USER_RULES);
    return start_standby(s, USER_RULES);
}

/* The holder's second deletes never fall due, so they are sure to be pending whenever it dies. */
static struct stack *start_pair_with_slow_holder(struct stack *s)
{
    s->second_delete = "1h";
    start_active(s, USER_RULES);
    s->second_delete = "50ms";
    return start_standby(s, USER_RULES);
}

static const char *lock_name(struct stack *s)
{
    const redisReply *keys = redis(s->redis, "KEYS unstale:*lock*");
    assert_int_equal(keys->elements, 1);
    return keys->element[0]->str;
}

static void test_holder_keeps_the_lock(struct stack *s)
{
    struct stack *standby = start_pair(s);
    const char *lock = lock_name(s), *owner = redis(s->redis, "GET %s", lock)->str;
    long long ttl_ms = redis(s->redis, "PTTL %s", lock)->integer;
    assert_in_range(ttl_ms, 1, 5000);

    gint64 after_expiry = g_get_monotonic_time() + (ttl_ms + 500) * 1000;
    while (g_get_monotonic_time() < after_expiry) {
        users_expect_invalidated(s, 1, 1);
        assert_string_equal(status_text(standby, "role"), "standby");
        g_usleep(100000);
    }
    assert_string_equal(redis(s->redis, "GET %s", lock)->str, owner);
    assert_int_equal(status_number(standby, "rules.0.keys"), 0);
    expect_exit(unstale(standby, "status"), 0);
}

static void test_takeover_after_a_crash(struct stack *s)
{
    struct stack *standby = start_pair(s);
    cache_fill(s, "user:1", "user:3");
    crash(s);
    gint64 crashed = g_get_monotonic_time();
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    report_time("the standby took over from a crash", crashed);
    expect_log(standby, "\\bactive\\b");

    /* The old holder comes back as the standby, and can take over in its turn. */
    start_again(s);
    await_role(s, "standby");
    users_expect_invalidated(standby, 2, 2);
    expect_kept(standby, "user:3");
    stop(standby);
    users_expect_invalidated(s, 1, 1);
    expect_kept(s, "user:3");
}

static void test_takeover_after_a_clean_stop(struct stack *s)
{
    struct stack *standby = start_pair(s);
    const char *lock = lock_name(s), *owner = redis(s->redis, "GET %s", lock)->str;
    cache_fill(s, "user:1", "user:3");
    stop(s);
    gint64 stopped = g_get_monotonic_time();
    assert_true(g_strcmp0(redis(s->redis, "GET %s", lock)->str, owner) != 0);
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    report_time("the standby took over from a clean stop", stopped);
    expect_kept(standby, "user:3");
}

static void test_new_instance_resumes_for_a_dead_group(struct stack *s)
{
    start_active(s, USER_RULES);
    cache_fill(s, "user:1", "user:3");
    stop(s);
    users_change(s, 1, 1);

    struct stack *successor = stack_twin(s);
    start(successor, USER_RULES);
    expect_gone(s, "user:1");
    expect_kept(successor, "user:3");
}

static void test_pending_second_delete_is_taken_over(struct stack *s)
{
    struct stack *standby = start_pair_with_slow_holder(s);
    users_expect_invalidated(s, 1, 1);
    /* Long enough for a mark that wrongly passed the change to be written. */
    g_usleep(1200000);
    crash(s);
    cache_fill(s, "user:1", "user:3");
    expect_gone(s, "user:1");
    expect_kept(standby, "user:3");
}

static void test_unfinished_sweep_is_taken_over(struct stack *s)
{
    s->more_settings = "sweep_rate: 1000\n";
    start_active(s, USER_RULES);
    s->more_settings = "ha_group: shop\n";
    struct stack *standby = start_standby(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, 10000);
    cache_fill(s, "user:login:abc");

    sql(s, "TRUNCATE users");
    eventually(keys_count(s->redis, "user:[0-9]*") < 7900, "the sweep does not get on");
    crash(s);
    assert_true(keys_count(s->redis, "user:[0-9]*") > 0);
    eventually(keys_count(s->redis, "user:[0-9]*") == 0, "the sweep is not finished");
    expect_kept(standby, "user:login:abc");
}

static void test_old_holder_cannot_touch_the_new_lock(struct stack *s)
{
    struct stack *standby = start_pair(s);
    process_signal(s->sidecar, SIGSTOP);
    await_role(standby, "active");
    const char *lock = lock_name(s), *owner = redis(s->redis, "GET %s", lock)->str;

    process_signal(s->sidecar, SIGCONT);
    await_role(s, "standby");
    stop(s);
    assert_string_equal(redis(s->redis, "GET %s", lock)->str, owner);
    cache_fill(s, "user:3");
    users_expect_invalidated(standby, 1, 1);
    expect_kept(standby, "user:3");
}

static void test_holder_works_on_without_the_lock_server(struct stack *s)
{
    struct server *pages = server_start("redis", NULL);
    struct proxy *link = stack_proxy_redis(s);
    s->more_settings = text("targets: {pages: {url: 'redis://%s'}}\n", pages->address);
    start_active(s, "[{table: shop.users, target: [redis, pages], delete: 'user:<id>'}]");
    const char *lock = lock_name(s);
    cache_fill(s, "user:1", "user:3");
    keys_fill(pages, LIST("user:1"));

    proxy_cut(link);
    expect_gone(s, lock);
    users_change(s, 1, 1);
    keys_expect_gone(pages, LIST("user:1"));
    assert_string_equal(status_text(s, "role"), "active");

    proxy_resume(link);
    expect_gone(s, "user:1");
    expect_kept(s, "user:3");
    eventually(key_exists(s->redis, lock), "the lock is not taken again");
}

static void test_groups_are_independent(struct stack *s)
{
    struct stack *other = stack_twin(s);
    start_active(s, USER_RULES);
    other->more_settings = "ha_group: reports\n";
    start(other, "[{table: shop.users, delete: 'report:<id>'}]");
    await_role(other, "active");
    cache_fill(s, "user:1", "report:1", "report:2");
    users_change(s, 1, 1);
    expect_gone(s, "user:1", "report:1");
    expect_kept(other, "report:2");
}

static void test_takeover_on_a_cluster(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct stack *standby = start_pair(s);
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        eventually(keys_count(cluster.shards[i], "unstale:*mark*") > 0, "a shard has no mark");
    keys_fill(s->redis, users_keys(1, 40));
    stop(s);
    sql(s, "INSERT INTO users (id) SELECT seq FROM seq_21_to_40");
    keys_expect_gone(s->redis, users_keys(21, 40));
    settle(standby);
    keys_expect_present(s->redis, users_keys(1, 20));
}

static void test_removals_owed_to_a_dead_target_are_taken_over(struct stack *s)
{
    const char *rules = "[{table: shop.users, target: [redis, pages], delete: 'user:<id>'}]";
    struct server *pages = server_start("redis", NULL);
    struct proxy *link = proxy_start(pages);
    s->more_settings = text("targets: {pages: {url: 'redis://127.0.0.1:%d'}}\n", proxy_port(link));
    start_active(s, rules);
    struct stack *standby = start_standby(s, rules);
    keys_fill(pages, LIST("user:1", "user:3"));
    await_mark(s, pages);
    proxy_cut(link);
    users_expect_invalidated(s, 1, 1);
    stop(s);

    /* The dead target must not keep the standby from serving the living one. */
    users_expect_invalidated(standby, 2, 2);
    proxy_resume(link);
    keys_expect_gone(pages, LIST("user:1"));
    settle(standby);
    keys_expect_present(pages, LIST("user:3"));
}

static void test_open_xa_is_taken_over(struct stack *s)
{
    struct stack *standby = start_pair(s);
    sql(s, "XA START 'x'; UPDATE users SET version = 1 WHERE id = 1; XA END 'x'; XA PREPARE 'x'");
    await_mark(s, s->redis);
    stop(s);
    await_role(standby, "active");
    cache_refill(standby, "user:1", "user:login:abc");
    sql(s, "XA COMMIT 'x'");
    expect_gone(s, "user:1");
    expect_kept(standby, "user:login:abc");
}

static void test_takeover_from_an_emptied_redis(struct stack *s)
{
    struct stack *standby = start_pair(s);
    /* Or it could take over before Redis is emptied. */
    process_signal(standby->sidecar, SIGSTOP);
    crash(s);
    /* With the mark gone too, nothing says where the holder had got to. */
    users_change(s, 1, 1);
    redis(s->redis, "EVAL %s 0", "redis.call('FLUSHALL') redis.call('MSET', 'user:1', 1, 'user:login:abc', 1)");
    process_signal(standby->sidecar, SIGCONT);
    expect_gone(s, "user:1");
    expect_kept(standby, "user:login:abc");
}

/* The holder reads a change that the next MySQL primary lacks, and an application caches it. The holder's second
 * deletes and sweeps never fall due, so its mark stays at a position that both servers have. Returns the standby. */
static struct stack *cache_a_doomed_change(struct stack *s)
{
    struct server *next = server_start("mariadb", "--log-slave-updates");
    database_follow(next, s->mysql, 0);
    s->mysql_settings = text("hosts: ['%s', '%s'], " MYSQL_LOGIN, s->mysql->address, next->address);
    database_catch_up(next, s->mysql);
    struct stack *standby = start_pair_with_slow_holder(s);
    database_catch_up(next, s->mysql);
    database_unfollow(next);

    users_expect_invalidated(s, 1, 1);
    cache_fill(s, "user:1", "user:login:abc");
    return standby;
}

/* Marks are written every second. */
static void crash_after_the_next_mark(struct stack *s)
{
    g_usleep(2 * G_USEC_PER_SEC);
    crash(s);
}

static void test_sweep_for_lost_transactions_is_taken_over(struct stack *s)
{
    struct stack *standby = cache_a_doomed_change(s);
    server_kill(s->mysql);
    expect_log(s, "sweep");
    crash_after_the_next_mark(s);
    expect_gone(s, "user:1");
    expect_kept(standby, "user:login:abc");
}

static void test_holder_dies_with_its_mysql(struct stack *s)
{
    struct stack *standby = cache_a_doomed_change(s);
    crash_after_the_next_mark(s);
    server_kill(s->mysql);
    expect_gone(s, "user:1");
    expect_kept(standby, "user:login:abc");
}

static void test_standby_restarts_after_a_column_is_dropped(struct stack *s)
{
    const char *rules = "[{table: shop.users, delete: ['user:<id>', 'version:<version>']}]";
    start_active(s, rules);
    struct stack *standby = start_standby(s, rules);
    eventually(*file_read(text("%s/schema.json", standby->state_dir)), "the standby saves no schema");
    stop(standby);
    sql(s, "ALTER TABLE users DROP version");
    start_again(standby);
    cache_refill(s, "user:4");
    stop(s);
    sql(s, "INSERT INTO users VALUES (4)");
    expect_gone(s, "user:4");
    stop(standby);
    start_again(standby);
}

static void test_former_holder_does_not_go_back_to_its_checkpoint(struct stack *s)
{
    struct stack *other = start_pair(s);
    stop(s);
    await_role(other, "active");
    start_again(s);
    eventually(!*file_read(text("%s/checkpoint.json", s->state_dir)), "the standby keeps its checkpoint");
    stop(s);
    users_change(s, 1, 1);
    database_purge(s->mysql);
    await_mark(other, s->redis);
    stop(other);

    cache_fill(s, "user:2", "user:3");
    users_change(s, 2, 2);
    start_again(s);
    expect_gone(s, "user:2");
    expect_kept(s, "user:3");
}

static void test_standby_that_leaves_its_group_misses_nothing(struct stack *s)
{
    struct stack *standby = start_pair(s);
    eventually(*file_read(text("%s/schema.json", standby->state_dir)), "the standby saves no schema");
    stop(standby);
    stop(s);
    cache_fill(s, "user:1", "user:count");
    users_change(s, 1, 1);
    standby->more_settings = NULL;
    start(standby, USER_RULES);
    expect_gone(s, "user:1");
    expect_kept(standby, "user:count");
}

SCENARIOS(SCENARIO(test_holder_keeps_the_lock, ON_MARIADB), SCENARIO(test_takeover_after_a_crash, ON_BOTH),
          SCENARIO(test_takeover_after_a_clean_stop, ON_MARIADB),
          SCENARIO(test_new_instance_resumes_for_a_dead_group, ON_MARIADB),
          SCENARIO(test_pending_second_delete_is_taken_over, ON_MARIADB),
          SCENARIO(test_unfinished_sweep_is_taken_over, ON_MARIADB),
          SCENARIO(test_old_holder_cannot_touch_the_new_lock, ON_MARIADB),
          SCENARIO(test_holder_works_on_without_the_lock_server, ON_MARIADB),
          SCENARIO(test_groups_are_independent, ON_MARIADB), SCENARIO(test_takeover_on_a_cluster, ON_MARIADB),
          SCENARIO(test_removals_owed_to_a_dead_target_are_taken_over, ON_MARIADB),
          SCENARIO(test_sweep_for_lost_transactions_is_taken_over, ON_MARIADB),
          SCENARIO(test_holder_dies_with_its_mysql, ON_MARIADB), SCENARIO(test_open_xa_is_taken_over, ON_MARIADB),
          SCENARIO(test_takeover_from_an_emptied_redis, ON_MARIADB),
          SCENARIO(test_standby_restarts_after_a_column_is_dropped, ON_MARIADB),
          SCENARIO(test_former_holder_does_not_go_back_to_its_checkpoint, ON_MARIADB),
          SCENARIO(test_standby_that_leaves_its_group_misses_nothing, ON_MARIADB))
