#include "tests/unit/unit.h"

#include "base/log.h"
#include "base/task.h"
#include "cdc/value/inflate.h"
#include "invalidator/source/stream_loop.h"

#include <glib/gstdio.h>
#include <unistd.h>

/* Events that the servers here do not write. Their header says nothing of their position, as in MariaDB 11.4. */
static void log_add(GString *log, uint8_t type, uint16_t flags, struct bytes body)
{
    uint32_t size = htole32((uint32_t)(EVENT_HEADER_BYTES + body.size));
    char header[EVENT_HEADER_BYTES] = {1, 0, 0, 0, (char)type, 1, [17] = (char)flags};
    memcpy(header + 9, &size, sizeof size);
    text_add(log, bytes_of(header, sizeof header));
    text_add(log, body);
}

static GString *log_new(void)
{
    char format[2 + 50 + 4 + 1 + 40 + 5] = "\4\00011.4.2-MariaDB-log";
    GString *log = g_string_new("\376bin");
    log_add(log, LOG_FORMAT, 0, bytes_of(format, sizeof format));
    return log;
}

/* d.t (id INT), with one row whose bytes are given. */
static void transaction_add(GString *log, uint8_t rows_type, struct bytes rows)
{
    g_autoptr(GString) body = g_string_new_len("\7\0\0\0\0\0\1\0\1\1", 10);
    text_add(body, rows);
    log_add(log, LOG_MARIADB_GTID, 0, BYTES("\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"));
    log_add(log, LOG_TABLE_MAP, 0, BYTES("\7\0\0\0\0\0\1\0\1d\0\1t\0\1\3\0\0"));
    log_add(log, rows_type, 0, text_from(body, 0));
    log_add(log, LOG_XID, 0, BYTES("\0\0\0\0\0\0\0\0"));
}

struct outcome_text {
    struct event_base *loop;
    GString *text;
};

static bool on_room(void *data G_GNUC_UNUSED, bool bulk G_GNUC_UNUSED)
{
    return true;
}

static void on_batch(void *outcome, struct batch *batch)
{
    g_autofree char *text = batch_text(batch);
    g_string_append(((struct outcome_text *)outcome)->text, text);
}

static void on_ended(void *pointer, const GError *error)
{
    struct outcome_text *outcome = pointer;
    g_string_append(outcome->text, error ? error->message : "");
    event_base_loopbreak(outcome->loop);
}

/* Takes the log. */
static char *log_read(GString *log)
{
    static const struct stream_calls calls = {on_room, on_batch, NULL, on_ended};
    g_autofree char *path = NULL;
    close(g_file_open_tmp("binlog.XXXXXX", &path, NULL));
    assert_true(g_file_set_contents(path, log->str, (gssize)log->len, NULL));
    g_string_free(log, TRUE);
    g_autoptr(Ruleset) rules = rules_of("", "- {table: d.t, delete: 'k:<id>'}");
    g_autoptr(Catalog) catalog = catalog_of(table_of("d", "t", "id int"));
    struct outcome_text outcome = {event_base_new(), g_string_new(NULL)};
    struct stream_options order = {
        rules,      catalog, catalog->since, .files = (char *[]){path, NULL}, .offline = true, .selection = SELECT_ALL,
        .rate = OFF};
    struct change_stream *stream = stream_start(outcome.loop, &order, &calls, &outcome);
    event_base_dispatch(outcome.loop);
    activity_stop(stream);
    assert_true(tasks_drain(5000));
    event_base_free(outcome.loop);
    g_unlink(path);
    return g_string_free(outcome.text, FALSE);
}

static void log_check(GString *log, const char *expected)
{
    g_autofree char *text = log_read(log);
    assert_string_equal(text, expected);
}

TEST(test_rows_without_positions_and_ignorable_padding_are_read)
{
    GString *log = log_new();
    log_add(log, 100, EVENT_IGNORABLE, BYTES("as Aurora pads its files"));
    transaction_add(log, LOG_INSERT_V1, BYTES("\0\x2a\0\0\0"));
    log_check(log, "k:42\n");
}

TEST(test_what_cannot_be_read_is_swept)
{
    const uint8_t types[] = {100, 20, LOG_INCIDENT};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        GString *log = log_new();
        log_add(log, types[i], 0, BYTES("\1\0\0"));
        log_check(log, "# sweep k:*\n");
    }
    GString *short_row = log_new(), *bad_payload = log_new();
    transaction_add(short_row, LOG_INSERT_V1, BYTES("\0\x2a"));
    log_check(short_row, "# sweep k:*\n");
    log_add(bad_payload, LOG_PAYLOAD, 0, BYTES("\2\1\0\0no zstd"));
    log_check(bad_payload, "# sweep k:*\n");
}

TEST(test_an_event_that_would_inflate_past_the_limit_is_swept)
{
    g_autofree char *rows = g_strnfill(1 << 20, 'x');
    const uint32_t size = htobe32(MAX_INFLATED_BYTES + 1);
    rows[0] = (char)0x84;
    memcpy(rows + 1, &size, sizeof size);
    GString *log = log_new();
    transaction_add(log, LOG_COMPRESSED_INSERT_V1, bytes_of(rows, 1 << 20));
    log_check(log, "# sweep k:*\n");
}

TEST(test_a_truncated_file_names_the_offset_after_the_keys_before_it)
{
    GString *log = log_new();
    transaction_add(log, LOG_INSERT_V1, BYTES("\0\x2a\0\0\0"));
    g_autofree char *expected =
        g_strdup_printf("truncated inside the event at offset %zu", log->len - EVENT_HEADER_BYTES - 8);
    log->len--;
    g_autofree char *text = log_read(log);
    assert_true(g_str_has_prefix(text, "k:42\n"));
    assert_contains(text, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_without_positions_and_ignorable_padding_are_read),
        cmocka_unit_test(test_what_cannot_be_read_is_swept),
        cmocka_unit_test(test_an_event_that_would_inflate_past_the_limit_is_swept),
        cmocka_unit_test(test_a_truncated_file_names_the_offset_after_the_keys_before_it),
    };
    log_configure(LEVEL_SILENT, false);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
