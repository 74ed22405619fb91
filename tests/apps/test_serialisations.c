/* The audit on one table, cached in each serialisation and each Redis type. */
#include "tests/rig/findings.h"
#include "tests/rig/scenario.h"

static const char *const FORMATS[] = {"json", "escaped", "php",  "pickle", "oldpickle", "msgpack", "marshal", "html",
                                      "gzip", "zlib",    "zstd", "hash",   "list",      "set",     "zset",    "stream"};

static struct process *script_start(struct stack *s, const char *command)
{
    return process_start("cache.py", LIST("/usr/bin/python3", "-B", source_path("tests/apps/serialised/cache.py"),
                                          text("%d", s->mysql->port), text("%d", s->redis->port), command));
}

static void cache_create(struct stack *s)
{
    expect_exit(process_finish(script_start(s, "fill")), 0);
    const char *file = init_settings(s, "shop", "");
    /* To init, a stream is state rather than a cache. */
    g_autoptr(GString) settings = g_string_new(file_read(s->settings_path));
    g_string_replace(settings, "\nrules:\n",
                     "\nrules:\n  - {table: shop.items, delete: 'stream:<id>', includes: makers}\n", 1);
    file_write(s->settings_path, settings->str);
    for (size_t i = 0; !g_str_equal(FORMATS[i], "stream"); i++)
        expect_match(
            file, text("^    table: shop.items\\n    delete: '%s:<id>'\\n    includes:\\n      - makers$", FORMATS[i]));
}

static void test_planted_entries_are_found(struct stack *s)
{
    cache_create(s);
    assert_int_equal(audit_total(audit_json(s, "--all", 0), "checked"), 1000 * G_N_ELEMENTS(FORMATS));
    g_auto(GStrv) planted = g_strsplit(expect_exit(process_finish(script_start(s, "plant")), 0).out, "\n", -1);
    json_t *findings = audit_json(s, "--all", 1);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        json_t *family = audit_family(findings, text("%s:<id>", FORMATS[i]));
        const char *evidence = family_text(family, "evidence"), *stale = family_text(family, "stale_keys");
        int recognised = 0, found = 0, all = 0, all_found = 0;
        for (char **line = planted; **line; line++, all++) {
            g_auto(GStrv) words = g_strsplit(*line, " ", 3);
            bool compared = matches(evidence, text("\"%s\", \"column\": \"%s\"[^}]*true", words[1], words[2])),
                 reported = strstr(stale, text("\"%s:%s\"", FORMATS[i], words[0]));
            recognised += compared;
            found += compared && reported;
            all_found += reported;
        }
        print_message("%-10s %d of %d in recognised columns; %d of all %d\n", FORMATS[i], found, recognised, all_found,
                      all);
        assert_int_equal(family_number(family, "stale"), all_found);
        assert_true(2 * recognised > all && 100 * found >= 95 * recognised);
    }
}

static void test_live_writes_are_not_taken_for_stale_entries(struct stack *s)
{
    cache_create(s);
    start_again(s);
    struct process *churn = script_start(s, "churn");
    eventually(status_number(s, "rules.0.rows") > 100, "no rows are changing");
    double before = status_number(s, "rules.0.rows");
    long checked = audit_total(audit_json(s, "--all", 0), "checked");
    print_message("none of %ld stale, during %.0f row changes\n", checked, status_number(s, "rules.0.rows") - before);
    assert_true(process_running(churn) && checked > 15000);
}

SCENARIOS(SCENARIO(test_planted_entries_are_found, ON_MARIADB),
          SCENARIO(test_live_writes_are_not_taken_for_stale_entries, ON_MARIADB))
