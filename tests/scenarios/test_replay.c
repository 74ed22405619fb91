/* `unstale replay` from a server and from files. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <string.h>

#define HOUR 3600

/* What the log looked like just before user N changed; N = 4 is its end. */
struct history {
    const char *position[5];
    const char *gtids[5];
};

static void set_clock_back(struct stack *s, int seconds)
{
    sql(s, "SET timestamp = %" G_GINT64_FORMAT, g_get_real_time() / G_USEC_PER_SEC - seconds);
}

static const char *local_time_ago(int seconds, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(g_get_real_time() / G_USEC_PER_SEC - seconds);
    return rig_keep(g_date_time_format(time, format));
}

/* In a log that began 7 hours ago, the users 1, 2 and 3 changed 5, 3 and 1 hours ago. User 4 never did.
 * MySQL also logs the true time of each commit, so only MariaDB is wholly fooled. */
static struct history make_history(struct stack *s)
{
    struct history history = {0};
    set_clock_back(s, 7 * HOUR);
    database_reset_binlog(s->mysql);
    users_create(s, 4);
    for (int id = 1; id <= 4; id++) {
        history.position[id] = database_position(s->mysql);
        history.gtids[id] = database_gtids(s->mysql);
        if (id == 4)
            break;
        set_clock_back(s, (7 - 2 * id) * HOUR);
        users_change(s, id, id);
        sql(s, "FLUSH BINARY LOGS");
    }
    sql(s, "SET timestamp = DEFAULT");
    write_settings(s, USER_RULES);
    return history;
}

/* Of the four users, that replay removes exactly `first` to `last`. */
static struct result expect_replayed(struct stack *s, const char *options, int first, int last)
{
    keys_fill(s->redis, users_keys(1, 4));
    struct result result = expect_exit(unstale(s, "replay %s", options), 0);
    for (int id = 1; id <= 4; id++)
        if (key_exists(s->redis, text("user:%d", id)) == (id >= first && id <= last))
            rig_fail("replay %s is wrong about user:%d\n%s", options, id, result.err);
    return result;
}

static const char *binlog_path(struct stack *s, int number)
{
    return text("%s/data/binlog.%06d", s->mysql->dir, number);
}

static void make_mysql_unreachable(struct stack *s)
{
    s->mysql_settings = text("host: 127.0.0.1, port: %d, " MYSQL_LOGIN, port_reserve());
    write_settings(s, USER_RULES);
}

static void test_from_position(struct stack *s)
{
    struct history history = make_history(s);
    struct result result = expect_replayed(s, text("--from-position %s", history.position[2]), 2, 3);
    expect_match(result.err, "\\b2 (keys|rows|transactions)");
    expect_no_match(result.err, "\\r");
    expect_replayed(s, text("--from-position %s --until %s", history.position[1], history.position[3]), 1, 2);
    expect_replayed(s, text("--from-position %s", history.position[4]), 0, 0);
}

static void test_from_gtid(struct stack *s)
{
    struct history history = make_history(s);
    expect_replayed(s, text("--from-gtid %s", history.gtids[2]), 2, 3);
    expect_replayed(s, text("--from-gtid %s --until %s", history.gtids[1], history.gtids[3]), 1, 2);
}

static void test_since(struct stack *s)
{
    make_history(s);
    expect_replayed(s, "--since 2h", 3, 3);
    expect_replayed(s, "--since 6h --until 2h", 1, 2);
    expect_replayed(s, "--since 10m", 0, 0);
    for (const char *const *format = LIST("%F %R", "%F %T", "%FT%T", "%FT%T%:z"); *format; format++)
        expect_replayed(s, text("--since '%s'", local_time_ago(4 * HOUR, *format)), 2, 3);
}

