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

TEST(test_each_example_of_a_rule_compiles_and_each_key_has_one)
{
    g_autoptr(GString) page = source_file("docs/rules.md"),
                       file = g_string_new("mysql: {user: u}\nredis: {url: 'redis://a'}\n"
                                           "targets: {pages: {url: 'redis://b'}}\nrules:\n");
    g_auto(GStrv) blocks = g_strsplit(page->str, "```yaml\n", -1);
    for (char **block = blocks + 1; *block; block++)
        g_string_append_len(file, *block, strstr(*block, "```") - *block);
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_parse("rules.md", text_from(file, 0), SETTINGS_ALL, &error);
    g_autoptr(Ruleset) rules = settings ? ruleset_new(settings, &error) : NULL;
    assert_string_equal(error ? error->message : "", "");
    for (const struct field *field = RULE_FIELDS; field->name; field++) {
        g_autofree char *key = g_strdup_printf(" %s:", field->name);
        assert_contains(file->str, key);
    }
}

static void link_check(const char *page, const char *target, const char *anchor)
{
    g_autofree char *folder = g_path_get_dirname(page),
                    *path = target[0] ? g_build_filename(folder, target, NULL) : g_strdup(page);
    if (!g_str_has_suffix(path, ".md"))
        return;
    g_autoptr(GString) text = source_file(path);
    g_autoptr(GString) words = g_string_new(anchor);
    g_string_replace(words, "-", "[^\\w\\n]+", 0);
    g_autofree char *heading = g_strdup_printf("^#+ `?%s`?$", words->str);
    bool found = !anchor[0] || g_regex_match_simple(heading, text->str, G_REGEX_MULTILINE | G_REGEX_CASELESS, 0);
    g_autofree char *fault = g_strdup_printf("%s links to %s#%s, which has no such heading", page, target, anchor);
    assert_string_equal(found ? "" : fault, "");
}

TEST(test_links_between_pages_lead_somewhere)
{
    g_autoptr(GRegex) link = g_regex_new("\\]\\(([^)#:]*)#?([^):]*)\\)", 0, 0, NULL);
    g_autoptr(GString) readme = source_file("README.md");
    g_autoptr(GRegex) listed = g_regex_new("^\\| \\[[^]]+\\]\\((docs/\\w+\\.md)", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GPtrArray) pages = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GMatchInfo) page = NULL;
    for (g_regex_match(listed, readme->str, 0, &page); g_match_info_matches(page); g_match_info_next(page, NULL))
        g_ptr_array_add(pages, g_match_info_fetch(page, 1));
    assert_true(pages->len > 10);
    g_ptr_array_add(pages, g_strdup("README.md"));
    g_ptr_array_add(pages, g_strdup("CHANGELOG.md"));
    for (guint i = 0; i < pages->len; i++) {
        g_autoptr(GString) text = source_file(pages->pdata[i]);
        g_autoptr(GMatchInfo) match = NULL;
        for (g_regex_match(link, text->str, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
            g_autofree char *target = g_match_info_fetch(match, 1), *anchor = g_match_info_fetch(match, 2);
            link_check(pages->pdata[i], target, anchor);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_manual_has_every_setting_and_no_other),
        cmocka_unit_test(test_the_manual_has_every_metric_and_no_other),
        cmocka_unit_test(test_alerts_and_the_dashboard_use_only_metrics_that_exist),
        cmocka_unit_test(test_each_example_of_a_rule_compiles_and_each_key_has_one),
        cmocka_unit_test(test_links_between_pages_lead_somewhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
