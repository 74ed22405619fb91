#include "cdc/schema/compare.h"

#include "cdc/sql/lexer.h"

#include <string.h>

/* In each list, a type can hold every value of the types before it, and returns it unchanged. */
static const char *const WIDENINGS[][6] = {
    {"tinyint", "smallint", "mediumint", "int", "bigint"}, {"tinytext", "text", "mediumtext", "longtext"},
    {"tinyblob", "blob", "mediumblob", "longblob"},        {"varchar", "text", "mediumtext", "longtext"},
    {"varbinary", "blob", "mediumblob", "longblob"},
};

/* A COLUMN_TYPE such as "int(10) unsigned" has the name "int", the length 10 and the suffix " unsigned". */
struct type_parts {
    struct bytes name;
    uint64_t length;
    const char *suffix;
};

static struct type_parts type_split(const char *type)
{
    size_t size = strcspn(type, "( ");
    struct type_parts parts = {bytes_of(type, size), 0, type + size};
    if (type[size] == '(') {
        char *end = NULL;
        parts.length = g_ascii_strtoull(type + size + 1, &end, 10);
        parts.suffix = end + (*end == ')');
    }
    return parts;
}

static bool is_named(const struct type_parts *type, const char *name)
{
    return bytes_equal(type->name, bytes_of_string(name));
}

static bool is_listed_wider(const struct type_parts *before, const struct type_parts *after)
{
    for (size_t list = 0; list < G_N_ELEMENTS(WIDENINGS); list++) {
        bool passed_before = false;
        for (const char *const *name = WIDENINGS[list]; *name; name++) {
            passed_before |= is_named(before, *name);
            if (passed_before && is_named(after, *name))
                return true;
        }
    }
    return false;
}

/* Drivers return TINYINT(1) as a boolean. */
static bool is_boolean(const struct type_parts *type)
{
    return is_named(type, "tinyint") && type->length == 1;
}

static bool type_is_wider(const char *old_type, const char *new_type)
{
    struct type_parts before = type_split(old_type), after = type_split(new_type);
    if (is_named(&before, "enum") || is_named(&before, "set")) {
        size_t labels_end = strlen(old_type) - 1; /* where the closing bracket is */
        return strncmp(old_type, new_type, labels_end) == 0 && new_type[labels_end] == ',';
    }
    if (!g_str_equal(before.suffix, after.suffix) || strstr(before.suffix, "zerofill") ||
        is_boolean(&before) != is_boolean(&after))
        return false;
    if (is_named(&after, "varchar") || is_named(&after, "varbinary"))
        return bytes_equal(before.name, after.name) && after.length >= before.length;
    return is_listed_wider(&before, &after);
}

/* information_schema shows a character outside utf8mb3 as "?", and we replace invalid bytes with U+FFFD. */
static bool may_hide_characters(const char *text)
{
    return strchr(text, '?') || strstr(text, "\uFFFD");
}

static bool column_keeps_values(const struct column_spec *before, const struct column_spec *after)
{
    if (!before->name || !after->name)
        return before->name == after->name;
    /* Interned strings are equal only if their addresses are. */
    if (before->name != after->name || !before->collation || before->collation != after->collation ||
        before->expression != after->expression || before->invisible != after->invisible)
        return false;
    /* NOT NULL replaces NULLs, and AUTO_INCREMENT replaces NULLs and zeros. */
    if ((before->nullable && !after->nullable) || (!before->auto_increment && after->auto_increment))
        return false;
    /* A generated value is computed again, and a wider type may hold what the old one cut off. */
    return before->type == after->type || (!before->generated && type_is_wider(before->type, after->type));
}

bool table_keeps_values(const struct table *before, const struct table *after)
{
    bool kept = !before->dropped && !after->dropped && before->columns->len &&
                before->columns->len == after->columns->len && before->versioned == after->versioned;
    for (guint i = 0; kept && i < before->columns->len; i++)
        kept = column_keeps_values(&g_array_index(before->columns, struct column_spec, i),
                                   &g_array_index(after->columns, struct column_spec, i));
    return kept;
}

bool table_shows_column(const struct table *table, const char *name)
{
    const struct column_spec *spec = table_find(table, name, false);
    return spec && !may_hide_characters(spec->type) && !(spec->expression && may_hide_characters(spec->expression));
}

bool table_reads_defaults(const struct table *table)
{
    for (guint i = 0; i < table->columns->len; i++) {
        const char *expression = g_array_index(table->columns, struct column_spec, i).expression;
        if (expression && strstr(expression, "default("))
            return true;
    }
    return false;
}

bool table_gains_cascade(const struct table *before, const struct table *after)
{
    for (guint i = 0; i < after->foreign_keys->len; i++) {
        bool known = false;
        for (guint j = 0; j < before->foreign_keys->len; j++)
            known |= foreign_keys_react_alike(after->foreign_keys->pdata[i], before->foreign_keys->pdata[j]);
        if (!known)
            return true;
    }
    return false;
}

/*
 * The values, or tuples of values, as a set of texts. NULL if they cannot be compared: a backslash may or may not
 * escape a quote, and with MariaDB's DEFAULT partition even a new value hides the rows that lie there.
 */
static GHashTable *listed_values(const struct table *table)
{
    const GString *text = table->access ? table->access->listed_values : NULL;
    if (!text || may_hide_characters(text->str) || strchr(text->str, '\\'))
        return NULL;
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) value = g_string_new(NULL);
    long depth = 0;
    for (struct lexer lexer = lexer_over(bytes_of(text->str, text->len), 0); lexer.kind != TOKEN_END;
         lexer_next(&lexer)) {
        if (lexer_is(&lexer, "DEFAULT"))
            return NULL;
        depth += lexer_is(&lexer, "(") - lexer_is(&lexer, ")");
        if (depth || !lexer_is(&lexer, ",")) {
            g_string_append_len(value, (const char *)lexer.token.data, (gssize)lexer.token.size);
            continue;
        }
        g_hash_table_add(values, g_strdup(value->str));
        g_string_truncate(value, 0);
    }
    return value->len ? NULL : g_steal_pointer(&values);
}

bool table_keeps_listed_values(const struct table *before, const struct table *after)
{
    g_autoptr(GHashTable) old = listed_values(before), new = listed_values(after);
    if (!old || !new)
        return false;
    GHashTableIter iter;
    void *value = NULL;
    for (g_hash_table_iter_init(&iter, old); g_hash_table_iter_next(&iter, &value, NULL);)
        if (!g_hash_table_contains(new, value))
            return false;
    return true;
}
