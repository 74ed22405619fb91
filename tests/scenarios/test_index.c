/* The key index answers delete_matching without a scan, and no fault of it leaves a key stale. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#define LIST_RULES "[{table: shop.users, delete_matching: 'list:<id>:*'}]"
#define OLD_ACL "~list:* ~unstale:* +ping +unlink +scan +get +set +info"
#define INDEX_ACL " +exists +client|id +client|tracking +subscribe &__redis__:invalidate"

static void await_indexed(struct stack *s)
{
    eventually(g_str_equal(status_text(s, "index.patterns.0.indexed"), "true"), "the pattern is not indexed: %s",
               status_text(s, "index.patterns.0.reason"));
}

static void await_first_try(struct stack *s)
{
    eventually(!matches(status_text(s, "index.patterns.0.reason"), "loading"), "the index is still loading");
}

static void await_load_after(struct stack *s, double loads)
{
    eventually(status_number(s, "index.loads") > loads, "the index is not loaded again");
    await_indexed(s);
}

static void start_indexed(struct stack *s)
{
    users_create(s, 20);
    start(s, LIST_RULES);
    await_indexed(s);
}

static const char *const *pages_of(int id)
{
    const char **keys = rig_keep(g_new0(const char *, 9));
    for (int i = 0; i < 8; i++)
        keys[i] = text("list:%d:page:%d", id, i);
    return keys;
}

/* The pages are cached already. */
static void expect_change_takes(struct stack *s, int id)
{
    cache_fill(s, "list:20:page:1");
    users_change(s, id, id);
    keys_expect_gone(s->redis, pages_of(id));
    expect_kept(s, "list:20:page:1");
}

static void expect_lookup(struct stack *s, int id)
{
    settle(s);
    await_indexed(s);
    double passes = status_number(s, "sweeps.passes"), lookups = status_number(s, "index.lookups");
    keys_fill(s->redis, pages_of(id));
    expect_change_takes(s, id);
    assert_int_equal(status_number(s, "sweeps.passes"), passes);
    assert_true(status_number(s, "index.lookups") > lookups);
}

static void test_patterns_need_no_scan(struct stack *s)
{
    s->more_settings = "sweep_rate: 1";
    s->redis_settings = text("url: 'redis://%s', protect: ['list:1:kept']", s->redis->address);
    keys_fill_range(s->redis, "list:1:old:", 1, 5000);
    keys_fill_range(s->redis, "other:", 1, 5000);
    start_indexed(s);
    assert_int_equal(status_number(s, "index.keys"), 5000);
    long scans = redis_calls(s->redis, "scan");
    cache_fill(s, "list:1:kept", "list:11:page", "list:1", "source");
    redis(s->redis, "RENAME source list:1:renamed");
    redis(s->redis, "EVAL %s 1 list:1:scripted", "return redis.call('RPUSH', KEYS[1], 'a')");
    users_change(s, 1, 1);
    expect_kept(s, "list:1:kept", "list:11:page", "list:1");
    assert_int_equal(keys_count(s->redis, "list:1:*"), 1);
    assert_int_equal(status_number(s, "rules.0.hits"), 5002);
    assert_int_equal(redis_calls(s->redis, "scan"), scans);
    expect_match(unstale(s, "status").out, "^pattern +'list:\\*:\\*' in \"redis\" is indexed");
}

static void test_on_other_servers(struct stack *s)
{
    standalone_start(s, (struct flavour){.kind = "redis-8", .tls = true}, "");
    start_indexed(s);
    expect_lookup(s, 1);
    stop(s);
    cluster_start(s, (struct flavour){.kind = "valkey"});
    start(s, LIST_RULES);
    expect_lookup(s, 2);
}

