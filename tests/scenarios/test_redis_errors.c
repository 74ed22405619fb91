/* A Redis that answers, but refuses: no work may be lost, and nothing else may be removed. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#define EVERYTHING "~* &* +@all"

static void set_acl(struct stack *s, const char *rules)
{
    redis(s->redis, text("ACL SETUSER sidecar reset on >secret %s", rules));
}

/* On a Redis of this case's own, in which unstale is a user with these rights. */
static void start_with_two_users(struct stack *s, const char *acl, const char *rules)
{
    standalone_start(s, (struct flavour){0}, "");
    set_acl(s, acl);
    s->redis_settings = text("url: 'redis://sidecar:secret@%s'", s->redis->address);
    users_create(s, 2);
    start(s, rules);
    cache_fill(s, "user:1", "user:2");
}

static void change_and_expect_unsettled(struct stack *s)
{
    users_change(s, 1, 1);
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);
}

static void expect_repaired(struct stack *s)
{
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

static void test_loading(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--key-load-delay 1000 --loading-process-events-interval-bytes 1024");
    users_create(s, 2);
    start(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, 2000);
    await_mark(s, s->redis);
    redis(s->redis, "SAVE");

    server_stop(s->redis);
    users_change(s, 1, 1);
    server_restart(s->redis);
    expect_repaired(s);
}

static void test_readonly(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    await_mark(s, s->redis);
    redis(s->redis, "REPLICAOF 127.0.0.1 %d", port_reserve());
    change_and_expect_unsettled(s);
    expect_log(s, "READONLY|replica");
    redis(s->redis, "REPLICAOF NO ONE");
    expect_repaired(s);
}

static void test_busy(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    await_mark(s, s->redis);
    redis(s->redis, "CONFIG SET busy-reply-threshold 10");
    process_start("endless script", LIST("redis-cli", "-s", s->redis->socket, "EVAL", "while true do end", "0"));
    eventually(redis_try(s->redis, "PING")->type == REDIS_REPLY_ERROR, "Redis does not become busy");
    change_and_expect_unsettled(s);
    expect_log(s, "BUSY");
    redis(s->redis, "SCRIPT KILL");
    eventually(redis_try(s->redis, "PING")->type == REDIS_REPLY_STATUS, "Redis stays busy");
    expect_repaired(s);
}

static void test_full_redis_still_deletes(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    redis(s->redis, "CONFIG SET maxmemory 1");
    eventually(*redis_info(s->redis, "errorstat_OOM"), "no mark is refused");
    users_change(s, 1, 1);
    expect_repaired(s);
}

static void test_full_redis_gets_its_increment_later(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, "[{table: shop.users, delete: 'user:<id>', incr: 'version:<id>'}]");
    redis(s->redis, "CONFIG SET maxmemory 1");
    change_and_expect_unsettled(s);
    expect_gone(s, "user:1");

    redis(s->redis, "CONFIG SET maxmemory 0");
    expect_kept(s, "user:2", "version:1");
}

static void test_forbidden_command(struct stack *s)
{
    start_with_two_users(s, EVERYTHING " -unlink -del", USER_RULES);
    change_and_expect_unsettled(s);
    expect_log(s, "NOPERM");
    for (gint64 until = deadline_in(2); poll_again(until);) /* through several tries */
        expect_match(expect_exit(unstale(s, "status"), 1).out, "stuck");
    expect_check_fails(s, "UNLINK");

    crash(s);
    start_again(s);
    set_acl(s, EVERYTHING);
    expect_repaired(s);
}

static void test_forbidden_key(struct stack *s)
{
    start_with_two_users(s, "~user:* ~unstale:* +@all", "[{table: shop.users, delete: ['user:<id>', 'card:<id>']}]");
    cache_fill(s, "card:1");
    change_and_expect_unsettled(s);
    set_acl(s, EVERYTHING);
    expect_gone(s, "card:1");
    expect_repaired(s);
}

static void test_password_changed(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    await_mark(s, s->redis);
    redis(s->redis, "ACL SETUSER sidecar resetpass >other");
    redis(s->redis, "CLIENT KILL USER sidecar");
    change_and_expect_unsettled(s);
    expect_log(s, "WRONGPASS|password");
    set_acl(s, EVERYTHING);
    expect_repaired(s);
    expect_no_match(process_log(s->sidecar), "secret");
}

