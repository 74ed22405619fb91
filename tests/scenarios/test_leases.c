/* examples/lease/, as docs/leases.md describes it. */
#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

#include <string.h>

#define READERS 200

static const char *script(const char *name)
{
    return file_read(source_path(text("examples/lease/%s.lua", name)));
}

/* "hit VALUE", "absent", "load" or "wait". */
static const char *get(struct stack *s, const char *key, const char *token, int lease_ms)
{
    const redisReply *reply = redis(s->redis, "EVAL %s 1 %s %s %d", script("get"), key, token, lease_ms);
    const char *outcome = reply->element[0]->str;
    return strcmp(outcome, "hit") == 0 ? text("hit %s", reply->element[1]->str) : outcome;
}

static bool fill(struct stack *s, const char *key, const char *token, const char *value)
{
    return redis(s->redis, "EVAL %s 1 %s %s 100000 20 %s", script("fill"), key, token, value)->integer == 1;
}

static void test_stalled_reader_leaves_nothing_stale(struct stack *s)
{
    users_create(s, 2);
    s->second_delete = NULL;
    start(s, USER_RULES);
    /* The leases outlast the stall, so only unstale can void one. */
    assert_string_equal(get(s, "user:1", "slow", 60000), "load");
    assert_string_equal(get(s, "user:2", "unaffected", 60000), "load");
    const char *old = sql(s, "SELECT version FROM users WHERE id = 1");

    users_change(s, 1, 1);
    g_usleep(10 * G_USEC_PER_SEC);
    settle(s);
    assert_false(fill(s, "user:1", "slow", old));
    assert_true(fill(s, "user:2", "unaffected", old));

    assert_string_equal(get(s, "user:1", "next", 60000), "load");
    assert_false(fill(s, "user:1", "slow", old));
    assert_true(fill(s, "user:1", "next", sql(s, "SELECT version FROM users WHERE id = 1")));
    assert_string_equal(get(s, "user:1", "last", 60000), "hit 1");
}

struct crowd {
    const char *socket;
    const char *get;
    const char *fill;
    MYSQL *session; /* guarded by `lock` */
    GMutex lock;
    int arrived; /* atomic, like the rest */
    int queries;
    int served;
};

static void load_for_crowd(struct crowd *crowd, redisContext *cache, const char *token)
{
    /* The query lasts until every reader has missed. */
    for (gint64 deadline = deadline_in(DEADLINE_SECONDS); g_atomic_int_get(&crowd->arrived) < READERS;)
        if (!poll_again(deadline))
            return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&crowd->lock);
    g_atomic_int_inc(&crowd->queries);
    if (mysql_query(crowd->session, "SELECT version FROM shop.users WHERE id = 1") != 0)
        return;
    MYSQL_RES *result = mysql_store_result(crowd->session);
    freeReplyObject(
        redisCommand(cache, "EVAL %s 1 user:1 %s 60000 0 %s", crowd->fill, token, *mysql_fetch_row(result)));
    mysql_free_result(result);
}

static void *read_in_crowd(void *argument)
{
    struct crowd *crowd = argument;
    g_autofree char *token = g_uuid_string_random();
    redisContext *cache = redisConnectUnix(crowd->socket);
    bool first = true, hit = false;
    for (gint64 deadline = deadline_in(DEADLINE_SECONDS); !hit && poll_again(deadline); first = false) {
        redisReply *reply = redisCommand(cache, "EVAL %s 1 user:1 %s 60000", crowd->get, token);
        if (!reply)
            break;
        g_atomic_int_add(&crowd->arrived, first);
        hit = strcmp(reply->element[0]->str, "hit") == 0;
        if (strcmp(reply->element[0]->str, "load") == 0)
            load_for_crowd(crowd, cache, token);
        freeReplyObject(reply);
    }
    g_atomic_int_add(&crowd->served, hit);
    redisFree(cache);
    return NULL;
}

static void test_concurrent_misses_make_one_query(struct stack *s)
{
    users_create(s, 1);
    struct crowd crowd = {
        .socket = s->redis->socket, .get = script("get"), .fill = script("fill"), .session = session_open(s->mysql)};
    GThread *readers[READERS];
    for (int i = 0; i < READERS; i++)
        readers[i] = g_thread_new("reader", read_in_crowd, &crowd);
    for (int i = 0; i < READERS; i++)
        g_thread_join(readers[i]);
    mysql_close(crowd.session);
    assert_int_equal(crowd.queries, 1);
    assert_int_equal(crowd.served, READERS);
}