static void test_keys_written_around_the_commit(struct stack *s)
{
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    start_indexed(s);
    for (int id = 1; id < 20; id++) {
        cache_fill(s, text("list:%d:before", id));
        users_change(s, id, id);
        cache_fill(s, text("list:%d:after", id));
    }
    settle(s);
    assert_int_equal(keys_count(s->redis, "list:*"), 0);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

/* With no second delete, only the first one's PING can find out that notices are missing. */
static void test_a_notice_that_never_comes(struct stack *s)
{
    s->second_delete = "off";
    struct proxy *proxy = stack_proxy_redis(s);
    start_indexed(s);
    proxy_silence_at(proxy, "list:1:page:0");
    keys_fill(s->redis, pages_of(1));
    expect_change_takes(s, 1);
    expect_lookup(s, 2);
}

static void test_keys_that_are_gone_leave_the_index(struct stack *s)
{
    start_indexed(s);
    keys_fill_range(s->redis, "list:1:", 1, 3000);
    keys_fill_range(s->redis, "list:2:", 1, 3000);
    eventually(status_number(s, "index.keys") == 6000, "the keys are not indexed");
    redis(s->redis, "EVAL %s 0", "for i = 1, 3000 do redis.call('PEXPIRE', 'list:2:' .. i, 200) end");
    redis(s->redis, "EVAL %s 0", "redis.call('SET', 'list:3:brief', 1) redis.call('DEL', 'list:3:brief')");
    redis(s->redis, "EVAL %s 0", "redis.call('SELECT', 5) redis.call('SET', 'list:4:elsewhere', 1)");
    users_change(s, 1, 1);
    eventually(status_number(s, "index.bytes") == 0, "the index keeps keys that are gone");
    assert_int_equal(status_number(s, "index.loads"), 1);
}

static void test_keys_that_come_and_go_stay_indexed(struct stack *s)
{
    start_indexed(s);
    for (gint64 end = deadline_in(1); g_get_monotonic_time() < end;) {
        redis(s->redis, "EVAL %s 0", "for i = 1, 600 do redis.call('DEL', 'list:1:' .. i) end");
        keys_fill_range(s->redis, "list:1:", 1, 600);
    }
    users_change(s, 1, 1);
    settle(s);
    assert_int_equal(keys_count(s->redis, "list:*"), 0);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static void test_lost_connections(struct stack *s)
{
    struct proxy *proxy = stack_proxy_redis(s);
    start_indexed(s);
    redis(s->redis, "CLIENT KILL TYPE pubsub");
    keys_fill(s->redis, pages_of(1));
    expect_change_takes(s, 1);
    await_indexed(s);
    proxy_cut(proxy);
    keys_fill(s->redis, pages_of(2));
    proxy_resume(proxy);
    await_load_after(s, 2);
    expect_change_takes(s, 2);
    expect_lookup(s, 3);
}

static void test_flush_of_another_db_and_of_ours(struct stack *s)
{
    start_indexed(s);
    keys_fill(s->redis, pages_of(1));
    redis(s->redis, "SELECT 5");
    redis(s->redis, "FLUSHDB");
    redis(s->redis, "SELECT 0");
    await_load_after(s, 1);
    expect_change_takes(s, 1);
    redis(s->redis, "FLUSHALL");
    await_load_after(s, 2);
    assert_int_equal(status_number(s, "index.keys"), 0);
    expect_lookup(s, 2);
}

static void test_swapdb(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    redis(s->redis, "SELECT 5");
    keys_fill(s->redis, pages_of(1));
    redis(s->redis, "SELECT 0");
    start_indexed(s);
    redis(s->redis, "SWAPDB 0 5");
    expect_change_takes(s, 1);
    expect_lookup(s, 2);
}

static void test_restores(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--enable-debug-command yes");
    start_indexed(s);
    keys_fill(s->redis, list_join(pages_of(1), pages_of(2)));
    await_mark(s, s->redis);
    redis(s->redis, "SAVE");
    expect_change_takes(s, 1);
    redis(s->redis, "DEL list:2:page:0");
    eventually(status_number(s, "index.keys") == 8, "the index keeps keys that are gone");
    await_mark(s, s->redis);

    redis(s->redis, "DEBUG RELOAD NOSAVE");
    keys_expect_gone(s->redis, pages_of(1));
    await_indexed(s);
    expect_change_takes(s, 2);

    server_kill(s->redis);
    server_restart(s->redis);
    keys_expect_gone(s->redis, list_join(pages_of(1), pages_of(2)));
    expect_lookup(s, 3);
}

static void test_full_index(struct stack *s)
{
    s->redis_settings = text("url: 'redis://%s', index_memory: 16KB", s->redis->address);
    start_indexed(s);
    keys_fill_range(s->redis, "list:2:", 1, 5000);
    keys_fill(s->redis, pages_of(1));
    expect_change_takes(s, 1);
    expect_match(status_text(s, "index.patterns.0.reason"), "index_memory");
    assert_int_equal(status_number(s, "index.bytes"), 0);
    await_healthy(s);
}

static void test_acl_that_refuses_some_of_it(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    s->redis_settings = text("url: 'redis://sidecar:secret@%s'", s->redis->address);
    users_create(s, 20);
    for (const char *const *acl = LIST(OLD_ACL, OLD_ACL INDEX_ACL " -client|tracking",
                                       OLD_ACL INDEX_ACL " resetchannels", OLD_ACL INDEX_ACL " -exists");
         *acl; acl++) {
        redis(s->redis, text("ACL SETUSER sidecar reset on >secret %s", *acl));
        start(s, LIST_RULES);
        await_first_try(s);
        keys_fill(s->redis, pages_of(1));
        expect_change_takes(s, 1);
        expect_log(s, "warning.*no key index.*NOPERM");
        expect_no_match(process_log(s->sidecar), "\\berror\\b");
        await_healthy(s);
        expect_match(expect_exit(unstale(s, "check"), 0).out, "cannot be indexed.*NOPERM.*scan of all \\d+ keys");
        stop(s);
    }
    start_again(s);
    await_first_try(s);
    cache_fill(s, "list:3:page");
    expect_log(s, "no key index");
    redis(s->redis, "ACL SETUSER sidecar reset on >secret " OLD_ACL INDEX_ACL);
    hang_up(s, "reloaded");
    expect_lookup(s, 2);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "will be indexed");
}

static void test_server_without_tracking(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--rename-command CLIENT hidden");
    users_create(s, 20);
    start(s, LIST_RULES);
    await_first_try(s);
    keys_fill(s->redis, pages_of(1));
    expect_change_takes(s, 1);
    expect_match(status_text(s, "index.patterns.0.reason"), "refuses CLIENT");
}

static void test_reload_with_other_patterns(struct stack *s)
{
    start_indexed(s);
    cache_fill(s, "feed:1:a", "1:any:a", "feed:2:a");
    write_settings(s, "[{table: shop.users, delete_matching: ['feed:<id>:*', '<id>:any:*']}]");
    hang_up(s, "reloaded");
    await_indexed(s);
    users_change(s, 1, 1);
    expect_gone(s, "feed:1:a", "1:any:a");
    expect_kept(s, "feed:2:a");
    expect_match(status_text(s, "index.patterns.1.reason"), "fixed text");
}

static void test_backends_of_a_proxy(struct stack *s)
{
    struct proxy *proxy = proxy_start(s->redis);
    s->redis_settings = text("url: 'redis://127.0.0.1:%d', backends: ['%s']", proxy_port(proxy), s->redis->address);
    start_indexed(s);
    expect_lookup(s, 1);
}

static void test_sentinel_failover(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){0});
    start_indexed(s);
    keys_fill(s->redis, list_join(pages_of(1), pages_of(2)));
    await_mark(s, group.primary);
    replica_catch_up(group.replica, group.primary);
    replica_cut_off(group.replica);
    expect_change_takes(s, 1);
    server_kill(group.primary);
    sentinel_await_failover(s, &group);
    keys_expect_gone(s->redis, pages_of(1));
    expect_change_takes(s, 2);
    expect_lookup(s, 3);
}

