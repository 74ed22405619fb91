/* Whenever unstale or its Redis goes away, nothing is missed, and memory stays bounded. */
#include <string.h>

#include "tests/scenarios/shop.h"

#define NUMBERS_RULE "- {table: shop.numbers, delete: 'n:<n>'}\n"

static void test_changes_made_while_stopped(struct stack *s)
{
    shop_start(s);
    expect_streaming(s);
    stop(s);
    shop_fill(s);
    sql(s, "FLUSH BINARY LOGS; UPDATE users SET name = 'A' WHERE id = 1; FLUSH BINARY LOGS");
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_killed_the_moment_it_is_ready(struct stack *s)
{
    shop_start(s);
    crash(s);
    shop_fill(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_killed_again_and_again_under_load(struct stack *s)
{
    enum { ROUNDS = 10, ROWS_A_ROUND = 2000, ROWS = ROUNDS * ROWS_A_ROUND };
    numbers_create(s, ROWS);
    start(s, NUMBERS_RULE);
    keys_fill_range(s->redis, "n:", 1, ROWS + 1);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int deleted = 0; deleted < ROWS;) {
        int end = deleted + ROWS_A_ROUND;
        int kill_at = deleted + g_rand_int_range(random, 1, ROWS_A_ROUND);
        while (deleted < end) {
            deleted = MIN(end, deleted + (deleted % 2 ? 1 : 2 * g_rand_int_range(random, 0, 150) + 1));
            sql(s, "DELETE FROM numbers WHERE n <= %d", deleted);
            if (deleted >= kill_at && process_running(s->sidecar))
                crash(s);
        }
        start_again(s);
    }
    expect_kept(s, text("n:%d", ROWS + 1));
    assert_int_equal(keys_count(s->redis, "n:*"), 1);
}

static void test_redis_outage(struct stack *s)
{
    struct proxy *proxy = stack_proxy_redis(s);
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    proxy_cut(proxy);
    sql(s, "DELETE FROM users WHERE id = 1");
    assert_int_equal(unstale(s, "wait --timeout 500ms").status, 1);
    proxy_resume(proxy);
    expect_only_user_1_gone(s);
}

/* The deletes are written to a socket that swallows them, and the checkpoint has time to move. */
static void test_killed_with_deletes_unanswered(struct stack *s)
{
    struct proxy *proxy = stack_proxy_redis(s);
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    proxy_silence(proxy);
    sql(s, "DELETE FROM users WHERE id = 1; FLUSH BINARY LOGS");
    assert_int_equal(unstale(s, "wait --timeout 1500ms").status, 1);
    crash(s);
    proxy_resume(proxy);
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_redis_goes_quiet(struct stack *s)
{
    shop_try_quiet_link(s, stack_proxy_redis(s));
}

static void test_sigterm_does_not_wait_for_quiet_servers(struct stack *s)
{
    struct proxy *mysql = stack_proxy_mysql(s);
    struct proxy *cache = stack_proxy_redis(s);
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    proxy_silence(cache);
    sql(s, "DELETE FROM users WHERE id = 1");
    proxy_silence(mysql);

    process_signal(s->sidecar, SIGTERM);
    eventually_within(8, !process_running(s->sidecar), "unstale is still running after SIGTERM");
    assert_int_equal(s->sidecar->status, 0);
    proxy_resume(mysql);
    proxy_resume(cache);
    start_again(s);
    expect_only_user_1_gone(s);
}

static const char *mark(struct stack *s)
{
    const redisReply *names = redis(s->redis, "KEYS unstale:*");
    return names->elements ? redis(s->redis, "GET %s", names->element[0]->str)->str : "";
}

/* A checkpoint or a mark left behind in a purged file would cost a sweep. */
static void expect_checkpoint_moves_over(struct stack *s, const char *statements)
{
    sql(s, "%s", statements);
    const char *file = database_position(s->mysql);
    file = text("%.*s", (int)strcspn(file, ":"), file);
    eventually(strstr(file_read(text("%s/checkpoint.json", s->state_dir)), file), "the checkpoint is not in %s", file);
    eventually(strstr(mark(s), file), "the mark is not in %s", file);
    crash(s);
    sql(s, "PURGE BINARY LOGS TO '%s'", file);
    shop_fill(s);
    sql(s, "UPDATE users SET name = CONCAT(name, '.') WHERE id = 1");
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_checkpoint_moves_without_ruled_changes(struct stack *s)
{
    shop_create(s);
    start(s, USERS_RULE);
    expect_checkpoint_moves_over(s, "UPDATE orders SET total = 1; FLUSH BINARY LOGS; UPDATE orders SET total = 2");
    expect_checkpoint_moves_over(s, "FLUSH BINARY LOGS; FLUSH BINARY LOGS");
}

static void settle_at_length(struct stack *s)
{
    eventually_within(4 * DEADLINE_SECONDS, unstale(s, "wait --timeout 10s").status == 0, "unstale does not catch up");
}

/* Each update is one transaction of 160 MB that yields as much in keys. */
static void test_memory_is_bounded(struct stack *s)
{
    enum { ROWS = 40000, ALLOWED_GROWTH_KB = 128 * 1024 };
    numbers_create(s, ROWS);
    sql(s, "CREATE TABLE things (n INT, round INT, pad VARBINARY(2000)) ENGINE=MyISAM;"
           "INSERT INTO things SELECT n, 0, REPEAT('x', 2000) FROM numbers");
    struct proxy *proxy = stack_proxy_redis(s);
    /* Keeps the keys waiting for their second delete, too. */
    s->second_delete = "1s";
    start_for_peak_memory(s, "[{table: shop.things, delete: 'thing:<n>:<round>:<pad>'}]");
    long before_kb = process_peak_kb(s->sidecar);

    const char *pad = rig_keep(g_strnfill(2000, 'x'));
    const char *bystander = text("thing:0:0:%s", pad);
    cache_fill(s, text("thing:%d:1:%s", ROWS, pad), text("thing:%d:2:%s", ROWS, pad), bystander);
    sql(s, "UPDATE things SET round = 1");
    settle_at_length(s);
    expect_gone(s, text("thing:%d:1:%s", ROWS, pad));
    proxy_cut(proxy);
    sql(s, "UPDATE things SET round = 2");
    assert_int_equal(unstale(s, "wait --timeout 1s").status, 1);
    proxy_resume(proxy);
    settle_at_length(s);
    expect_gone(s, text("thing:%d:2:%s", ROWS, pad));
    expect_kept(s, bystander);
    assert_in_range(process_peak_kb(s->sidecar) - before_kb, 0, ALLOWED_GROWTH_KB);
}

SCENARIOS(SCENARIO(test_changes_made_while_stopped, ON_ALL), SCENARIO(test_killed_the_moment_it_is_ready, ON_BOTH),
          SCENARIO(test_killed_again_and_again_under_load, ON_BOTH | ON_57),
          SCENARIO(test_redis_outage, ON_BOTH | ON_57), SCENARIO(test_killed_with_deletes_unanswered, ON_MARIADB),
          SCENARIO(test_redis_goes_quiet, ON_MARIADB),
          SCENARIO(test_sigterm_does_not_wait_for_quiet_servers, ON_MARIADB),
          SCENARIO(test_checkpoint_moves_without_ruled_changes, ON_BOTH | ON_57),
          SCENARIO(test_memory_is_bounded, ON_MARIADB))
