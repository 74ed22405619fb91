/* Scans are shared, small sweeps go first, and a sweep that is cut short goes on. */
#include "tests/scenarios/shop.h"

enum { USER_KEYS = 6000 };

/* One small pattern shares its pass with four large ones, and two more come while those are being removed. */
static void test_a_small_sweep_waits_for_no_large_one(struct stack *s)
{
    s->more_settings = "sweep_rate: 200";
    s->redis_settings = text("url: 'redis://%s', index_memory: off", s->redis->address);
    shop_create(s);
    sql(s, "CREATE TABLE lists (id INT PRIMARY KEY)");
    start(s, "- {table: shop.users, delete: ['user:<id>', 'a:<id>', 'b:<id>', 'c:<id>', 'few:<id>']}\n" ORDERS_RULE
             "- {table: shop.lists, delete_matching: 'list:<id>:*'}\n");
    for (const char *const *prefix = LIST("user:", "a:", "b:", "c:"); *prefix; prefix++)
        keys_fill_range(s->redis, *prefix, 1, 10000);
    cache_fill(s, "few:1", "few:2", "order:1", "list:1:page");
    sql(s, "TRUNCATE users");
    expect_gone(s, "few:1", "few:2");
    sql(s, "TRUNCATE orders; INSERT INTO lists VALUES (1)");
    expect_gone(s, "order:1", "list:1:page");
    eventually(status_number(s, "sweeps.pending") == 4, "the small sweeps are not done");
    assert_true(keys_count(s->redis, "user:*") > 5000);
}

static void test_patterns_that_join_a_scan_miss_no_key(struct stack *s)
{
    enum { PATTERNS = 12 };
    s->second_delete = "off";
    s->redis_settings = text("url: 'redis://%s', index_memory: off", s->redis->address);
    sql(s, "CREATE TABLE lists (id INT PRIMARY KEY)");
    start(s, "[{table: shop.lists, delete_matching: 'list:<id>:*'}]");
    keys_fill_range(s->redis, "filler:", 1, 300000);
    for (int id = 0; id <= PATTERNS; id++)
        keys_fill_range(s->redis, text("list:%d:", id), 1, 300);
    for (int id = 1; id <= PATTERNS; id++) {
        sql(s, "INSERT INTO lists VALUES (%d)", id);
        eventually(keys_count(s->redis, text("list:%d:*", id)) < 300, "the pattern has not begun");
    }
    settle(s);
    assert_int_equal(keys_count(s->redis, "list:*"), 300);
}

/* Lets a sweep take half of the keys, and then caches some of its first ones again, which it returns. */
static const char *const *sweep_half(struct stack *s)
{
    s->more_settings = "sweep_rate: 1000";
    shop_start(s);
    keys_fill_range(s->redis, "user:", 1, USER_KEYS);
    sql(s, "TRUNCATE users");
    eventually(keys_count(s->redis, "user:*") < USER_KEYS - 600, "the sweep has not begun");
    const char **taken = rig_keep(g_new0(const char *, 301));
    for (int id = 1, count = 0; id <= 300; id++)
        if (!key_exists(s->redis, text("user:%d", id)))
            taken[count++] = text("user:%d", id);
    assert_non_null(taken[0]);
    eventually(keys_count(s->redis, "user:*") < USER_KEYS / 2, "the sweep does not go on");
    keys_fill(s->redis, taken);
    return taken;
}

static void expect_only(struct stack *s, const char *const *kept)
{
    settle(s);
    keys_expect_present(s->redis, kept);
    assert_int_equal(keys_count(s->redis, "user:*"), g_strv_length((char **)kept));
}

static void test_a_sweep_goes_on_after_a_lost_connection(struct stack *s)
{
    const char *const *refilled = sweep_half(s);
    redis(s->redis, "CLIENT KILL TYPE normal");
    expect_only(s, refilled);
}

static void test_a_sweep_goes_on_after_a_crash(struct stack *s)
{
    const char *const *refilled = sweep_half(s);
    crash(s);
    start_again(s);
    expect_only(s, refilled);
}

static void test_a_change_during_the_restart_gets_a_whole_pass(struct stack *s)
{
    sweep_half(s);
    stop(s);
    sql(s, "TRUNCATE users");
    start_again(s);
    settle(s);
    assert_int_equal(keys_count(s->redis, "user:*"), 0);
}

static void test_a_cursor_of_another_process_is_not_used(struct stack *s)
{
    s->redis = server_start("redis", "--appendonly yes");
    sweep_half(s);
    stop(s);
    server_restart(s->redis);
    start_again(s);
    settle(s);
    assert_int_equal(keys_count(s->redis, "user:*"), 0);
}

static void test_wait_shows_progress_only_on_a_terminal(struct stack *s)
{
    s->more_settings = "sweep_rate: 100";
    shop_start(s);
    keys_fill_range(s->redis, "user:", 1, USER_KEYS);
    sql(s, "TRUNCATE users");
    eventually(keys_count(s->redis, "user:*") < USER_KEYS, "the sweep has not begun");
    const char *command = text("%s wait --timeout 1s -c %s", unstale_path(), s->settings_path);
    expect_match(expect_exit(process_run(LIST("script", "-qec", command, "/dev/null")), 1).out, "sweeping: \\d+%");
    expect_no_match(expect_exit(unstale(s, "wait --timeout 1s"), 1).err, "sweeping");
}

SCENARIOS(SCENARIO(test_a_small_sweep_waits_for_no_large_one, ON_MARIADB),
          SCENARIO(test_patterns_that_join_a_scan_miss_no_key, ON_MARIADB),
          SCENARIO(test_a_sweep_goes_on_after_a_lost_connection, ON_MARIADB),
          SCENARIO(test_a_sweep_goes_on_after_a_crash, ON_MARIADB),
          SCENARIO(test_a_change_during_the_restart_gets_a_whole_pass, ON_MARIADB),
          SCENARIO(test_a_cursor_of_another_process_is_not_used, ON_MARIADB),
          SCENARIO(test_wait_shows_progress_only_on_a_terminal, ON_MARIADB))