static void test_cluster_failover(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *replica = cluster_add_replica(&cluster, cluster.shards[0]);
    start_indexed(s);
    expect_lookup(s, 1);
    await_mark(s, cluster.shards[0]);
    redis(replica, "CLUSTER FAILOVER");
    cluster_await_failover(s, replica);
    keys_fill(s->redis, pages_of(2));
    expect_change_takes(s, 2);
    expect_log(s, text("has loaded \\d+ keys from %s", replica->address));
    expect_lookup(s, 3);
}

static struct server *owner_of(const struct cluster *cluster, const char *key)
{
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        if (keys_count(cluster->shards[i], key))
            return cluster->shards[i];
    rig_fail("no shard has %s", key);
}

static void test_reshard(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    start_indexed(s);
    keys_fill(s->redis, pages_of(1));
    struct server *from = owner_of(&cluster, "list:1:page:0"), *to = cluster.shards[from == cluster.shards[0]];
    int slot = cluster_slot(from, "list:1:page:0");
    slot_begin_move(slot, from, to);
    slot_move_keys(slot, from, to);
    expect_change_takes(s, 1);
    slot_end_move(slot, from, to);
    await_load_after(s, CLUSTER_SHARDS);

    /* An empty slot goes to a new node, so the old one announces nothing. */
    struct server *added = cluster_add_node(&cluster);
    slot_move(slot, to, added);
    keys_fill(s->redis, pages_of(1));
    assert_int_equal(keys_count(added, "list:1:page:0"), 1);
    expect_change_takes(s, 1);
    expect_lookup(s, 1);
}

SCENARIOS(SCENARIO(test_patterns_need_no_scan, ON_MARIADB), SCENARIO(test_on_other_servers, ON_MARIADB),
          SCENARIO(test_keys_written_around_the_commit, ON_MARIADB),
          SCENARIO(test_a_notice_that_never_comes, ON_MARIADB),
          SCENARIO(test_keys_that_are_gone_leave_the_index, ON_MARIADB),
          SCENARIO(test_keys_that_come_and_go_stay_indexed, ON_MARIADB), SCENARIO(test_lost_connections, ON_MARIADB),
          SCENARIO(test_flush_of_another_db_and_of_ours, ON_MARIADB), SCENARIO(test_swapdb, ON_MARIADB),
          SCENARIO(test_restores, ON_MARIADB), SCENARIO(test_full_index, ON_MARIADB),
          SCENARIO(test_acl_that_refuses_some_of_it, ON_MARIADB), SCENARIO(test_server_without_tracking, ON_MARIADB),
          SCENARIO(test_reload_with_other_patterns, ON_MARIADB), SCENARIO(test_backends_of_a_proxy, ON_MARIADB),
          SCENARIO(test_sentinel_failover, ON_MARIADB), SCENARIO(test_cluster_failover, ON_MARIADB),
          SCENARIO(test_reshard, ON_MARIADB))
