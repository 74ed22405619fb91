/* What a sweep takes and leaves, and its pace. */
#include "tests/scenarios/shop.h"

static void test_placeholders_match_their_printed_form(struct stack *s)
{
    sql(s, "CREATE TABLE things (id INT, day DATE, name TEXT)");
    start(s, "[{table: shop.things, delete: ['id:<id>', 'day:<day>', 'sum:<name|md5>', 'name:<name>:x', 'a*[b]?:<id>', "
             "all]}]");
    const char *const *produced = LIST("id:0", "id:-17", "day:2024-02-29", "sum:0123456789abcdef0123456789abcdef",
                                       "name:any thing*:x", "name::x", "a*[b]?:1", "all");
    const char *const *foreign = LIST("id:count", "id:1:lock", "id:1x", "id:", "xid:1", "day:today", "sum:0123",
                                      "name:a:y", "name:a:b:x", "axb!:1", "all:1");
    keys_fill(s->redis, list_join(produced, foreign));
    sql(s, "TRUNCATE things");
    keys_expect_gone(s->redis, produced);
    settle(s);
    keys_expect_present(s->redis, foreign);
    for (const char *const *command = LIST("flushdb", "flushall", "keys"); *command; command++)
        assert_int_equal(redis_calls(s->redis, *command), 0);
}

static void test_own_globs_and_off(struct stack *s)
{
    shop_create(s);
    start(s, "- {table: shop.users, delete: 'email:<email>', sweep: 'email:*'}\n"
             "- {table: shop.users, delete: 'user:<id>', sweep: off}\n");
    cache_fill(s, "email:odd:name@x", "user:1", "emails");
    sql(s, "TRUNCATE users");
    expect_gone(s, "email:odd:name@x");
    expect_kept(s, "user:1", "emails");
}

static void test_template_that_matches_every_key_needs_its_own_sweep(struct stack *s)
{
    shop_create(s);
    write_settings(s, "[{table: shop.users, delete: '<email>'}]");
    expect_match(expect_exit(unstale(s, "run"), 2).err, "sweep");
}

static void test_protect_wins(struct stack *s)
{
    shop_create(s);
    s->redis_settings = text("url: 'redis://%s', protect: ['user:2*', 'user:login:*']", s->redis->address);
    start(s, "[{table: shop.users, delete: 'user:<id>', sweep: 'user:*'}]");
    cache_fill(s, "user:1", "user:2", "user:22", "user:count", "user:login:abc");
    sql(s, "DELETE FROM users");
    expect_gone(s, "user:1");
    sql(s, "TRUNCATE users");
    expect_gone(s, "user:count");
    expect_exit(unstale(s, "sweep"), 0);
    expect_kept(s, "user:2", "user:22", "user:login:abc");
}

static void test_a_glob_that_fits_everything_spares_the_mark(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, delete: '<email>', sweep: '*'}]");
    struct stack *other = stack_twin(s);
    start(other, ORDERS_RULE);
    eventually(keys_count(s->redis, "unstale:*") == 2, "the two instances have not left a mark each");
    stop(other);
    cache_fill(s, "anything");
    sql(s, "TRUNCATE users");
    expect_gone(s, "anything");
    settle(s);
    eventually(keys_count(s->redis, "unstale:*") == 2, "the mark of the stopped instance was swept");
}

static void test_sweep_command(struct stack *s)
{
    shop_create(s);
    write_settings(s, USERS_RULE ORDERS_RULE);
    shop_fill(s);
    struct result dry = expect_exit(unstale(s, "sweep --dry-run"), 0);
    expect_match(dry.out, "^user:999$");
    expect_match(dry.out, "^order:1$");
    expect_no_match(dry.out, "user:count");
    keys_expect_present(s->redis, LIST("user:999", "order:1"));

    expect_exit(unstale(s, "sweep --table shop.users"), 0);
    assert_false(key_exists(s->redis, "user:999"));
    keys_expect_present(s->redis, LIST("order:1", "user:count"));
    assert_int_not_equal(unstale(s, "sweep --table shop.usres").status, 0);

    start_again(s);
    shop_fill(s);
    expect_exit(unstale(s, "sweep"), 0);
    expect_all_swept(s);
}

static void start_slow_sweep(struct stack *s)
{
    s->more_settings = "sweep_rate: 500";
    shop_start(s);
    keys_fill_range(s->redis, "user:", 1, 20000);
    cache_fill(s, "order:1", "user:count");
    sql(s, "TRUNCATE users");
    eventually(keys_count(s->redis, "user:*") <= 20000, "the sweep has not begun");
}

static void test_throttled_sweep_holds_up_no_delete_and_survives_a_kill(struct stack *s)
{
    start_slow_sweep(s);
    sql(s, "DELETE FROM orders WHERE id = 1");
    expect_gone(s, "order:1");
    assert_true(keys_count(s->redis, "user:*") > 10000);

    crash(s);
    s->more_settings = "sweep_rate: off";
    start(s, USERS_RULE ORDERS_RULE);
    expect_kept(s, "user:count");
    assert_int_equal(keys_count(s->redis, "user:*"), 1);
}