static void expect_deletes_without(struct stack *s, const char *acl, const char *lost_protection)
{
    start_with_two_users(s, acl, USER_RULES);
    users_change(s, 1, 1);
    expect_repaired(s);
    struct result result = unstale(s, "check");
    expect_match(text("%s%s", result.out, result.err), lost_protection);
}

static void test_info_denied(struct stack *s)
{
    expect_deletes_without(s, EVERYTHING " -info", "INFO.*(restart|roll|fail|sweep)");
}

static void test_scan_denied(struct stack *s)
{
    expect_deletes_without(s, EVERYTHING " -scan", "SCAN.*swe(ep|pt)");
}

static void test_mark_denied(struct stack *s)
{
    expect_deletes_without(s, "~user:* +@all", "(mark|unstale:).*(restart|roll|restor|und[oi])");
}

static void test_nothing_but_unlink(struct stack *s)
{
    expect_deletes_without(s, "~user:* +unlink", "SCAN");
}

static void test_denied_sweep_stays_owed(struct stack *s)
{
    start_with_two_users(s, EVERYTHING " -scan", USER_RULES);
    cache_fill(s, "user:login:abc");
    sql(s, "TRUNCATE users");
    expect_log(s, "NOPERM|SCAN");
    sql(s, "INSERT INTO users (id) VALUES (1)");
    expect_gone(s, "user:1");

    set_acl(s, EVERYTHING);
    expect_gone(s, "user:2");
    expect_kept(s, "user:login:abc");
}

static void test_smallest_acl_with_every_protection(struct stack *s)
{
    standalone_start(s, (struct flavour){0},
                     "--user sidecar on '>secret' '~user:*' '~unstale:*' +unlink +scan +get +set +info");
    s->redis_settings = text("url: 'redis://sidecar:secret@%s'", s->redis->address);
    users_try_commands(s);
    expect_no_match(expect_exit(unstale(s, "check"), 0).out, "NOPERM");

    start_again(s);
    cache_refill(s, "user:1", "user:2");
    await_mark(s, s->redis);
    redis(s->redis, "SAVE");
    users_change(s, 1, 1);
    settle(s);
    server_kill(s->redis);
    server_restart(s->redis);
    expect_repaired(s);
}

/* The rights that docs/redis.md lists for a Cluster, an ha_group and each action. */
static void test_documented_acl_is_enough(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        redis(cluster.shards[i],
              "ACL SETUSER sidecar on >secret ~user:* ~unstale:* +ping +unlink +scan +get +set +info "
              "+cluster|nodes +asking +eval +pexpire +sscan +srem +zscan +zrem +hset +hget +hkeys +hdel +hscan +incr "
              "+publish &changes");
    s->redis_settings = text("url: 'redis://sidecar:secret@%s'", s->redis->address);
    s->more_settings = "ha_group: shop\n";
    users_create(s, 2);
    start(s, "[{table: shop.users, delete_tagged: 'user:tag:<id>', hdel: {key: 'user:names', field: '<id>'},"
             " incr: 'user:version:<id>', publish: {channel: changes, message: '<id>'}}]");
    cache_fill(s, "user:1", "user:2", "user:3");
    redis(s->redis, "SADD user:tag:1 user:1");
    redis(s->redis, "ZADD user:tag:2 0 user:2");
    redis(s->redis, "HSET user:names 1 ada 2 bob");
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    sql(s, "TRUNCATE users");
    expect_gone(s, "user:2", "user:names");
    expect_kept(s, "user:3", "user:version:1");
    stop(s);
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        assert_string_equal(redis_info(cluster.shards[i], "errorstat_NOPERM"), "");
}

/* The old mark stays in Redis while newer ones are refused. */
static void test_refused_mark_is_no_rollback(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    await_mark(s, s->redis);
    redis(s->redis, "ACL SETUSER sidecar -set");
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    cache_refill(s, "user:1");

    for (int round = 0; round < 3; round++) {
        const char *refusals = redis_info(s->redis, "errorstat_NOPERM");
        eventually(!g_str_equal(redis_info(s->redis, "errorstat_NOPERM"), refusals), "the mark is not tried again");
    }
    expect_kept(s, "user:1", "user:2");
}