static void test_since_reads_few_files(struct stack *s)
{
    enum { FILES = 48, FILE_BYTES = 2000000 };
    set_clock_back(s, (FILES + 1) * HOUR);
    database_reset_binlog(s->mysql);
    users_create(s, 4);
    sql(s, "CREATE TABLE filler (data LONGBLOB) ENGINE = MyISAM");
    for (int age = FILES; age > 0; age--) {
        set_clock_back(s, age * HOUR);
        sql(s, "FLUSH BINARY LOGS; INSERT INTO filler VALUES (REPEAT('x', %d))", FILE_BYTES);
        if (age <= 4)
            users_change(s, age, age);
    }
    sql(s, "SET timestamp = DEFAULT");
    write_settings(s, USER_RULES);

    const char *query = "SHOW GLOBAL STATUS LIKE 'Bytes_sent'";
    gint64 before = g_ascii_strtoll(database_field(s->mysql, query, "Value"), NULL, 10);
    expect_replayed(s, "--since 150m", 1, 2);
    gint64 sent = g_ascii_strtoll(database_field(s->mysql, query, "Value"), NULL, 10) - before;
    print_message("measured: the server sent %d of %d MB\n", (int)(sent / 1000000), FILES * FILE_BYTES / 1000000);
    assert_in_range(sent, 0, FILES * FILE_BYTES * 3 / 4);
}

static void test_narrowed_by_table(struct stack *s)
{
    struct history history = make_history(s);
    sql(s, "CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1)");
    write_settings(s, "[{table: shop.users, delete: 'user:<id>'}, {table: shop.orders, delete: 'order:<id>'}]");
    cache_fill(s, "order:1");
    expect_replayed(s, text("--from-position %s --table shop.users", history.position[1]), 1, 3);
    keys_expect_present(s->redis, LIST("order:1"));
}

static void test_truncate_is_replayed_as_a_sweep(struct stack *s)
{
    struct history history = make_history(s);
    sql(s, "TRUNCATE users");
    cache_fill(s, "user:login:abc");
    expect_replayed(s, text("--from-position %s --dry-run", history.position[4]), 0, 0);
    expect_replayed(s, text("--from-position %s", history.position[4]), 1, 4);
    keys_expect_present(s->redis, LIST("user:login:abc"));
}

static void test_dry_run_prints_keys(struct stack *s)
{
    struct history history = make_history(s);
    struct result result = expect_replayed(s, text("--from-position %s --dry-run", history.position[2]), 0, 0);
    assert_string_equal(result.out, "user:2\nuser:3\n");
    assert_int_equal(redis(s->redis, "DBSIZE")->integer, 4);
}

static void test_key_shows_when_and_by_whom(struct stack *s)
{
    struct history history = make_history(s);
    const char *day = local_time_ago(server_is_mariadb(s->mysql) ? 3 * HOUR : 0, "%Y-");
    const char *out =
        expect_replayed(s, text("--from-position %s --dry-run --key user:2", history.position[1]), 0, 0).out;
    expect_match(out, text("%s.*\\d\\d:\\d\\d:\\d\\d", day));
    expect_no_match(out, "user:[13]");
    /* MySQL prints what it has committed as UUID:1-N, where N is the transaction's own number. */
    const char *gtids = history.gtids[3];
    expect_match(out, server_is_mariadb(s->mysql) ? gtids : text("%.36s:%s\\b", gtids, strrchr(gtids, '-') + 1));

    expect_replayed(s, text("--from-position %s --key user:2", history.position[1]), 2, 2);
}

static void test_beside_the_sidecar(struct stack *s)
{
    struct history history = make_history(s);
    start(s, USER_RULES);
    settle(s);
    const char *checkpoint_path = text("%s/checkpoint.json", s->state_dir);
    const char *stream = sql(s, "SELECT MAX(id) FROM information_schema.processlist WHERE command LIKE 'Binlog%%'");

    expect_replayed(s, text("--from-position %s --until %s", history.position[1], history.position[2]), 1, 1);
    assert_string_equal(sql(s, "SELECT id FROM information_schema.processlist WHERE id = %s", stream), stream);
    users_expect_invalidated(s, 4, 4);
    await_mark(s, s->redis);
    stop(s);

    const char *checkpoint = file_read(checkpoint_path);
    expect_replayed(s, text("--from-position %s --until %s", history.position[1], history.position[2]), 1, 1);
    assert_string_equal(file_read(checkpoint_path), checkpoint);
    start_again(s);
    expect_kept(s, "user:2", "user:3", "user:4");
}

