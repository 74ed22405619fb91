/* What an operator sees of a running sidecar with no listener: status, wait, the rate cap, the log and the state. */
#include <sys/stat.h>

#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

static void await_state(struct stack *s, const char *state)
{
    eventually(g_str_equal(status_text(s, "state"), state), "the state is %s, not %s", status_text(s, "state"), state);
}

static void test_status_and_wait_need_a_sidecar(struct stack *s)
{
    write_settings(s, USER_RULES);
    expect_match(expect_exit(unstale(s, "status"), 1).err, "not running");
    expect_match(expect_exit(unstale(s, "wait"), 1).err, "not running");
    expect_match(expect_exit(unstale(s, "wait --timeout 5"), 2).err, "unit");

    s->sidecar = unstale_start(s, "run");
    await_state(s, "starting");
    expect_match(expect_exit(unstale(s, "status"), 1).out, "^problem ");
    crash(s);
    expect_match(expect_exit(unstale(s, "status"), 1).err, "not running");
}

static void test_status_of_an_idle_sidecar(struct stack *s)
{
    sql(s, "CREATE TABLE users (id INT PRIMARY KEY, email TEXT)");
    start(s, "[{name: people, table: shop.users, delete: ['user:<id>', 'email:<email>']}]");
    cache_fill(s, "user:1");
    sql(s, "INSERT INTO users VALUES (1, 'a'), (2, 'b'), (3, NULL)");
    settle(s);
    await_state(s, "idle");
    eventually(status_get(s, "binlog"), "the server's binlogs are never listed");
    const char *report = expect_exit(unstale(s, "status"), 0).out;
    for (const char *const *line =
             LIST("state +idle, healthy", "role +active", "lag +0", "second deletes +0", "sweeps +0 pending",
                  "purge +\\S", "last error +none", " +3 +5 +1 +1 +0 +0.0 s +people");
         *line; line++)
        expect_match(report, text("^%s", *line));
    expect_match(report, text("^position +%s$", database_position(s->mysql)));

    assert_int_equal(status_number(s, "binlog.older_files"), 0);
    sql(s, "FLUSH LOGS; FLUSH LOGS; INSERT INTO users VALUES (4, 'd')");
    eventually(status_number(s, "binlog.older_files") == 2, "the checkpoint came no further from a purge");
}

static void test_status_says_which_server_it_is_stuck_on(struct stack *s)
{
    users_create(s, 1);
    struct proxy *mysql = stack_proxy_mysql(s), *cache = stack_proxy_redis(s);
    start(s, USER_RULES);
    proxy_cut(mysql);
    await_state(s, "stuck");
    expect_match(expect_exit(unstale(s, "status"), 1).out, "^problem .*MySQL");
    expect_exit(unstale(s, "wait --timeout 200ms"), 1);
    proxy_resume(mysql);
    await_state(s, "idle");

    cache_fill(s, "user:1");
    proxy_cut(cache);
    users_change(s, 1, 1);
    await_owed(s);
    await_state(s, "stuck");
    expect_match(expect_exit(unstale(s, "status"), 1).out, "^problem .*Redis");
    expect_match(expect_exit(unstale(s, "wait --timeout 200ms"), 1).err, "unstale status");
    proxy_resume(cache);
    settle(s);
    assert_false(key_exists(s->redis, "user:1"));
    expect_exit(unstale(s, "status"), 0);
}

static void test_status_needs_no_passwords(struct stack *s)
{
    users_create(s, 1);
    s->mysql_settings =
        text("host: 127.0.0.1, port: %d, user: " MYSQL_ACCOUNT ", password: '${SECRET}'", s->mysql->port);
    g_setenv("SECRET", MYSQL_ACCOUNT_PASSWORD, TRUE);
    start(s, USER_RULES);
    g_unsetenv("SECRET");
    settle(s);
    expect_exit(unstale(s, "status"), 0);
}

static void test_wait_gives_read_your_writes(struct stack *s)
{
    users_create(s, 20);
    s->second_delete = "off";
    start(s, USER_RULES);
    for (int id = 1; id <= 20; id++) {
        cache_fill(s, text("user:%d", id));
        users_change(s, id, id);
        expect_exit(unstale(s, "wait"), 0);
        assert_false(key_exists(s->redis, text("user:%d", id)));
    }
}

static void test_wait_includes_the_second_delete(struct stack *s)
{
    users_create(s, 1);
    s->second_delete = "1h";
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);
    expect_exit(unstale(s, "wait --timeout 300ms"), 1);
    assert_int_equal(status_number(s, "second_deletes_pending"), 1);
    expect_exit(unstale(s, "status"), 0);
}

static void test_rate_spreads_a_mass_update(struct stack *s)
{
    enum { ROWS = 3000, RATE = 1000 };
    users_create(s, ROWS);
    s->more_settings = text("rate: %d\n", RATE);
    start(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, ROWS);
    gint64 began = g_get_monotonic_time();
    users_change(s, 1, ROWS);
    /* Only an upper bound on speed, which a slow machine cannot break. It allows a burst of one second's worth. */
    for (long left = ROWS; left;) {
        left = keys_count(s->redis, "user:*");
        gint64 elapsed_us = g_get_monotonic_time() - began;
        assert_in_range(ROWS - left, 0, RATE + RATE * elapsed_us / G_USEC_PER_SEC);
        assert_true(poll_again(began + DEADLINE_SECONDS * (gint64)G_USEC_PER_SEC));
    }
}

