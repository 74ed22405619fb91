/* SIGHUP: new rules take over with no change lost, and a bad file leaves the old ones at work. */
#include <stdio.h>

#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

#define PROFILE_RULES "[{table: shop.users, delete: 'profile:<id>'}]"
#define BOTH_RULES "[{table: shop.users, delete: 'user:<id>'}, {table: shop.users, name: p, delete: 'profile:<id>'}]"

static void reload(struct stack *s, const char *rules)
{
    write_settings(s, rules);
    hang_up(s, "\\breloaded\\b");
}

static void test_new_rules_replace_the_old(struct stack *s)
{
    users_create(s, 2);
    start(s, USER_RULES);
    reload(s, PROFILE_RULES);
    cache_fill(s, "user:1", "profile:1", "profile:2");
    users_change(s, 1, 1);
    expect_gone(s, "profile:1");
    expect_kept(s, "user:1", "profile:2");
}

static void test_a_new_rule_comes_with_its_sweep_command(struct stack *s)
{
    users_create(s, 1);
    start(s, USER_RULES);
    sql(s, "CREATE TABLE orders (id INT PRIMARY KEY)");
    cache_fill(s, "order:1", "user:1");
    write_settings(s, "[{table: shop.users, delete: 'user:<id>'}, {table: shop.orders, delete: 'order:<id>'}]");
    const char *advice = strstr(hang_up(s, "may be stale.*unstale sweep.*\\n"), "unstale sweep");
    const char *const *words = list_parse(rig_keep(g_strndup(advice, strcspn(advice, "\n"))));
    expect_exit(process_run(list_join(LIST(unstale_path()), words + 1)), 0);
    expect_gone(s, "order:1");
    expect_kept(s, "user:1");

    cache_fill(s, "order:2");
    sql(s, "INSERT INTO orders VALUES (2)");
    expect_gone(s, "order:2");
}

static void test_a_bad_file_keeps_the_old_rules(struct stack *s)
{
    static const struct {
        const char *rules, *more, *reason;
    } files[] = {
        {"[{table: shop.users", NULL, "yaml:\\d+:\\d+: "},
        {"[{table: shop.users, delete: 'profile:<id|lowr>'}]", NULL, "lowr"},
        {"[{table: shop.users, delete: 'profile:<idd>'}]", NULL, "idd"},
        {"[{table: shop.usres, delete: 'profile:<id>'}]", NULL, "usres"},
        {PROFILE_RULES, "ha_group: shop\n", "ha_group.*restart"},
    };
    users_create(s, 9);
    start(s, USER_RULES);
    for (int i = 0; i < (int)G_N_ELEMENTS(files); i++) {
        s->more_settings = files[i].more;
        write_settings(s, files[i].rules);
        hang_up(s, text("old rules stay: .*%s", files[i].reason));
        users_expect_invalidated(s, i + 1, i + 1);
    }
    expect_match(status_text(s, "last_error"), "ha_group");
    assert_return_code(remove(s->settings_path), 0);
    hang_up(s, "old rules stay: .*unstale\\.yaml");
    users_expect_invalidated(s, 9, 9);
    expect_no_match(process_log(s->sidecar), "\\breloaded\\b");

    s->more_settings = NULL;
    reload(s, PROFILE_RULES);
}

static void test_no_change_is_lost_across_reloads(struct stack *s)
{
    enum { ROWS = 600, ROWS_A_RELOAD = 50 };
    users_create(s, ROWS);
    s->second_delete = "off"; /* it would hide a first delete that was lost */
    start(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, ROWS);
    for (int id = 1; id <= ROWS; id++) {
        if (id % ROWS_A_RELOAD == 1) {
            write_settings(s, id / ROWS_A_RELOAD % 2 ? USER_RULES : BOTH_RULES);
            process_signal(s->sidecar, SIGHUP);
        }
        users_change(s, id, id);
    }
    expect_log(s, "\\breloaded\\b");
    settle(s);
    assert_int_equal(keys_count(s->redis, "user:*"), 0);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static void test_a_pending_second_delete_outlives_its_rule(struct stack *s)
{
    users_create(s, 1);
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);
    cache_fill(s, "user:1");
    reload(s, PROFILE_RULES);
    expect_gone(s, "user:1");
}

static void test_owed_work_outlives_its_rule(struct stack *s)
{
    users_create(s, 1);
    struct proxy *link = stack_proxy_redis(s);
    start(s, USER_RULES);
    cache_fill(s, "user:1");
    proxy_cut(link);
    users_change(s, 1, 1);
    await_owed(s);
    reload(s, PROFILE_RULES);
    proxy_resume(link);
    expect_gone(s, "user:1");
}

static void test_a_reload_waits_for_mysql(struct stack *s)
{
    users_create(s, 1);
    struct proxy *link = stack_proxy_mysql(s);
    start(s, USER_RULES);
    cache_fill(s, "user:1");
    proxy_cut(link);
    users_change(s, 1, 1);
    write_settings(s, BOTH_RULES);
    hang_up(s, "waiting");
    proxy_resume(link);
    expect_log(s, "\\breloaded\\b");
    expect_gone(s, "user:1");

    cache_fill(s, "profile:1");
    users_change(s, 1, 1);
    expect_gone(s, "profile:1");
}

static void test_protect_and_the_log_format_reload_too(struct stack *s)
{
    users_create(s, 2);
    start(s, USER_RULES);
    s->redis_settings = text("url: 'redis://%s', protect: 'user:1'", s->redis->address);
    s->more_settings = "log_format: json\n";
    write_settings(s, USER_RULES);
    expect_no_match(hang_up(s, "^\\{.*reloaded"), "may be stale");
    cache_fill(s, "user:1", "user:2");
    users_change(s, 1, 2);
    expect_gone(s, "user:2");
    expect_kept(s, "user:1");
}

static void test_newly_protected_key_escapes_its_second_delete(struct stack *s)
{
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    users_create(s, 2);
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 2);
    s->redis_settings = text("url: 'redis://%s', protect: 'user:1'", s->redis->address);
    reload(s, USER_RULES);
    keys_fill(s->redis, users_keys(1, 2));
    expect_gone(s, "user:2");
    expect_kept(s, "user:1");
}

static void test_binlog_filters_are_judged_by_the_new_rules(struct stack *s)
{
    users_create(s, 1);
    sql(s, "CREATE DATABASE blog; CREATE TABLE blog.posts (id INT PRIMARY KEY)");
    start(s, USER_RULES);
    reload(s, "[{table: blog.posts, delete: 'post:<id>'}]");
    s->mysql->options = "--binlog-ignore-db=blog";
    server_restart(s->mysql);
    await_problem(s, "does not log database blog");
}

SCENARIOS(SCENARIO(test_new_rules_replace_the_old, ON_MARIADB),
          SCENARIO(test_a_new_rule_comes_with_its_sweep_command, ON_MARIADB),
          SCENARIO(test_a_bad_file_keeps_the_old_rules, ON_MARIADB),
          SCENARIO(test_no_change_is_lost_across_reloads, ON_MARIADB),
          SCENARIO(test_a_pending_second_delete_outlives_its_rule, ON_MARIADB),
          SCENARIO(test_owed_work_outlives_its_rule, ON_MARIADB), SCENARIO(test_a_reload_waits_for_mysql, ON_MARIADB),
          SCENARIO(test_protect_and_the_log_format_reload_too, ON_MARIADB),
          SCENARIO(test_newly_protected_key_escapes_its_second_delete, ON_MARIADB),
          SCENARIO(test_binlog_filters_are_judged_by_the_new_rules, ON_MARIADB))