/* 3,000 keys in 30 transactions, at 1,000 a second. */
static const char *slow_replay(struct stack *s)
{
    users_create(s, 3001);
    const char *before = database_position(s->mysql);
    for (int id = 1; id < 3000; id += 100)
        users_change(s, id, id + 99);
    write_settings(s, USER_RULES);
    keys_fill_range(s->redis, "user:", 1, 3001);
    return text("replay --from-position %s --rate 1000", before);
}

static void test_rate_and_progress_bar(struct stack *s)
{
    const char *command = text("%s %s -c %s", unstale_path(), slow_replay(s), s->settings_path);
    gint64 started = g_get_monotonic_time();
    /* script(1) gives it a terminal. */
    struct result result = expect_exit(process_run(LIST("script", "-qec", command, "/dev/null")), 0);
    assert_true(report_time("3,000 keys at 1,000 a second were gone", started) >= 1.5);
    assert_int_equal(keys_count(s->redis, "user:*"), 1);
    expect_match(result.out, "\\d+ ?%.*(left|ETA)");
    expect_match(result.out, "3,?000 (keys|rows)");
}

static void test_unreachable_redis_is_no_success(struct stack *s)
{
    struct history history = make_history(s);
    struct proxy *link = stack_proxy_redis(s);
    write_settings(s, USER_RULES);
    cache_fill(s, "user:3");
    proxy_cut(link);
    struct process *replay = unstale_start(s, "replay --from-position %s", history.position[3]);
    process_expect_log(replay, text("127.0.0.1:%d", proxy_port(link)));
    proxy_resume(link);
    /* It may wait or give up, but not claim what it has not done. */
    int status = process_finish(replay).status;
    assert_int_equal(status, key_exists(s->redis, "user:3") ? 1 : 0);
}

static void test_purged_start(struct stack *s)
{
    struct history history = make_history(s);
    database_purge(s->mysql);
    const char *oldest = sql(s, "SHOW BINARY LOGS");
    cache_fill(s, "user:1");
    for (const char *const *start = LIST(text("--from-position %s", history.position[1]),
                                         text("--from-gtid %s", history.gtids[1]), "--since 6h");
         *start; start++) {
        struct result result = expect_exit(unstale(s, "replay %s", *start), 1);
        expect_match(result.err, oldest);
        expect_match(result.err, "sweep");
    }
    keys_expect_present(s->redis, LIST("user:1"));
}

static void test_wrong_usage(struct stack *s)
{
    write_settings(s, USER_RULES);
    for (const char *const *options =
             LIST("", "--since soonish", "--from-position binlog.000001:x", "--from-gtid nonsense",
                  "--since 1h --from-position binlog.000001:4", "--since 1h --rate fast", "--since 1h --until never");
         *options; options++)
        if (unstale(s, "replay %s", *options).status != 2)
            rig_fail("replay %s is not refused as wrong usage", *options);
}

static void test_file_columns_from_the_log(struct stack *s)
{
    sql(s, "SET GLOBAL binlog_row_metadata = FULL");
    struct history history = make_history(s);
    sql(s, "SET GLOBAL binlog_row_metadata = DEFAULT");
    make_mysql_unreachable(s);
    expect_replayed(s, text("--file %s %s", binlog_path(s, 2), binlog_path(s, 3)), 2, 3);
    expect_replayed(s, text("--file %s %s --until %s", binlog_path(s, 2), binlog_path(s, 3), history.position[3]), 2,
                    2);
}

static void test_file_columns_from_elsewhere(struct stack *s)
{
    make_history(s);
    const char *options = text("--file %s", binlog_path(s, 2));
    struct stack *without_state = stack_twin(s);
    expect_replayed(s, options, 2, 2);

    start_again(s);
    settle(s);
    stop(s);
    make_mysql_unreachable(s);
    expect_replayed(s, options, 2, 2);

    make_mysql_unreachable(without_state);
    cache_fill(s, "user:1", "user:2", "user:count", "user:1:cart");
    struct result result = expect_exit(unstale(without_state, "replay %s", options), 1);
    expect_match(result.err, "no known definition of shop\\.users.*sweeping");
    expect_match(result.err, "left 2 keys that match .* only if a column of unknown type is text");
    keys_expect_gone(s->redis, LIST("user:1", "user:2"));
    keys_expect_present(s->redis, LIST("user:count", "user:1:cart"));
}