static void test_json_logs_hold_no_secrets_keys_or_values(struct stack *s)
{
    sql(s, "CREATE TABLE users (email VARCHAR(40) PRIMARY KEY)");
    s->more_settings = "log_format: json\n";
    start(s, "[{table: shop.users, delete: 'user:<email>', incr: 'version:<email>'}]");
    /* Errors are where they would slip out. */
    redis(s->redis, "LPUSH version:ann@example.com wrong-type");
    sql(s, "INSERT INTO users VALUES ('ann@example.com')");
    expect_log(s, "\"level\":\"error\"");
    expect_no_match(unstale(s, "status --json").out, "ann@example|" MYSQL_ACCOUNT_PASSWORD);
    stop(s);

    const char *log = process_log(s->sidecar);
    expect_no_match(log, "ann@example|" MYSQL_ACCOUNT_PASSWORD);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    for (char **line = lines; line[1]; line++) {
        json_auto_t *event = json_loads(*line, 0, NULL);
        if (json_unpack(event, "{s:s, s:s, s:s}", "time", &(const char *){0}, "level", &(const char *){0}, "message",
                        &(const char *){0}) != 0)
            rig_fail("not a JSON event: %s", *line);
    }
}

static void test_repeats_are_not_all_logged(struct stack *s)
{
    enum { REPEATS = 40 };
    users_create(s, 1);
    start(s, "[{table: shop.users, delete: 'user:<id>', incr: version}]");
    redis(s->redis, "LPUSH version wrong-type");
    for (int i = 0; i < REPEATS; i++)
        users_expect_invalidated(s, 1, 1);
    settle(s);
    g_auto(GStrv) between = g_strsplit(process_log(s->sidecar), " error: ", -1);
    assert_in_range(g_strv_length(between) - 1, 1, REPEATS / 4);
}

static void test_a_redis_that_hangs_is_logged(struct stack *s)
{
    users_create(s, 1);
    struct proxy *cache = stack_proxy_redis(s);
    start(s, USER_RULES);
    settle(s);
    proxy_silence(cache);
    users_change(s, 1, 1);
    await_state(s, "stuck");
    expect_log(s, "(warning|error): .*Redis");
}

static void test_the_state_is_private(struct stack *s)
{
    users_create(s, 1);
    write_settings(s, USER_RULES);
    mode_t mask = umask(0);
    s->sidecar = unstale_start(s, "run");
    umask(mask);
    expect_log(s, "\\bready\\b");
    settle(s);
    for (const char *const *name = LIST(".", "checkpoint.json", "schema.json", "lock", "control"); *name; name++) {
        struct stat file;
        assert_int_equal(stat(text("%s/%s", s->state_dir, *name), &file), 0);
        assert_int_equal(file.st_mode & 077, 0);
    }
    expect_no_match(file_read(text("%s/checkpoint.json", s->state_dir)), MYSQL_ACCOUNT_PASSWORD);

    expect_match(expect_exit(unstale(s, "run"), 1).err, "in use");
    expect_exit(unstale(s, "status"), 0);
}

static void test_a_source_that_cannot_be_probed_is_a_problem(struct stack *s)
{
    users_create(s, 1);
    start(s, USER_RULES);
    settle(s);
    sql(s, "ALTER USER " MYSQL_ACCOUNT " IDENTIFIED BY 'rotated'");
    const char *others = sql(s, "SELECT GROUP_CONCAT('KILL ', id SEPARATOR ';') FROM information_schema.processlist "
                                "WHERE user = '" MYSQL_ACCOUNT "' AND command = 'Sleep'");
    sql(s, "%s", others);
    users_change(s, 1, 1);
    expect_log(s, "error.*second deletes and sweeps wait.*denied");
    expect_match(expect_exit(unstale(s, "status"), 1).out, "problem.*second deletes and sweeps wait");
}

SCENARIOS(SCENARIO(test_status_and_wait_need_a_sidecar, ON_NO_MYSQL),
          SCENARIO(test_status_of_an_idle_sidecar, ON_MARIADB),
          SCENARIO(test_status_says_which_server_it_is_stuck_on, ON_MARIADB),
          SCENARIO(test_status_needs_no_passwords, ON_MARIADB), SCENARIO(test_wait_gives_read_your_writes, ON_MARIADB),
          SCENARIO(test_wait_includes_the_second_delete, ON_MARIADB),
          SCENARIO(test_rate_spreads_a_mass_update, ON_MARIADB),
          SCENARIO(test_json_logs_hold_no_secrets_keys_or_values, ON_MARIADB),
          SCENARIO(test_repeats_are_not_all_logged, ON_MARIADB),
          SCENARIO(test_a_redis_that_hangs_is_logged, ON_MARIADB), SCENARIO(test_the_state_is_private, ON_MARIADB),
          SCENARIO(test_a_source_that_cannot_be_probed_is_a_problem, ON_MARIADB))
