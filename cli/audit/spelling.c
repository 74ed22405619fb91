#include "cli/audit/spelling.h"

#include "cli/audit/search.h"

/* Finds the filter that makes a key's value of its row's, where the two differ. */
static void filter_learn(struct family *family, guint number, const GPtrArray *entries)
{
    const struct source_table *root = family_root(family);
    const struct audit_column *column = audit_column(root->table, root->by.at[number]);
    bool same = true, lower = true, upper = true, dashes = false;
    size_t width = SIZE_MAX;
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        const GString *value = ((struct entry *)entries->pdata[i])->values->pdata[root->from.at[number]];
        if (!rows || !rows->len)
            continue;
        same &= bytes_equal(text_from(value, 0), row_value(rows, 0, root->by.at[number]));
        lower &= !strpbrk(value->str, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        upper &= !strpbrk(value->str, "abcdefghijklmnopqrstuvwxyz");
        dashes |= strchr(value->str, '-') != NULL;
        width = MIN(width, value->len);
    }
    char *out = family->filters[number];
    if (!same && column_is_padded(&column->declared))
        g_snprintf(out, sizeof family->filters[0], "|%s%s", dashes ? "uuid" : "hex", lower ? "" : "|upper");
    else if (!same && column->kind == KIND_NUMBER)
        g_snprintf(out, sizeof family->filters[0], "|pad(%zu)", width);
    else
        g_strlcpy(out, same ? "" : lower ? "|lower" : upper ? "|upper" : "", sizeof family->filters[0]);
}

/* If each user's slug is that user's login, no evidence says which of the two a key is made of. */
static void twins_learn(struct family *family)
{
    const struct source_table *root = family_root(family);
    for (guint column = 0; root->by.count == 1 && !family->hashing && column < count_column(root); column++) {
        bool same = column != root->by.at[0] && !column_set_has(&family->extra_columns, column) &&
                    family->twins.count < MAX_SET_COLUMNS &&
                    audit_index_for(root->table, &(struct column_set){1, {column}}, NULL);
        for (guint i = 0; same && i < root->rows->len; i++) {
            const GPtrArray *rows = root->rows->pdata[i];
            for (guint row = 0; rows && row < rows->len; row++)
                same &= bytes_equal(row_value(rows, row, column), row_value(rows, row, root->by.at[0]));
        }
        if (same)
            family->twins.at[family->twins.count++] = column;
    }
}

static bool column_is_span(const struct source_table *root, guint column, guint span, const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        const GPtrArray *rows = root->rows->pdata[i];
        for (guint row = 0; rows && row < rows->len; row++)
            if (!bytes_equal(row_value(rows, row, column),
                             text_from(((struct entry *)entries->pdata[i])->values->pdata[span], 0)))
                return false;
    }
    return !column_set_has(&root->by, column);
}

/* Many columns are 1 in every row, so a value that never varies must follow its column's name, as in tenant:1. */
static bool follows_name(const struct key_shape *shape, guint token, const char *column)
{
    g_autofree char *name = word_plain(column);
    for (guint i = token; i-- > 0 && shape_token(shape, i)->kind == TOKEN_FIXED;) {
        g_autofree char *word = word_plain(shape_token(shape, i)->text->str);
        if (word[0])
            return g_str_has_prefix(name, word);
    }
    return false;
}

static void extras_learn(struct family *family, const GPtrArray *entries)
{
    const struct source_table *root = family_root(family);
    for (guint span = 0; !family->by_rule && root->by.count && span < family->shape->spans->len; span++) {
        guint token = shape_span(family->shape, span).first;
        for (guint column = 0; token == shape_span(family->shape, span).last && column < count_column(root); column++) {
            if (family_uses_token(family, token) || family->extra_columns.count == MAX_SET_COLUMNS ||
                !column_is_span(root, column, span, entries) ||
                (span_is_constant(entries, span) &&
                 !follows_name(family->shape, token, audit_column(root->table, column)->spec->name)))
                continue;
            family->extra_columns.at[family->extra_columns.count++] = column;
            family->extra_tokens.at[family->extra_tokens.count++] = token;
        }
    }
}

void family_learn_spelling(struct family *family, const GPtrArray *entries)
{
    extras_learn(family, entries);
    twins_learn(family);
    for (guint i = 0; i < family_root(family)->by.count; i++)
        filter_learn(family, i, entries);
}