/* A restart deals the keys anew, so a cursor from before it would miss some. */
static void test_redis_restart_starts_the_pass_over(struct stack *s)
{
    s->redis = server_start("redis", "--appendonly yes");
    s->more_settings = "sweep_rate: 4000";
    shop_start(s);
    keys_fill_range(s->redis, "user:", 1, 8000);
    cache_fill(s, "user:count");
    sql(s, "TRUNCATE users");
    eventually(keys_count(s->redis, "user:*") < 6000, "the sweep has not begun");
    server_restart(s->redis);
    expect_kept(s, "user:count");
    assert_int_equal(keys_count(s->redis, "user:*"), 1);
}

static void expect_truncate_takes(struct stack *s, const char *rules, const char *const *gone, const char *const *kept)
{
    shop_create(s);
    start(s, rules);
    keys_fill(s->redis, list_join(gone, kept));
    sql(s, "TRUNCATE users");
    keys_expect_gone(s->redis, gone);
    settle(s);
    keys_expect_present(s->redis, kept);
}

static void test_a_glob_stands_in_only_for_its_own_template(struct stack *s)
{
    expect_truncate_takes(s,
                          "[{table: shop.users, delete: ['user:<id>', 'user:email:<email>', 'name:<name>'],"
                          "  sweep: ['user:email:*', 'name:[A-Z]*']}]",
                          LIST("user:1", "user:email:odd:name@x", "name:Ann"), LIST("name:index", "user:count"));
}

static void test_bare_key_of_a_script_is_swept_by_the_glob(struct stack *s)
{
    expect_truncate_takes(
        s, "[{table: shop.users, script: {lua: 'return 0', keys: ['user:<id>', '<email>']}, sweep: '*@*'}]",
        LIST("user:1", "ann@x"), LIST("session"));
}

static void test_counters_of_other_rules_are_spared(struct stack *s)
{
    expect_truncate_takes(s,
                          "- {table: shop.orders, incr: ['list:posts:<id>', 'posts:<id>', 'page:v<id>'], sweep: off}\n"
                          "- {table: shop.users, delete_matching: 'posts:*', delete: 'page:<email>'}\n",
                          LIST("posts:1:html", "page:vera@x"), LIST("posts:1", "page:v1"));
}

static void test_command_fails_when_an_action_is_rejected(struct stack *s)
{
    shop_create(s);
    write_settings(s, "[{table: shop.users, incr: 'version:<id>'}]");
    cache_fill(s, "version:1");
    expect_match(expect_exit(unstale(s, "sweep"), 1).err, "rejected");
}

static void test_a_glob_restricts_a_template_that_starts_with_a_value(struct stack *s)
{
    expect_truncate_takes(s, "[{table: shop.users, delete: ['<name>:<id>', 'by:email:<email>'], sweep: 'Ann*'}]",
                          LIST("Ann:1", "by:email:ann@x"), LIST("session:42"));
}

/* One regex for all the counters that a sweep must spare would be too large to compile. */
static void test_a_thousand_counter_rules_stop_no_sweep(struct stack *s)
{
    g_autoptr(GString) rules = g_string_new(USERS_RULE "- {table: shop.users, delete: '<id>', sweep: '*'}\n");
    for (int i = 0; i < 1000; i++)
        g_string_append_printf(rules, "- {table: shop.orders, incr: 'user:%d:version-of-a-long-list:<id>:<total>'}\n",
                               i);
    shop_create(s);
    start(s, rules->str);
    cache_fill(s, "user:1", "anything", "user:999:version-of-a-long-list:1:2");
    sql(s, "TRUNCATE users");
    expect_gone(s, "user:1", "anything");
    expect_kept(s, "user:999:version-of-a-long-list:1:2");
}

static void test_keys_with_a_colon_are_decided_by_evidence(struct stack *s)
{
    sql(s, "CREATE TABLE links (url VARCHAR(99) PRIMARY KEY); INSERT INTO links VALUES ('https://a.example/x');"
           "CREATE TABLE bans (ip VARCHAR(45)); INSERT INTO bans VALUES ('2001:db8::1');"
           "CREATE TABLE slots (at VARCHAR(9)); INSERT INTO slots VALUES ('09:30');"
           "CREATE TABLE users (name VARCHAR(9) PRIMARY KEY); INSERT INTO users VALUES ('ann')");
    start(s, "[{table: shop.links, delete: 'link:<url>'}, {table: shop.bans, delete: 'ban:<ip>'}, {table: shop.slots, "
             "delete: 'slot:<at>'}, {table: shop.users, delete: 'user:<name>'}]");
    const char *const *ours =
        LIST("link:https://a.example/x", "link:http://gone.example/", "ban:2001:db8::1", "slot:10:45", "user:ann");
    const char *const *foreign = LIST("user:42:cart", "link:stats:today", "slot:next:free", "user:https://x");
    keys_fill(s->redis, list_join(ours, foreign));
    expect_exit(unstale(s, "sweep"), 0);
    keys_expect_gone(s->redis, ours);
    keys_fill(s->redis, ours);
    sql(s, "TRUNCATE links; TRUNCATE bans; TRUNCATE slots; TRUNCATE users");
    settle(s);
    keys_expect_gone(s->redis, ours);
    keys_expect_present(s->redis, foreign);
    await_healthy(s);
}

