/* What a new operator types before the first `run`: --help, check, explain and a dry run. */
#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

#define EMAIL_RULES "[{table: shop.users, delete: ['user:<id>', 'user:email:<email|lower>']}]"

static void store_create(struct stack *s)
{
    sql(s, "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(80) UNIQUE, name TEXT);"
           "CREATE TABLE orders (id INT PRIMARY KEY, user_id INT,"
           "                     FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);"
           "CREATE TABLE categories (id INT PRIMARY KEY, slug VARCHAR(40) UNIQUE);"
           "CREATE VIEW named_users AS SELECT id FROM users WHERE name IS NOT NULL;"
           "INSERT INTO users VALUES (1, 'Ann@example.com', 'Ann'), (2, 'bob@example.com', NULL)");
}

static const char *check(struct stack *s, const char *rules, int status)
{
    write_settings(s, rules);
    return expect_exit(unstale(s, "check"), status).out;
}

static void test_help_has_an_example_for_each_command(struct stack *s G_GNUC_UNUSED)
{
    const char *overview = expect_exit(process_run(LIST(unstale_path(), "--help")), 0).out;
    const char *const *commands =
        LIST("run", "retry", "replay", "sweep", "check", "explain", "init", "audit", "status", "wait");
    for (const char *const *command = commands; *command; command++) {
        expect_match(overview, text("^  %s ", *command));
        expect_match(expect_exit(process_run(LIST(unstale_path(), *command, "--help")), 0).out,
                     text("^Example:\\n.*unstale %s", *command));
        expect_match(expect_exit(process_run(LIST(unstale_path(), *command, "--nonsense")), 2).err, "--nonsense");
    }
    expect_match(expect_exit(process_run(LIST(unstale_path(), "--version")), 0).out, "^unstale \\d+\\.\\d+\\.\\d+$");
    expect_match(expect_exit(process_run(LIST(unstale_path(), "stauts")), 2).err, "did you mean \"status\"");
    expect_exit(process_run(LIST(unstale_path())), 2);
}

static void test_check_lists_every_mistake_in_one_run(struct stack *s)
{
    store_create(s);
    const char *found = check(s,
                              "- {table: shop.users, delete: 'e:<emial>'}\n"
                              "- {table: shop.order, delete: 'order:<id>'}\n"
                              "- {table: shop.named_users, delete: 'named:<id>'}\n"
                              "- {table: 'shop.logs_*', delete: 'log:<id>'}",
                              2);
    expect_match(found, "^PROBLEM .*yaml:\\d+:\\d+: .*emial.*\"email\"");
    expect_match(found, "^PROBLEM .*shop\\.order\\b.*\"shop\\.orders\"");
    expect_match(found, "^PROBLEM .*named_users is a view");
    expect_match(found, "^warning .*logs_\\* matches no table");
}

static void test_check_shows_cascades_and_sweeps(struct stack *s)
{
    store_create(s);
    keys_fill_range(s->redis, "order:", 1, 7);
    cache_fill(s, "order:lock");
    const char *found = check(s, "[{table: shop.orders, delete: ['order:<id>', 'invoice:<id>']}]", 0);
    expect_match(found, "shop\\.users cascade into shop\\.orders");
    expect_match(found, "'order:<id>' would match 7 keys");
    expect_match(found, "^warning .*no key of the shape 'invoice:<id>'");
    assert_int_equal(keys_count(s->redis, "order:*"), 8);
}

static void test_check_finds_mistakes_in_templates(struct stack *s)
{
    store_create(s);
    cache_fill(s, "app:shop.Product", "app:user:1");
    s->redis_settings = text("url: 'redis://%s', prefix: 'app:'", s->redis->address);
    const char *found = check(s, "[{table: shop.users, delete: ['shop.Prodcut', 'shop.Product', 'user:<id>']}]", 0);
    expect_match(found, "^warning .*has no key 'app:shop\\.Prodcut';");
    expect_match(found, "a sweep of 'app:user:<id>' would match 1 keys");
    found = check(s, "[{table: shop.users, delete: 'users:*', delete_matching: 'page::Page request [*]'}]", 2);
    expect_match(found, "^PROBLEM .*yaml:\\d+.*'users:\\*' .*use delete_matching");
    expect_match(found, "^PROBLEM .*yaml:\\d+.*write \\\\\\[");
    expect_exit(unstale(s, "check --offline"), 2);
    check(s, "[{table: shop.users, delete: 'a\\x2a', delete_matching: ['b\\[<id>, *', 'c[0-9]:<id>']}]", 0);
}

static void test_check_finds_swapped_parts(struct stack *s)
{
    sql(s, "CREATE TABLE stock (shop INT, item INT, PRIMARY KEY (shop, item));"
           "INSERT INTO stock SELECT 1, seq FROM seq_1_to_30");
    keys_fill_range(s->redis, "stock:1:", 1, 30);
    expect_match(check(s, "[{table: shop.stock, delete: 'stock:<item>:<shop>'}]", 1),
                 "^PROBLEM .*item and shop swapped");
    check(s, "[{table: shop.stock, delete: 'stock:<shop>:<item>'}]", 0);
}

