/* The actions beyond `delete`, with known rows and with unknown ones. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <stdlib.h>

#define EVERY_ACTION                                                                                                   \
    "- table: shop.users\n"                                                                                            \
    "  delete_tagged: 'tag:<id>'\n"                                                                                    \
    "  delete_matching: 'list:<id>:*'\n"                                                                               \
    "  hdel: {key: names, field: 'n<id>'}\n"                                                                           \
    "  incr: 'version:<id>'\n"                                                                                         \
    "  publish: {channel: changes, message: 'user <id>'}\n"                                                            \
    "  script: {lua: \"return redis.call('INCR', KEYS[1])\", keys: 'runs:<id>'}\n"

static void start_with(struct stack *s, const char *action)
{
    users_create(s, 3);
    start(s, text("[{table: shop.users, %s}]", action));
}

static void use_prefix(struct stack *s)
{
    s->redis_settings = text("url: 'redis://%s', prefix: 'app:'", s->redis->address);
}

static long counter(struct stack *s, const char *key)
{
    const char *value = redis(s->redis, "GET %s", key)->str;
    return value ? strtol(value, NULL, 10) : 0;
}

static void test_tagged_sets_and_sorted_sets(struct stack *s)
{
    use_prefix(s);
    s->redis_settings = text("%s, protect: ['login:*']", s->redis_settings);
    start_with(s, "delete_tagged: ['tag:<id>', {key: 'ranked:<id>', member_prefix: 'app:q:'}]");
    cache_fill(s, "a", "app:a", "b", "app:q:c", "c", "app:q:d", "login:abc");
    redis(s->redis, "SADD app:tag:1 a expired login:abc");
    redis(s->redis, "SADD app:tag:2 b");
    redis(s->redis, "ZADD app:ranked:1 -1 c");
    redis(s->redis, "ZADD app:ranked:2 -1 d");

    users_change(s, 1, 1);
    expect_gone(s, "a", "app:q:c", "app:tag:1", "app:ranked:1");
    expect_kept(s, "app:a", "c", "login:abc", "b", "app:tag:2", "app:q:d", "app:ranked:2");

    redis(s->redis, "SADD app:tag:popular c");
    sql(s, "TRUNCATE users");
    expect_gone(s, "b", "app:tag:2", "app:q:d", "app:ranked:2");
    expect_kept(s, "app:tag:popular", "c");
}

static void test_huge_tag_loses_no_new_member(struct stack *s)
{
    enum { MEMBERS = 200000 };
    s->second_delete = "off";
    start_with(s, "delete_tagged: 'tag:<id>'");
    const char *add = "for i = tonumber(ARGV[2]), tonumber(ARGV[3]) do "
                      "redis.call('SET', ARGV[1] .. i, 1); redis.call('SADD', 'tag:1', ARGV[1] .. i) end";
    redis(s->redis, "EVAL %s 0 old: 1 %d", add, MEMBERS);

    users_change(s, 1, 1);
    struct process *wait = unstale_start(s, "wait --timeout 30s");
    for (int i = 1; process_running(wait); i++) {
        redis(s->redis, "EVAL %s 0 new: %d %d", add, i, i);
        g_usleep(200);
    }
    expect_exit(process_finish(wait), 0);

    assert_int_equal(keys_count(s->redis, "old:*"), 0);
    assert_in_range(redis_calls(s->redis, "unlink"), 10, MEMBERS / 10);
    const redisReply *added = redis(s->redis, "KEYS new:*");
    for (size_t i = 0; i < added->elements; i++)
        if (!redis(s->redis, "SISMEMBER tag:1 %s", added->element[i]->str)->integer)
            rig_fail("%s is cached, but no longer in its tag", added->element[i]->str);
}

static void test_tag_outlives_members_that_could_not_go(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--user limited on nopass '~tag:*' '~unstale:*' +@all");
    s->redis_settings = text("url: 'redis://limited:x@%s'", s->redis->address);
    start_with(s, "delete_tagged: 'tag:<id>'");
    cache_fill(s, "a", "b");
    redis(s->redis, "SADD tag:1 a");
    users_change(s, 1, 1);
    expect_log(s, "NOPERM");
    crash(s);

    redis(s->redis, "ACL SETUSER limited ~*");
    start_again(s);
    expect_gone(s, "a", "tag:1");
    expect_kept(s, "b");
}

static void test_matching_escapes_values(struct stack *s)
{
    sql(s, "CREATE TABLE t (name TEXT)");
    start(s, "[{table: shop.t, delete_matching: 'find:<name>:*'}]");
    cache_fill(s, "find:*:1", "find:a?:x:y", "find:[bc]:1", "find:d\\:1", "find:ab:1", "find:b:1", "find:d:1",
               "found:b:1");
    sql(s, "INSERT INTO t VALUES ('*'), ('a?'), ('[bc]'), ('d\\\\')");
    expect_gone(s, "find:*:1", "find:a?:x:y", "find:[bc]:1", "find:d\\:1");
    expect_kept(s, "find:ab:1", "find:b:1", "find:d:1");

    sql(s, "TRUNCATE t");
    expect_gone(s, "find:ab:1", "find:b:1", "find:d:1");
    expect_kept(s, "found:b:1");
}

static void test_patterns_share_a_scan(struct stack *s)
{
    users_create(s, 202);
    s->redis_settings = text("url: 'redis://%s', index_memory: off", s->redis->address);
    start(s, "[{table: shop.users, delete_matching: 'list:<id>:*'}]");
    keys_fill_range(s->redis, "filler:", 1, 20000);
    for (int id = 1; id <= 202; id++)
        cache_fill(s, text("list:%d:page", id));

    users_change(s, 1, 1);
    settle(s);
    long scans_for_one = redis_calls(s->redis, "scan");
    users_change(s, 2, 201);
    expect_kept(s, "list:202:page");
    assert_int_equal(keys_count(s->redis, "list:*"), 1);
    assert_in_range(redis_calls(s->redis, "scan"), 2, 10 * scans_for_one);
}

static void test_hdel(struct stack *s)
{
    use_prefix(s);
    start_with(s, "hdel: [{key: 'names:<id|mod(2)>', field: 'u<id>'}, {key: 'card:<id>', field: html}]");
    redis(s->redis, "HSET app:names:1 u1 a u3 c updated now");
    redis(s->redis, "HSET app:names:all u3 c");
    redis(s->redis, "HSET app:card:1 html a views 5");
    redis(s->redis, "HSET app:card:2 html b views 5");

    users_change(s, 1, 1);
    settle(s);
    assert_int_equal(redis(s->redis, "HEXISTS app:names:1 u1")->integer, 0);
    assert_int_equal(redis(s->redis, "HLEN app:names:1")->integer, 2);
    assert_int_equal(redis(s->redis, "HLEN app:card:1")->integer, 1);
    assert_int_equal(redis(s->redis, "HLEN app:card:2")->integer, 2);

    sql(s, "TRUNCATE users");
    expect_kept(s, "app:names:all", "app:names:1", "app:card:2");
    assert_int_equal(redis(s->redis, "HEXISTS app:names:1 u3")->integer, 0);
    assert_int_equal(redis(s->redis, "HEXISTS app:card:2 html")->integer, 0);
}

static void test_counter_is_never_deleted(struct stack *s)
{
    start_with(s, "incr: ['version:<id>', generation]");
    redis(s->redis, "MSET version:1 10 version:2 20 version:api 30");
    users_change(s, 1, 1);
    settle(s);
    long first = counter(s, "version:1"), generation = counter(s, "generation");
    assert_true(first > 10 && generation > 0);
    assert_int_equal(counter(s, "version:2"), 20);

    sql(s, "TRUNCATE users");
    settle(s);
    assert_true(counter(s, "version:1") > first && counter(s, "version:2") > 20);
    assert_true(counter(s, "generation") > generation);
    assert_int_equal(counter(s, "version:api"), 30);
    assert_false(key_exists(s->redis, "version:3"));
}

static void test_publish_follows_the_delete(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--notify-keyspace-events Eg");
    use_prefix(s);
    s->second_delete = "off";
    users_create(s, 2);
    start(s, "[{table: shop.users, publish: {channel: changes, message: 'drop <id>'}, delete: 'user:<id>'}]");
    cache_fill(s, "app:user:1", "app:user:2");
    /* One subscriber hears of deletes and messages alike, in the order that Redis ran them. */
    const char *heard = process_start("subscriber", LIST("redis-cli", "-s", s->redis->socket, "SUBSCRIBE",
                                                         "__keyevent@0__:del", "changes"))
                            ->out_path;
    eventually(matches(file_read(heard), "^changes$"), "the subscriber does not start");

    users_change(s, 1, 1);
    eventually(matches(file_read(heard), "^drop 1$"), "nothing is published");
    expect_match(file_read(heard), "(?s)app:user:1.*drop 1");
    expect_kept(s, "app:user:2");

    sql(s, "TRUNCATE users");
    eventually(matches(file_read(heard), "^drop \\*$"), "nothing is published for unknown rows");
    expect_no_match(file_read(heard), "(?s)drop \\*.*app:user:2");
    expect_gone(s, "app:user:2");
}

