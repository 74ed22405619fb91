#include "tests/unit/unit.h"

#include "cli/status/metrics.h"

/* The table under a heading has a row for each field, with its default, and no others. */
static void section_check(const char *path, const char *heading, const struct field *fields)
{
    g_autoptr(GString) page = source_file(path);
    const char *start = strstr(page->str, heading);
    assert_non_null(start);
    start = strstr(start, "\n|");
    g_autofree char *table = g_strndup(start, (size_t)(strstr(start, "|\n\n") - start + 2));
    g_auto(GStrv) rows = g_strsplit(table, "\n| `", -1);
    guint count = 0;
    for (; fields[count].name; count++) {
        g_autofree char *row = g_strdup_printf("\n| `%s` |", fields[count].name);
        assert_contains(table, row);
        const char *found = strstr(table, row) + 1;
        g_autofree char *line = g_strndup(found, strcspn(found, "\n"));
        if (fields[count].fallback)
            assert_contains(line, fields[count].fallback);
    }
    assert_int_equal(g_strv_length(rows) - 1, count);
}

TEST(test_the_manual_has_every_setting_and_no_other)
{
    section_check("docs/settings.md", "## Top level", TOP_FIELDS);
    section_check("docs/settings.md", "## mysql", MYSQL_FIELDS);
    section_check("docs/settings.md", "## redis and targets", TARGET_FIELDS);
    section_check("docs/settings.md", "### sentinel", SENTINEL_FIELDS);
    section_check("docs/settings.md", "## kafka", KAFKA_FIELDS);
    section_check("docs/rules.md", "## Keys of a rule", RULE_FIELDS);
}

TEST(test_the_manual_has_every_metric_and_no_other)
{
    g_autoptr(GString) page = source_file("docs/metrics.md");
    g_auto(GStrv) rows = g_strsplit(page->str, "\n| `unstale_", -1);
    guint count = 0;
    for (; METRICS[count].name; count++) {
        const struct metric *m = &METRICS[count];
        g_autofree char *row =
            g_strdup_printf("| `%s` | %s | %s | %s |", m->name, m->type, m->label ? m->label : "", m->help);
        assert_contains(page->str, row);
    }
    assert_int_equal(g_strv_length(rows) - 1, count);
}

TEST(test_alerts_and_the_dashboard_use_only_metrics_that_exist)
{
    const char *paths[] = {"examples/monitoring/alerts.yml", "examples/monitoring/dashboard.json"};
    g_autoptr(GRegex) name = g_regex_new("unstale_[a-z_]+?(?=(_bucket)?\\b)", 0, 0, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GString) text = source_file(paths[i]);
        g_autoptr(GMatchInfo) match = NULL;
        assert_true(g_regex_match(name, text->str, 0, &match));
        do {
            g_autofree char *used = g_match_info_fetch(match, 0);
            const struct metric *m = METRICS;
            while (m->name && !g_str_equal(m->name, used))
                m++;
            assert_string_equal(m->name ? m->name : "no such metric", used);
        } while (g_match_info_next(match, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_manual_has_every_setting_and_no_other),
        cmocka_unit_test(test_the_manual_has_every_metric_and_no_other),
        cmocka_unit_test(test_alerts_and_the_dashboard_use_only_metrics_that_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
