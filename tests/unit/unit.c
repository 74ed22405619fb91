#include "tests/unit/unit.h"

struct ruleset *rules_try(const char *redis, const char *rules, GError **error)
{
    g_autofree char *text =
        g_strdup_printf("mysql: {user: u}\nredis: {url: 'redis://127.0.0.1', %s}\nrules:\n%s\n", redis, rules);
    g_autoptr(Settings) settings = settings_parse("test.yaml", bytes_of_string(text), SETTINGS_ALL, error);
    return settings ? ruleset_new(settings, error) : NULL;
}

struct ruleset *rules_of(const char *redis, const char *rules)
{
    g_autoptr(GError) error = NULL;
    struct ruleset *made = rules_try(redis, rules, &error);
    assert_string_equal(error ? error->message : "", "");
    return made;
}

struct table *table_of(const char *db, const char *name, const char *columns)
{
    struct table *table = table_new(db, name);
    g_auto(GStrv) each = g_strsplit(columns, ";", -1);
    for (char **column = each; *column; column++) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(*column), " ", 2);
        struct column_spec spec = {g_intern_string(words[0]), g_intern_string(words[1]),
                                   .charset = strstr(words[1], "binary") ? NULL : "utf8mb4"};
        g_array_append_val(table->columns, spec);
    }
    return table;
}

struct catalog *catalog_of(struct table *table)
{
    table->since = position_new("", "", 0);
    struct catalog *catalog = catalog_new(false, "UTC", table->since);
    catalog_put(catalog, table);
    catalog_seal(catalog);
    return catalog;
}

char *ops_text(struct bytes ops)
{
    GString *text = g_string_new(NULL);
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        op_describe(op, text);
    text_end(text);
    return g_string_free(text, FALSE);
}

char *batch_text(const struct batch *batch)
{
    g_autoptr(GString) ops = g_string_new(NULL);
    for (guint i = 0; i < batch->lists->len; i++)
        text_add(ops, text_from(((struct op_list *)batch->lists->pdata[i])->ops, 0));
    return ops_text(text_from(ops, 0));
}

GString *source_file(const char *path)
{
    g_autofree char *whole = g_build_filename(SOURCE_DIR, path, NULL);
    GString *text = file_read_small(whole, NULL);
    assert_non_null(text);
    return text;
}