static void test_script(struct stack *s)
{
    use_prefix(s);
    file_write(text("%s/note.lua", s->dir), "return redis.call('SADD', KEYS[1], ARGV[1] .. ' ' .. ARGV[2])\n");
    start_with(s, "script: {file: note.lua, keys: 'notes:<id>', args: ['v<version>', fixed]}");
    redis(s->redis, "SADD app:notes:2 old");
    redis(s->redis, "SADD app:notes:all old");

    users_change(s, 1, 1);
    settle(s);
    assert_int_equal(redis(s->redis, "SISMEMBER app:notes:1 %s", "v0 fixed")->integer, 1);
    assert_int_equal(redis(s->redis, "SISMEMBER app:notes:1 %s", "v1 fixed")->integer, 1);
    assert_int_equal(redis(s->redis, "SCARD app:notes:2")->integer, 1);

    redis(s->redis, "SCRIPT FLUSH");
    sql(s, "TRUNCATE users");
    settle(s);
    assert_int_equal(redis(s->redis, "SISMEMBER app:notes:2 %s", "v* fixed")->integer, 1);
    assert_int_equal(redis(s->redis, "SCARD app:notes:all")->integer, 1);
    assert_false(key_exists(s->redis, "app:notes:3"));
}

static void test_hopeless_action_stops_nothing(struct stack *s)
{
    start_with(s, "incr: 'version:<id>', script: {lua: 'return nothing()', keys: 'k:<id>'}, delete: 'user:<id>'");
    cache_fill(s, "version:1", "user:3");
    users_expect_invalidated(s, 1, 1);
    expect_log(s, "not an integer");
    users_expect_invalidated(s, 2, 2);
    expect_kept(s, "version:1", "user:3");
}

