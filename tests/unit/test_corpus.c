#include "tests/unit/unit.h"

#include "base/log.h"
#include "invalidator/rules/samples.h"
#include "tests/fuzz/targets.h"

/* Files named seed-* are good input and must be accepted. The others once crashed a fuzzer. */
TEST(test_seeds_are_accepted_and_old_findings_do_no_harm)
{
    for (const struct fuzz_target *target = FUZZ_TARGETS; target->name; target++) {
        g_autofree char *folder = g_build_filename(SOURCE_DIR, "tests/fuzz/corpus", target->name, NULL);
        g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
        unsigned seeds = 0;
        assert_non_null(dir);
        for (const char *name; (name = g_dir_read_name(dir));) {
            g_autofree char *path = g_build_filename("tests/fuzz/corpus", target->name, name, NULL);
            g_autoptr(GString) input = source_file(path);
            bool seed = g_str_has_prefix(name, "seed-");
            assert_string_equal(target->run(text_from(input, 0)) || !seed ? "" : path, "");
            seeds += seed;
        }
        assert_true(seeds > 0);
    }
}

/* GLib keeps an interned string for ever, so memory would grow with the values. */
TEST(test_no_part_of_a_row_value_is_interned)
{
    assert_int_equal(value_looks(BYTES("tenant4711://x")), LOOKS_URL);
    assert_int_equal(g_quark_try_string("tenant4711"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_seeds_are_accepted_and_old_findings_do_no_harm),
                                       cmocka_unit_test(test_no_part_of_a_row_value_is_interned)};
    log_configure(LEVEL_SILENT, false);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