static void test_dead_loader_blocks_briefly(struct stack *s)
{
    gint64 leased = g_get_monotonic_time();
    assert_string_equal(get(s, "user:1", "dead", 500), "load");
    eventually(strcmp(get(s, "user:1", "next", 60000), "load") == 0, "the lease never ends");
    assert_true(report_time("a dead loader's lease of 0.5 s passed on", leased) >= 0.49);
    assert_false(fill(s, "user:1", "dead", "late"));
    assert_true(fill(s, "user:1", "next", "fresh"));
}

static void test_lease_is_kept_and_given_back(struct stack *s)
{
    assert_string_equal(get(s, "user:1", "holder", 60000), "load");
    assert_string_equal(get(s, "user:1", "holder", 60000), "load");
    assert_string_equal(get(s, "user:1", "other", 60000), "wait");
    assert_int_equal(redis(s->redis, "EVAL %s 1 user:1 other 0 0", script("fill"))->integer, 0);
    assert_int_equal(redis(s->redis, "EVAL %s 1 user:1 holder 0 0", script("fill"))->integer, 1);
    assert_string_equal(get(s, "user:1", "other", 60000), "load");
    assert_true(fill(s, "user:1", "other", ""));
    assert_string_equal(get(s, "user:1", "last", 60000), "hit ");
}

static void test_absent_row_until_it_is_inserted(struct stack *s)
{
    users_create(s, 1);
    start(s, USER_RULES);
    for (int id = 2; id <= 3; id++) {
        get(s, text("user:%d", id), "first", 600000);
        redis(s->redis, "EVAL %s 1 user:%d first 60000 0", script("fill"), id);
        assert_string_equal(get(s, text("user:%d", id), "second", 60000), "absent");
    }
    assert_in_range(redis(s->redis, "PTTL user:2")->integer, 1, 60000);

    sql(s, "INSERT INTO users (id) VALUES (2)");
    settle(s);
    assert_string_equal(get(s, "user:2", "third", 60000), "load");
    assert_string_equal(get(s, "user:3", "third", 60000), "absent");
}

static void test_jitter_spreads_expiry(struct stack *s)
{
    int in_quarter[4] = {0};
    for (int id = 0; id < 200; id++) {
        const char *key = text("user:%d", id), *token = text("token-%d", id);
        get(s, key, token, 60000);
        redis(s->redis, "EVAL %s 1 %s %s 10000000 20 value", script("fill"), key, token);
        long long ttl_ms = redis(s->redis, "PTTL %s", key)->integer;
        assert_in_range(ttl_ms, 10000000 - DEADLINE_SECONDS * 1000, 12000000);
        in_quarter[CLAMP((ttl_ms - 10000000) / 500000, 0, 3)]++;
    }
    for (int i = 0; i < 4; i++)
        assert_in_range(in_quarter[i], 25, 75);
}

static void test_wrong_arguments_write_nothing(struct stack *s)
{
    for (const char *const *arguments = LIST("token", "token 0", "token soon", "token 1.5"); *arguments; arguments++)
        expect_match(redis_try(s->redis, text("EVAL %%s 1 user:1 %s", *arguments), script("get"))->str, "^ERR lease");
    assert_false(key_exists(s->redis, "user:1"));

    get(s, "user:1", "token", 60000);
    for (const char *const *arguments = LIST("", "-1 0 value", "1000 101 value", "1000 value"); *arguments; arguments++)
        expect_match(redis_try(s->redis, text("EVAL %%s 1 user:1 token %s", *arguments), script("fill"))->str,
                     "^ERR lease");
    assert_string_equal(get(s, "user:1", "other", 60000), "wait");
}

SCENARIOS(SCENARIO(test_dead_loader_blocks_briefly, ON_NO_MYSQL),
          SCENARIO(test_lease_is_kept_and_given_back, ON_NO_MYSQL), SCENARIO(test_jitter_spreads_expiry, ON_NO_MYSQL),
          SCENARIO(test_wrong_arguments_write_nothing, ON_NO_MYSQL),
          SCENARIO(test_stalled_reader_leaves_nothing_stale, ON_MARIADB),
          SCENARIO(test_concurrent_misses_make_one_query, ON_MARIADB),
          SCENARIO(test_absent_row_until_it_is_inserted, ON_MARIADB))
