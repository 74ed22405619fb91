#include "tests/unit/unit.h"

#include "cli/bounds.h"

TEST(test_times_as_people_type_them)
{
    static const char *const cases[][2] = {
        {"2h", "2027-01-02T08:00:00Z"},
        {"1h 30 min ago", "2027-01-02T08:30:00Z"},
        {"2027-01-01", "2026-12-31T22:00:00Z"},
        {" 2027/1/1 9:30 ", "2027-01-01T07:30:00Z"},
        {"2027-01-01T09:30:15.25Z", "2027-01-01T09:30:15Z"},
        {"2027-01-01 09:30:00 -0500", "2027-01-01T14:30:00Z"},
        {"09:30 UTC", "2027-01-02T09:30:00Z"},
        {"yesterday 6:15 pm", "2027-01-01T16:15:00Z"},
        {"01/02/2027", NULL},
        {"2027-02-30", NULL},
        {"25:00", NULL},
        {"5", NULL},
        {"", NULL},
    };
    g_autoptr(GDateTime) now = g_date_time_new_from_iso8601("2027-01-02T12:00:00+02:00", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t seconds = 0;
        g_autoptr(GDateTime) time =
            time_parse(cases[i][0], now, &seconds, NULL) ? g_date_time_new_from_unix_utc(seconds) : NULL;
        g_autofree char *text = time ? g_date_time_format_iso8601(time) : NULL;
        assert_string_equal(text ? text : cases[i][0], cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

TEST(test_positions_as_people_paste_them)
{
    g_autoptr(Position) with_path = file_position_parse("/var/lib/mysql/binlog.000042:157", "s"),
                        bare = file_position_parse("binlog.000042", "s");
    assert_string_equal(with_path->file, "binlog.000042");
    assert_int_equal(with_path->offset, 157);
    assert_int_equal(bare->offset, 4);
    assert_null(file_position_parse("binlog.000042:x", "s"));
    assert_null(file_position_parse("0-1-5", "s"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_times_as_people_type_them),
                                       cmocka_unit_test(test_positions_as_people_paste_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