/* The sample has only plain names, and the row is gone by the time of the sweep. */
static void test_the_stream_adds_to_the_evidence(struct stack *s)
{
    sql(s, "CREATE TABLE links (url VARCHAR(99) PRIMARY KEY); INSERT INTO links VALUES ('home')");
    start(s, "[{table: shop.links, delete: 'link:<url>'}]");
    sql(s, "INSERT INTO links VALUES ('https://a.example/x')");
    settle(s);
    hang_up(s, "reloaded");
    cache_fill(s, "link:https://a.example/x");
    sql(s, "TRUNCATE links");
    expect_gone(s, "link:https://a.example/x");
}

static void test_evidence_serves_globs_filters_and_lets(struct stack *s)
{
    sql(s, "CREATE TABLE links_1 (url VARCHAR(99)); INSERT INTO links_1 VALUES ('https://a.example/x');"
           "CREATE TABLE bans (ip VARCHAR(45), list INT); INSERT INTO bans VALUES ('2001:DB8::1', 1)");
    start(s, "[{table: 'shop.links_*', delete: 'link:<url>'},"
             " {table: shop.bans, let: {ban: '<list|pad(2)>:<ip|lower>'}, delete: 'ban:<ban>'}]");
    cache_fill(s, "link:https://a.example/x", "ban:01:2001:db8::1");
    sql(s, "TRUNCATE links_1; TRUNCATE bans");
    expect_gone(s, "link:https://a.example/x", "ban:01:2001:db8::1");
    await_healthy(s);
}

static void test_urls_are_swept_without_select(struct stack *s)
{
    sql(s, "CREATE TABLE links (url VARCHAR(99) PRIMARY KEY); REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    start(s, "[{table: shop.links, delete: 'link:<url>'}]");
    cache_fill(s, "link:https://a.example/x");
    sql(s, "TRUNCATE links");
    expect_gone(s, "link:https://a.example/x");
}

static void test_keys_that_nothing_decides_are_a_problem(struct stack *s)
{
    sql(s, "CREATE TABLE users (name VARCHAR(9) PRIMARY KEY); REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    start(s, "[{table: shop.users, delete: 'user:<name>'}]");
    cache_fill(s, "user:42:cart");
    sql(s, "TRUNCATE users");
    await_problem(s, "rule shop.users left 1 keys");
    expect_no_match(process_log(s->sidecar), "sweep: '");
    redis(s->redis, "DEL user:42:cart");
    sql(s, "TRUNCATE users");
    await_healthy(s);
}

SCENARIOS(SCENARIO(test_a_thousand_counter_rules_stop_no_sweep, ON_MARIADB),
          SCENARIO(test_placeholders_match_their_printed_form, ON_MARIADB),
          SCENARIO(test_own_globs_and_off, ON_MARIADB),
          SCENARIO(test_template_that_matches_every_key_needs_its_own_sweep, ON_MARIADB),
          SCENARIO(test_protect_wins, ON_MARIADB),
          SCENARIO(test_a_glob_that_fits_everything_spares_the_mark, ON_MARIADB),
          SCENARIO(test_sweep_command, ON_MARIADB),
          SCENARIO(test_throttled_sweep_holds_up_no_delete_and_survives_a_kill, ON_MARIADB),
          SCENARIO(test_redis_restart_starts_the_pass_over, ON_MARIADB),
          SCENARIO(test_a_glob_stands_in_only_for_its_own_template, ON_MARIADB),
          SCENARIO(test_bare_key_of_a_script_is_swept_by_the_glob, ON_MARIADB),
          SCENARIO(test_counters_of_other_rules_are_spared, ON_MARIADB),
          SCENARIO(test_command_fails_when_an_action_is_rejected, ON_MARIADB),
          SCENARIO(test_a_glob_restricts_a_template_that_starts_with_a_value, ON_MARIADB),
          SCENARIO(test_keys_with_a_colon_are_decided_by_evidence, ON_BOTH),
          SCENARIO(test_the_stream_adds_to_the_evidence, ON_MARIADB),
          SCENARIO(test_evidence_serves_globs_filters_and_lets, ON_BOTH),
          SCENARIO(test_urls_are_swept_without_select, ON_MARIADB),
          SCENARIO(test_keys_that_nothing_decides_are_a_problem, ON_MARIADB))