static void test_check_names_the_commonest_prefix(struct stack *s)
{
    store_create(s);
    keys_fill_range(s->redis, "app:user:", 1, 10);
    for (int i = 0; i < 200; i++)
        keys_fill_range(s->redis, text("lock%d:user:", i), 1, 2);
    expect_match(check(s, USER_RULES, 0), "^warning .*set prefix: 'app:'");
}

static void test_check_names_each_server_that_is_down(struct stack *s)
{
    int mysql = port_reserve(), replica = port_reserve(), cache = port_reserve();
    s->mysql_settings = text("host: 127.0.0.1, port: %d, replicas: '127.0.0.1:%d', " MYSQL_LOGIN, mysql, replica);
    s->redis_settings = text("url: 'redis://127.0.0.1:%d'", cache);
    const char *found = check(s, USER_RULES, 1);
    expect_match(found, text("^PROBLEM +MySQL .*:%d\\b", mysql));
    expect_match(found, text("^PROBLEM +replica .*:%d\\b", replica));
    expect_match(found, text("^PROBLEM +Redis .*:%d\\b", cache));
    expect_exit(unstale(s, "check --offline"), 0);
}

static void test_the_fixes_of_check_work_as_printed(struct stack *s)
{
    s->mysql->spoiled = true;
    store_create(s);
    sql(s, "CREATE USER newcomer@'%%' IDENTIFIED BY 'pw'; GRANT SELECT ON shop.* TO newcomer@'%%';"
           "SET GLOBAL binlog_format = STATEMENT; SET GLOBAL binlog_expire_logs_seconds = 600");
    s->mysql_settings = text("host: 127.0.0.1, port: %d, user: newcomer, password: pw", s->mysql->port);
    g_autoptr(GRegex) statement = g_regex_new("(GRANT|SET GLOBAL) [^;\\n]+;", 0, 0, NULL);
    /* Advice comes only once the problems are out of the way, hence two rounds. */
    for (int status = 1; status >= 0; status--) {
        g_autoptr(GMatchInfo) fix = NULL;
        assert_true(g_regex_match(statement, check(s, USER_RULES, status), 0, &fix));
        do
            sql(s, "%s", (char *)rig_keep(g_match_info_fetch(fix, 0)));
        while (g_match_info_next(fix, NULL));
    }
    expect_no_match(check(s, USER_RULES, 0), "GRANT|SET GLOBAL");
    start_again(s);
}

static void test_explain(struct stack *s)
{
    store_create(s);
    write_settings(s, EMAIL_RULES);
    cache_fill(s, "user:1");
    const char *keys = expect_exit(unstale(s, "explain shop.users id=1 email=Ann@example.com"), 0).out;
    expect_match(keys, "^user:1 +exists");
    expect_match(keys, "(?-i)^user:email:ann@example\\.com +absent");
    expect_match(expect_exit(unstale(s, "explain shop.users id=999"), 0).out, "user:email:.*(column|email)");
    expect_no_match(expect_exit(unstale(s, "explain shop.users id=1 email=NULL"), 0).out, "user:email");
    keys_expect_present(s->redis, LIST("user:1"));

    expect_match(expect_exit(unstale(s, "explain shop.user id=1"), 2).err, "\"shop\\.users\"");
    expect_match(expect_exit(unstale(s, "explain shop.users emial=a"), 2).err, "\"email\"");
    expect_match(expect_exit(unstale(s, "explain shop.users 1"), 2).err, "column=value");
}

static void test_a_dry_run_prints_keys_and_touches_nothing(struct stack *s)
{
    store_create(s);
    write_settings(s, EMAIL_RULES);
    cache_fill(s, "user:1");
    const char *connections = redis_info(s->redis, "total_connections_received");
    struct process *rehearsal = unstale_start(s, "run --dry-run");
    process_expect_log(rehearsal, "\\bready\\b");
    sql(s, "UPDATE users SET email = 'anne@example.com' WHERE id = 1");
    for (const char *const *key = LIST("user:1", "user:email:ann@example.com", "user:email:anne@example.com"); *key;
         key++)
        eventually(matches(file_read(rehearsal->out_path), text("^%s$", *key)), "%s was not printed", *key);
    assert_int_equal(process_stop(rehearsal), 0);

    keys_expect_present(s->redis, LIST("user:1"));
    assert_string_equal(redis_info(s->redis, "total_connections_received"), connections);
    assert_false(g_file_test(s->state_dir, G_FILE_TEST_EXISTS));
}

SCENARIOS(SCENARIO(test_help_has_an_example_for_each_command, ON_NO_MYSQL),
          SCENARIO(test_check_names_each_server_that_is_down, ON_NO_MYSQL),
          SCENARIO(test_check_lists_every_mistake_in_one_run, ON_MARIADB),
          SCENARIO(test_check_shows_cascades_and_sweeps, ON_MARIADB),
          SCENARIO(test_check_finds_mistakes_in_templates, ON_MARIADB),
          SCENARIO(test_check_finds_swapped_parts, ON_MARIADB),
          SCENARIO(test_check_names_the_commonest_prefix, ON_MARIADB), SCENARIO(test_explain, ON_MARIADB),
          SCENARIO(test_a_dry_run_prints_keys_and_touches_nothing, ON_MARIADB),
          SCENARIO(test_the_fixes_of_check_work_as_printed, ON_BOTH))