static void test_file_alone_with_ddl(struct stack *s)
{
    users_create(s, 1);
    sql(s, "FLUSH BINARY LOGS; DROP TABLE users; FLUSH BINARY LOGS; DROP DATABASE shop; FLUSH BINARY LOGS");
    make_mysql_unreachable(s);
    write_settings(s, "[{table: shop.users, delete: ['user:<id>', 'email:<email>', 'users:all']}]");
    for (int file = 1; file <= 3; file++) {
        cache_fill(s, "user:1", "email:ann@x", "users:all", "user:count", "email:queue");
        expect_exit(unstale(s, "replay --file %s", binlog_path(s, file)), 1);
        assert_int_equal(keys_count(s->redis, "*"), 2);
        keys_expect_present(s->redis, LIST("user:count", "email:queue"));
    }
}

static struct result replay_piped(struct stack *s, const char *command)
{
    return process_run(
        LIST("sh", "-c", text("%s | \"$0\" replay --file - -c \"$1\"", command), unstale_path(), s->settings_path));
}

static void test_compressed_files_and_standard_input(struct stack *s)
{
    make_history(s);
    const char *packed = text("%s/binlog.000002.gz", s->dir);
    expect_exit(process_run(LIST("sh", "-c", "gzip <\"$0\" >\"$1\"", binlog_path(s, 2), packed)), 0);
    expect_replayed(s, text("--file %s %s", packed, binlog_path(s, 3)), 2, 3);

    for (const char *const *tool = LIST("cat", "gzip -c"); *tool; tool++) {
        keys_fill(s->redis, users_keys(1, 4));
        expect_exit(replay_piped(s, text("%s %s %s", *tool, binlog_path(s, 2), binlog_path(s, 3))), 0);
        assert_int_equal(keys_count(s->redis, "user:*"), 2);
        keys_expect_present(s->redis, LIST("user:1", "user:4"));
    }
    expect_match(expect_exit(replay_piped(s, text("head -c -9 %s", packed)), 1).err,
                 "standard input.*(end of file|truncated)");
    expect_match(expect_exit(replay_piped(s, "true"), 1).err, "standard input is not a binlog");
}

static void test_bad_files(struct stack *s)
{
    make_history(s);
    const char *cut = text("%s/cut", s->dir), *foreign = text("%s/foreign", s->dir);
    expect_exit(process_run(LIST("cp", binlog_path(s, 2), cut)), 0);
    expect_exit(process_run(LIST("truncate", "--size=-60", cut)), 0);
    file_write(foreign, "-- This is a dump, not a binlog.\n");

    expect_match(expect_exit(unstale(s, "replay --file %s", cut), 1).err, "/cut.*\\b[1-9]\\d\\d\\b");
    expect_match(expect_exit(unstale(s, "replay --file %s", foreign), 1).err, "/foreign.*\\b0\\b");
    struct result missing = unstale(s, "replay --file %s/missing", s->dir);
    assert_int_not_equal(missing.status, 0);
    expect_match(missing.err, "/missing");
}

/* A moment that lies at least a second from the commits on either side. */
static const char *pause_and_note_time(void)
{
    g_usleep(G_USEC_PER_SEC);
    const char *time = local_time_ago(0, "%FT%T%:z");
    g_usleep(G_USEC_PER_SEC);
    return time;
}

static void test_times_are_those_of_commits(struct stack *s)
{
    users_create(s, 4);
    write_settings(s, USER_RULES);
    users_change(s, 1, 1);
    sql(s, "BEGIN");
    users_change(s, 2, 2);
    const char *since = pause_and_note_time();
    sql(s, "COMMIT");
    users_change(s, 3, 3);
    const char *until = pause_and_note_time();
    users_change(s, 4, 4);
    expect_replayed(s, text("--since %s --until %s", since, until), 2, 3);
}

