/* delete_tagged under races, crashes and load. What it does to each kind of set is in test_actions.c. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#define TAG_RULE "- {table: shop.users, delete_tagged: 'tag:<id>'}\n"

static void start_on_own_redis(struct stack *s, const char *rules)
{
    standalone_start(s, (struct flavour){0}, "");
    users_create(s, 3);
    start(s, rules);
}

/* As Laravel writes: the member first, and its key a moment later, which here is after the walk. */
static void write_key_after_its_member_is_removed(struct stack *s)
{
    redis(s->redis, "ZADD tag:1 0 page");
    users_change(s, 1, 1);
    expect_gone(s, "tag:1");
    eventually(redis_calls(s->redis, "unlink") >= 2, "the walk does not end");
    cache_fill(s, "page", "other");
}

static void expect_late_key_gone(struct stack *s)
{
    settle(s);
    assert_false(key_exists(s->redis, "page"));
    expect_kept(s, "other");
    assert_int_equal(keys_count(s->redis, "unstale:removed:*"), 0);
}

static void test_a_key_written_after_its_member_gets_a_second_delete(struct stack *s)
{
    s->second_delete = "2s";
    start_on_own_redis(s, TAG_RULE);
    write_key_after_its_member_is_removed(s);
    expect_late_key_gone(s);
}

static void test_that_second_delete_survives_a_crash(struct stack *s)
{
    s->second_delete = "1h";
    start_on_own_redis(s, TAG_RULE);
    write_key_after_its_member_is_removed(s);
    assert_true(status_number(s, "rules.0.lag_seconds") < 2.5);
    crash(s);
    s->second_delete = "50ms";
    start(s, TAG_RULE);
    expect_late_key_gone(s);
}

static void test_it_comes_without_the_right_to_list_removed_members(struct stack *s)
{
    s->second_delete = "2s";
    standalone_start(s, (struct flavour){0}, "");
    redis(s->redis, "ACL SETUSER sidecar on >secret ~* +@all -@hash");
    s->redis_settings = text("url: 'redis://sidecar:secret@%s'", s->redis->address);
    users_create(s, 1);
    start(s, TAG_RULE);
    write_key_after_its_member_is_removed(s);
    expect_late_key_gone(s);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "refuses HSET");
}

static void test_a_listed_page_that_is_damaged_takes_only_whole_keys(struct stack *s)
{
    start_on_own_redis(s, TAG_RULE);
    static const char page[] = "\1\4\0\0\0page\377\377\0\0other";
    redis(s->redis, "HSET unstale:removed:{tag:1} a %b b other", page, sizeof page - 1);
    cache_fill(s, "page", "other");
    users_change(s, 1, 1);
    expect_late_key_gone(s);
}

static void test_many_commits_share_the_walk_of_a_large_set(struct stack *s)
{
    enum { MEMBERS = 200000, COMMITS = 100 };
    start_on_own_redis(s, TAG_RULE "- {table: shop.users, when: {id: 2}, delete: 'user:<id>'}\n");
    keys_fill_range(s->redis, "page:", 1, MEMBERS);
    redis(s->redis, "EVAL %s 0 %d", "for i = 1, ARGV[1] do redis.call('SADD', 'tag:1', 'page:' .. i) end", MEMBERS);
    for (int i = 0; i < COMMITS; i++)
        users_change(s, 1, 1);
    users_expect_invalidated(s, 2, 2);
    settle(s);
    assert_int_equal(keys_count(s->redis, "page:*"), 0);
    assert_int_equal(keys_count(s->redis, "unstale:removed:*"), 0);
    assert_true(redis_calls(s->redis, "sscan") < MEMBERS / 400 + 2 * COMMITS);
    assert_int_equal(status_number(s, "rules.0.hits"), MEMBERS);
}

static void test_stopping_in_the_middle_of_many_walks_loses_none(struct stack *s)
{
    enum { TAGS = 5000 };
    s->second_delete = "1h";
    standalone_start(s, (struct flavour){0}, "");
    users_create(s, TAGS);
    start(s, TAG_RULE);
    keys_fill_range(s->redis, "page:", 1, TAGS);
    redis(s->redis, "EVAL %s 0 %d", "for i = 1, ARGV[1] do redis.call('SADD', 'tag:' .. i, 'page:' .. i) end", TAGS);
    users_change(s, 1, TAGS);
    expect_gone(s, "page:1");
    stop(s);
    s->second_delete = "50ms";
    start(s, TAG_RULE);
    settle(s);
    assert_int_equal(keys_count(s->redis, "page:*") + keys_count(s->redis, "unstale:removed:*"), 0);
}

static void test_a_sweep_finds_the_removed_members_of_a_set_that_is_gone(struct stack *s)
{
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    users_create(s, 2);
    start(s, "[{table: shop.users, delete_tagged: ['tag:<id>', '{<id>}']}]");
    redis(s->redis, "SADD tag:1 post:1");
    redis(s->redis, "SADD {1} post:2");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "tag:1", "{1}");
    crash(s);
    cache_fill(s, "post:1", "post:2", "post:3");
    database_purge(s->mysql);
    start_again(s);
    expect_gone(s, "post:1", "post:2");
    expect_kept(s, "post:3");
}

SCENARIOS(SCENARIO(test_a_sweep_finds_the_removed_members_of_a_set_that_is_gone, ON_MARIADB),
          SCENARIO(test_a_key_written_after_its_member_gets_a_second_delete, ON_MARIADB),
          SCENARIO(test_that_second_delete_survives_a_crash, ON_MARIADB),
          SCENARIO(test_it_comes_without_the_right_to_list_removed_members, ON_MARIADB),
          SCENARIO(test_a_listed_page_that_is_damaged_takes_only_whole_keys, ON_MARIADB),
          SCENARIO(test_many_commits_share_the_walk_of_a_large_set, ON_MARIADB),
          SCENARIO(test_stopping_in_the_middle_of_many_walks_loses_none, ON_MARIADB))