static void test_check_tries_the_commands_of_each_action(struct stack *s)
{
    start_with_two_users(s, "~* +ping +unlink +scan +get +set +info",
                         "[{table: shop.users, hdel: {key: names, field: '<id>'}, incr: 'version:<id>',"
                         "  delete_tagged: 'tag:<id>', publish: {channel: changes, message: '<id>'}}]");
    const char *findings = expect_check_fails(s, "PROBLEM");
    for (const char *const *verb = LIST("HDEL", "HSCAN", "INCR", "SSCAN", "SREM", "ZSCAN", "ZREM", "PUBLISH"); *verb;
         verb++)
        expect_match(findings, text("PROBLEM.*refuses %s", *verb));
    set_acl(s, "~* &changes +@all");
    expect_exit(unstale(s, "check"), 0);
    assert_int_equal(keys_count(s->redis, "unstale:*"), 1);
}

/* The comment makes each command fill one of Redis's reads, so that the replies trickle out. */
/* Since Redis 7.2, TIME stands still during a script; 7.4 brought os.clock. */
static void test_slow_replies_are_not_taken_for_silence(struct stack *s)
{
    s->second_delete = "off";
    users_create(s, 24);
    start(s, text("[{table: shop.users, script: {keys: 'user:<id>', lua: 'local function now() local t = "
                  "redis.call(\"TIME\") "
                  "return rawget(_G, \"os\") and os.clock() or t[1] + t[2] / 1e6 end local done = now() + 0.2 while "
                  "now() < done do end return 0 --%s'}}]",
                  (char *)rig_keep(g_strnfill(17000, '-'))));
    users_change(s, 1, 24);
    settle(s);
    assert_int_equal(status_number(s, "failed_batches"), 0);
}

static void expect_refused_replay_keeps_user_2(struct stack *s, const char *options)
{
    cache_fill(s, "user:1", "user:2");
    set_acl(s, EVERYTHING " -unlink");
    struct process *replay = unstale_start(s, "replay %s", options);
    process_expect_log(replay, "refused UNLINK");
    set_acl(s, EVERYTHING);
    expect_exit(process_finish(replay), 0);
    expect_gone(s, "user:1");
    keys_expect_present(s->redis, LIST("user:2"));
}

static void test_a_replay_that_reads_again_keeps_its_selection(struct stack *s)
{
    start_with_two_users(s, EVERYTHING, USER_RULES);
    stop(s);
    const char *before = database_position(s->mysql);
    users_change(s, 1, 2);
    expect_refused_replay_keeps_user_2(s, text("--from-position %s --key user:1", before));

    g_autoptr(GDateTime) between = g_date_time_new_from_unix_local(g_get_real_time() / G_USEC_PER_SEC + 1);
    eventually(g_get_real_time() / G_USEC_PER_SEC >= g_date_time_to_unix(between), "time stands still");
    users_change(s, 1, 1);
    expect_refused_replay_keeps_user_2(s, text("--since '%s'", (char *)rig_keep(g_date_time_format(between, "%F %T"))));
}

SCENARIOS(SCENARIO(test_a_replay_that_reads_again_keeps_its_selection, ON_MARIADB),
          SCENARIO(test_documented_acl_is_enough, ON_MARIADB), SCENARIO(test_loading, ON_MARIADB),
          SCENARIO(test_readonly, ON_MARIADB), SCENARIO(test_busy, ON_MARIADB),
          SCENARIO(test_full_redis_still_deletes, ON_MARIADB),
          SCENARIO(test_full_redis_gets_its_increment_later, ON_MARIADB),
          SCENARIO(test_refused_mark_is_no_rollback, ON_MARIADB), SCENARIO(test_forbidden_command, ON_MARIADB),
          SCENARIO(test_forbidden_key, ON_MARIADB), SCENARIO(test_password_changed, ON_MARIADB),
          SCENARIO(test_info_denied, ON_MARIADB), SCENARIO(test_scan_denied, ON_MARIADB),
          SCENARIO(test_mark_denied, ON_MARIADB), SCENARIO(test_nothing_but_unlink, ON_MARIADB),
          SCENARIO(test_denied_sweep_stays_owed, ON_MARIADB),
          SCENARIO(test_smallest_acl_with_every_protection, ON_MARIADB),
          SCENARIO(test_check_tries_the_commands_of_each_action, ON_MARIADB),
          SCENARIO(test_slow_replies_are_not_taken_for_silence, ON_MARIADB))