static void test_rows_from_before_a_reorder(struct stack *s)
{
    struct history history = make_history(s);
    sql(s, "ALTER TABLE users MODIFY version INT NOT NULL DEFAULT 0 FIRST");
    /* Read with today's columns, user 3 would pass for the users 0 and 1. */
    cache_fill(s, "user:3", "user:login:abc");
    expect_exit(unstale(s, "replay --from-position %s --until %s", history.position[3], history.position[4]), 0);
    assert_false(key_exists(s->redis, "user:3"));

    /* A file does not show the later ALTER, but must not be misread in silence. */
    cache_fill(s, "user:3");
    struct result result = expect_exit(unstale(s, "replay --file %s", binlog_path(s, 3)), 0);
    if (key_exists(s->redis, "user:3"))
        expect_match(result.err, "warning.*column");
    keys_expect_present(s->redis, LIST("user:login:abc"));
}

static void test_dry_run_needs_no_redis(struct stack *s)
{
    struct history history = make_history(s);
    s->redis_settings = text("url: 'redis://127.0.0.1:%d'", port_reserve());
    write_settings(s, USER_RULES);
    assert_string_equal(expect_replayed(s, text("--from-position %s --dry-run", history.position[3]), 0, 0).out,
                        "user:3\n");
}

static void test_start_that_the_log_never_held(struct stack *s)
{
    make_history(s);
    cache_fill(s, "user:1");
    for (const char *const *position = LIST("binlog.000099:4", "binlog.000002:99999", "binlog.000002:77"); *position;
         position++)
        if (unstale(s, "replay --from-position %s", *position).status != 1)
            rig_fail("replay from %s does not fail", *position);
    keys_expect_present(s->redis, LIST("user:1"));
}

/* The file has the row, but not the CREATE TABLE that would give its type. */
static void test_keys_of_unknown_type_are_no_success(struct stack *s)
{
    sql(s, "CREATE TABLE pages (slug VARCHAR(20) PRIMARY KEY); FLUSH BINARY LOGS;"
           "INSERT INTO pages VALUES ('about'); FLUSH BINARY LOGS");
    make_mysql_unreachable(s);
    write_settings(s, "[{table: shop.pages, delete: 'page:<slug>'}]");
    expect_exit(unstale(s, "replay --file %s", binlog_path(s, 2)), 0);
    cache_fill(s, "page:about");
    expect_match(expect_exit(unstale(s, "replay --file %s", binlog_path(s, 2)), 1).err, "left keys that may be stale");

    write_settings(s, "[{table: shop.pages, delete: 'page:<slug>', sweep: 'page:*'}]");
    expect_exit(unstale(s, "replay --file %s", binlog_path(s, 2)), 0);
    assert_false(key_exists(s->redis, "page:about"));
}

SCENARIOS(SCENARIO(test_keys_of_unknown_type_are_no_success, ON_MARIADB), SCENARIO(test_wrong_usage, ON_NO_MYSQL),
          SCENARIO(test_from_position, ON_BOTH), SCENARIO(test_from_gtid, ON_BOTH), SCENARIO(test_since, ON_MARIADB),
          SCENARIO(test_since_reads_few_files, ON_MARIADB), SCENARIO(test_narrowed_by_table, ON_MARIADB),
          SCENARIO(test_truncate_is_replayed_as_a_sweep, ON_MARIADB), SCENARIO(test_dry_run_prints_keys, ON_MARIADB),
          SCENARIO(test_key_shows_when_and_by_whom, ON_BOTH), SCENARIO(test_beside_the_sidecar, ON_BOTH),
          SCENARIO(test_rate_and_progress_bar, ON_MARIADB), SCENARIO(test_unreachable_redis_is_no_success, ON_MARIADB),
          SCENARIO(test_purged_start, ON_BOTH), SCENARIO(test_file_columns_from_the_log, ON_BOTH),
          SCENARIO(test_file_columns_from_elsewhere, ON_BOTH), SCENARIO(test_bad_files, ON_MARIADB),
          SCENARIO(test_file_alone_with_ddl, ON_BOTH), SCENARIO(test_compressed_files_and_standard_input, ON_BOTH),
          SCENARIO(test_times_are_those_of_commits, ON_BOTH), SCENARIO(test_rows_from_before_a_reorder, ON_MARIADB),
          SCENARIO(test_dry_run_needs_no_redis, ON_MARIADB), SCENARIO(test_start_that_the_log_never_held, ON_BOTH))
