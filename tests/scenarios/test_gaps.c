/* When part of the log cannot be read, unstale says so, sweeps, and goes on from the present. */
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/rig/topology.h"
#include "tests/scenarios/shop.h"

static void expect_gap_handled(struct stack *s)
{
    expect_all_swept(s);
    expect_log(s, "error|warning");
    expect_streaming(s);
}

static void start_and_stop(struct stack *s)
{
    shop_start(s);
    expect_streaming(s);
    stop(s);
    shop_fill(s);
}

static void test_purged_binlog(struct stack *s)
{
    start_and_stop(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    database_purge(s->mysql);
    start_again(s);
    expect_gap_handled(s);

    /* The gap is behind it for good. */
    await_mark(s, s->redis);
    stop(s);
    shop_fill(s);
    start_again(s);
    expect_kept(s, "user:999");
}

static void test_killed_before_the_gaps_sweep(struct stack *s)
{
    struct proxy *proxy = stack_proxy_redis(s);
    start_and_stop(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    database_purge(s->mysql);
    proxy_cut(proxy);
    start_again(s);
    assert_int_equal(unstale(s, "wait --timeout 1500ms").status, 1);
    crash(s);
    proxy_resume(proxy);
    start_again(s);
    expect_all_swept(s);
}

static void write_transactions(struct stack *s, int first_order, int count)
{
    for (int id = first_order; id < first_order + count; id++)
        sql(s, "INSERT INTO orders VALUES (%d, 0)", id);
}

/* After the reset the same file name, offset and GTID numbers are valid again, and lie past a new change. */
static void test_reset_that_reuses_the_position(struct stack *s)
{
    shop_create(s);
    database_reset_binlog(s->mysql);
    start(s, USERS_RULE ORDERS_RULE);
    write_transactions(s, 100, 5);
    settle(s);
    stop(s);
    shop_fill(s);

    /* A binlog is dated in whole seconds, and no real reset follows the last within one. */
    gint64 second = g_get_real_time() / G_USEC_PER_SEC;
    eventually(g_get_real_time() / G_USEC_PER_SEC > second, "the clock stands still");
    database_reset_binlog(s->mysql);
    write_transactions(s, 200, 10);
    start_again(s);
    expect_gap_handled(s);
}

/* The server then sends heartbeats and no events, and no error. */
static void test_reset_while_connected(struct stack *s)
{
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    database_reset_binlog(s->mysql);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gap_handled(s);
}

static void test_damaged_checkpoint(struct stack *s)
{
    start_and_stop(s);
    const char *path = text("%s/checkpoint.json", s->state_dir);
    const char *good = file_read(path);
    for (const char *const *damage = LIST("", "{}", text("%.*s", (int)strlen(good) / 2, good)); *damage; damage++) {
        file_write(path, *damage);
        shop_fill(s);
        start_again(s);
        expect_log(s, "checkpoint");
        expect_gap_handled(s);
        stop(s);
    }
}

static void test_damaged_schema_file(struct stack *s)
{
    start_and_stop(s);
    file_write(text("%s/schema.json", s->state_dir), "{\"tab");
    sql(s, "DELETE FROM users WHERE id = 1");
    start_again(s);
    expect_gone(s, "user:1");
    expect_kept(s, "user:count");
    expect_streaming(s);
}

/* The rows stay in the table, and the log gets only an INCIDENT. */
static void test_incident(struct stack *s)
{
    numbers_create(s, 2000);
    shop_create(s);
    sql(s, "ALTER TABLE users ENGINE=MyISAM");
    start(s, USERS_RULE ORDERS_RULE);
    shop_fill(s);
    sql(s, "SET GLOBAL binlog_stmt_cache_size = 4096; SET GLOBAL max_binlog_stmt_cache_size = 4096");
    MYSQL *session = session_open(s->mysql);
    assert_int_not_equal(
        mysql_query(session, "INSERT INTO shop.users SELECT 998 + n, '', REPEAT('x', 99) FROM shop.numbers"), 0);
    mysql_close(session);
    sql(s, "SET GLOBAL max_binlog_stmt_cache_size = DEFAULT; SET GLOBAL binlog_stmt_cache_size = DEFAULT");
    expect_log(s, "incident");
    expect_gap_handled(s);
}

/* Gives the event that carries a statement's text for information only, MariaDB's ANNOTATE_ROWS, a type that no
 * server has, in the binlog on disk. */
static void forge_unknown_event(struct stack *s, bool ignorable)
{
    enum { ANNOTATE_ROWS = 160, UNKNOWN = 120, IGNORABLE = 0x80, TYPE_AT = 4, SIZE_AT = 9, FLAGS_AT = 17 };
    g_auto(GStrv) position = g_strsplit(database_position(s->mysql), ":", 2);
    sql(s, "UPDATE users SET name = 'forged' WHERE id = 1");
    FILE *binlog = fopen(text("%s/data/%s", s->mysql->dir, position[0]), "r+be");
    assert_non_null(binlog);

    uint8_t events[4096] = {0};
    long offset = strtol(position[1], NULL, 10);
    assert_int_equal(fseek(binlog, offset, SEEK_SET), 0);
    size_t size = fread(events, 1, sizeof events, binlog);
    uint8_t *event = events;
    while (event < events + size && event[TYPE_AT] != ANNOTATE_ROWS)
        event += event[SIZE_AT];
    assert_true(event < events + size);
    event[TYPE_AT] = UNKNOWN;
    event[FLAGS_AT] = ignorable ? IGNORABLE : 0;
    size_t checked = event[SIZE_AT] - sizeof(guint32);
    guint32 checksum = GUINT32_TO_LE(libdeflate_crc32(0, event, checked));
    memcpy(event + checked, &checksum, sizeof checksum);

    assert_int_equal(fseek(binlog, offset, SEEK_SET), 0);
    assert_int_equal(fwrite(events, 1, size, binlog), size);
    assert_int_equal(fclose(binlog), 0);
}

static void test_unknown_event(struct stack *s)
{
    start_and_stop(s);
    forge_unknown_event(s, false);
    start_again(s);
    expect_gap_handled(s);
}

static void test_unknown_event_flagged_ignorable(struct stack *s)
{
    start_and_stop(s);
    forge_unknown_event(s, true);
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_bit_flipped_on_the_wire(struct stack *s)
{
    shop_create(s);
    struct proxy *proxy = stack_proxy_mysql(s);
    start(s, EMAIL_RULE);
    cache_refill(s, "email:marker0", "email:marker1");
    proxy_corrupt_at(proxy, "marker0");
    /* Spelled in two parts, so that the marker is in the row and not in the statement's text. */
    sql(s, "INSERT INTO users VALUES (4, CONCAT('mark', 'er0'), '')");
    expect_gone(s, "email:marker0");
    assert_false(proxy_armed(proxy));
    expect_log(s, "checksum|CRC");
    expect_kept(s, "email:marker1");
}

/* Says to the server, packet by packet, what a client said before. */
static int repeat_conversation(const struct server *server, const GString *said)
{
    int fd = port_connect(server->port);
    const uint8_t *end = (const uint8_t *)said->str + said->len;
    for (const uint8_t *packet = (const uint8_t *)said->str; packet < end;) {
        char answer[65536];
        assert_true(read(fd, answer, sizeof answer) > 0);
        size_t size = 4 + (size_t)(packet[0] | packet[1] << 8 | packet[2] << 16);
        assert_int_equal(write(fd, packet, size), size);
        packet += size;
    }
    return fd;
}

/* A second reader with the same server id evicts the first, on MySQL with the same error as for a purged binlog. */
static void test_clash_of_server_ids_is_no_gap(struct stack *s)
{
    /* Without a password, a login can be repeated too. */
    sql(s, "ALTER USER unstale IDENTIFIED BY ''");
    struct proxy *proxy = proxy_start(s->mysql);
    s->mysql_settings = text("host: 127.0.0.1, port: %d, user: unstale", proxy_port(proxy));
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);

    const GString *said = proxy_transcript(proxy, "@master_heartbeat_period");
    assert_non_null(said);
    int rival = repeat_conversation(s->mysql, said);
    expect_log(s, "same server_");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    close(rival);
}

SCENARIOS(SCENARIO(test_purged_binlog, ON_ALL), SCENARIO(test_killed_before_the_gaps_sweep, ON_MARIADB),
          SCENARIO(test_reset_that_reuses_the_position, ON_BOTH | ON_57),
          SCENARIO(test_reset_while_connected, ON_BOTH | ON_57), SCENARIO(test_damaged_checkpoint, ON_MARIADB),
          SCENARIO(test_damaged_schema_file, ON_MARIADB), SCENARIO(test_incident, ON_BOTH),
          SCENARIO(test_unknown_event, ON_MARIADB), SCENARIO(test_unknown_event_flagged_ignorable, ON_MARIADB),
          SCENARIO(test_bit_flipped_on_the_wire, ON_BOTH), SCENARIO(test_clash_of_server_ids_is_no_gap, ON_BOTH))
