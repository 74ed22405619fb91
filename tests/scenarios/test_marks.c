/* Marks and locks that move or vanish without any rollback. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

static long marks_count(const struct cluster *cluster)
{
    long count = 0;
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        count += keys_count(cluster->shards[i], "unstale:mark:*");
    return count;
}

static void await_one_mark_each(struct stack *s, const struct cluster *cluster)
{
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < CLUSTER_SHARDS; i++)
            await_mark(s, cluster->shards[i]);
    eventually(marks_count(cluster) == CLUSTER_SHARDS, "there are %ld marks", marks_count(cluster));
}

static void test_a_reshard_costs_nothing_and_leaves_no_mark(struct stack *s)
{
    enum { LOWEST_OF_SECOND = 16384 / CLUSTER_SHARDS };
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    users_create(s, 2);
    start(s, USER_RULES);
    cache_fill(s, "user:2");
    for (int to = 0; to <= 2; to += 2) { /* where it is not the lowest slot, and where it is */
        users_expect_invalidated(s, 1, 1);
        slot_move(LOWEST_OF_SECOND, cluster.shards[1], cluster.shards[to]);
        await_one_mark_each(s, &cluster);
        users_expect_invalidated(s, 1, 1);
        await_one_mark_each(s, &cluster);
        database_purge(s->mysql);
        slot_move(LOWEST_OF_SECOND, cluster.shards[to], cluster.shards[1]);
        await_one_mark_each(s, &cluster);
    }
    expect_kept(s, "user:2");
    expect_no_match(process_log(s->sidecar), "reading again|sweeping");
}

static void test_a_node_that_starts_empty_has_undone_nothing(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    struct proxy *link = stack_proxy_redis(s);
    users_create(s, 2);
    start(s, USER_RULES);
    await_mark(s, s->redis);
    proxy_cut(link);
    server_kill(s->redis);
    server_restart(s->redis);
    cache_fill(s, "user:1", "user:2");
    users_change(s, 1, 1);
    proxy_resume(link);
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

static void test_an_empty_node_that_was_in_use_meanwhile_is_swept(struct stack *s)
{
    struct server *old = standalone_start(s, (struct flavour){0}, ""), *new = server_start("redis", NULL);
    struct proxy *link = stack_proxy_redis(s);
    users_create(s, 1);
    start(s, USER_RULES);
    keys_fill(new, LIST("user:999"));
    while (g_ascii_strtoll(redis_info(new, "uptime_in_seconds"), NULL, 10) < 4)
        await_mark(s, old);
    proxy_redirect(link, new);
    keys_expect_gone(new, LIST("user:999"));
}

static void test_a_new_member_sweeps_if_the_mark_may_have_been_evicted(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "--maxmemory 4mb --maxmemory-policy allkeys-lru");
    s->more_settings = "ha_group: shop\n";
    users_create(s, 1);
    cache_fill(s, "user:1");
    start(s, USER_RULES);
    expect_kept(s, "user:1");
    stop(s);

    for (int first = 1; g_str_equal(redis_info(s->redis, "evicted_keys"), "0"); first += 20000)
        keys_fill_range(s->redis, "filler:", first, first + 19999);
    redis(s->redis, "DEL unstale:mark:shop:redis"); /* which keys Redis picks is left to chance */
    redis(s->redis, "CONFIG SET maxmemory 64mb");
    cache_fill(s, "user:1");
    users_change(s, 1, 1);
    start(stack_twin(s), USER_RULES);
    expect_gone(s, "user:1");
}

static void test_an_evicted_lock_causes_no_takeover(struct stack *s)
{
    s->more_settings = "ha_group: shop\n";
    users_create(s, 1);
    start(s, USER_RULES);
    struct stack *standby = stack_twin(s);
    start(standby, USER_RULES);
    for (gint64 end = deadline_in(4); poll_again(end);)
        redis(s->redis, "DEL unstale:lock:shop");
    expect_no_match(process_log(standby->sidecar), "active");
    crash(s);
    users_expect_invalidated(standby, 1, 1);
}

SCENARIOS(SCENARIO(test_a_reshard_costs_nothing_and_leaves_no_mark, ON_MARIADB),
          SCENARIO(test_a_node_that_starts_empty_has_undone_nothing, ON_MARIADB),
          SCENARIO(test_an_empty_node_that_was_in_use_meanwhile_is_swept, ON_MARIADB),
          SCENARIO(test_a_new_member_sweeps_if_the_mark_may_have_been_evicted, ON_MARIADB),
          SCENARIO(test_an_evicted_lock_causes_no_takeover, ON_MARIADB))