static void prepare_every_action(struct stack *s)
{
    redis(s->redis, "DEL version:1 runs:1");
    redis(s->redis, "CONFIG RESETSTAT");
    cache_fill(s, "member:1", "list:1:page", "list:2:page");
    redis(s->redis, "SADD tag:1 member:1");
    redis(s->redis, "HSET names n1 ada n2 bob");
}

static void expect_every_action(struct stack *s)
{
    expect_gone(s, "member:1", "tag:1", "list:1:page");
    eventually(redis(s->redis, "HLEN names")->integer == 1 && counter(s, "version:1") > 0 && counter(s, "runs:1") > 0 &&
                   redis_calls(s->redis, "publish") > 0,
               "an action is missing");
    keys_expect_present(s->redis, LIST("list:2:page"));
}

static void test_every_action_is_repeated(struct stack *s)
{
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    users_create(s, 2);
    start(s, EVERY_ACTION);
    users_change(s, 1, 1);
    eventually(counter(s, "runs:1") > 0 && counter(s, "version:1") > 0, "the first round does not come");
    prepare_every_action(s);
    expect_every_action(s);
    assert_true(status_number(s, "rules.0.keys") >= 5);
}

static void test_every_action_survives_an_outage(struct stack *s)
{
    struct proxy *link = stack_proxy_redis(s);
    users_create(s, 2);
    start(s, EVERY_ACTION);
    await_mark(s, s->redis);
    prepare_every_action(s);
    proxy_cut(link);
    users_change(s, 1, 1);
    await_owed(s);
    crash(s);
    proxy_resume(link);
    start_again(s);
    expect_every_action(s);
}

static void test_every_action_in_replay_and_dry_run(struct stack *s)
{
    users_create(s, 2);
    write_settings(s, EVERY_ACTION);
    const char *before = database_position(s->mysql);
    users_change(s, 1, 1);
    prepare_every_action(s);

    const char *out = expect_exit(unstale(s, "replay --from-position %s --dry-run", before), 0).out;
    for (const char *const *part = LIST("tag:1", "list:1:", "names.*n1", "version:1", "changes.*user", "runs:1"); *part;
         part++)
        expect_match(out, *part);
    assert_int_equal(redis(s->redis, "DBSIZE")->integer, 5);
    assert_int_equal(redis_calls(s->redis, "publish") + redis_calls(s->redis, "hdel"), 0);

    expect_exit(unstale(s, "replay --from-position %s", before), 0);
    expect_every_action(s);
}

SCENARIOS(SCENARIO(test_tagged_sets_and_sorted_sets, ON_MARIADB),
          SCENARIO(test_huge_tag_loses_no_new_member, ON_MARIADB),
          SCENARIO(test_tag_outlives_members_that_could_not_go, ON_MARIADB),
          SCENARIO(test_matching_escapes_values, ON_MARIADB), SCENARIO(test_patterns_share_a_scan, ON_MARIADB),
          SCENARIO(test_hdel, ON_MARIADB), SCENARIO(test_counter_is_never_deleted, ON_MARIADB),
          SCENARIO(test_publish_follows_the_delete, ON_MARIADB), SCENARIO(test_script, ON_MARIADB),
          SCENARIO(test_hopeless_action_stops_nothing, ON_MARIADB), SCENARIO(test_every_action_is_repeated, ON_MARIADB),
          SCENARIO(test_every_action_survives_an_outage, ON_MARIADB),
          SCENARIO(test_every_action_in_replay_and_dry_run, ON_MARIADB))
