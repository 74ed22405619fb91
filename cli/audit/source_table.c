#include "cli/audit/source_table.h"

enum { MAX_LOOKUPS = 4000 };

struct source_table *source_table_new(const struct audit_table *table, struct column_set by, struct column_set from)
{
    struct source_table source = {table, .by = by, .from = from,
                                  .evidence = g_new0(struct column_evidence, table->columns->len + 1)};
    audit_index_for(table, &by, &source.unique);
    return g_memdup2(&source, sizeof source);
}

struct source_table *source_table_follow(const struct source_table *parent, const struct relation *relation)
{
    struct source_table *source = source_table_new(relation->to, relation->other, relation->own);
    source->parent = parent;
    source->relation = relation;
    source->ruled = relation->declared && source->unique;
    return source;
}

void source_table_release(struct source_table *source)
{
    g_clear_pointer(&source->rows, g_ptr_array_unref);
    g_clear_pointer(&source->counts, g_ptr_array_unref);
    g_clear_pointer(&source->blocks, g_ptr_array_unref);
}

void source_table_free(void *pointer)
{
    g_autofree struct source_table *source = pointer;
    if (!source)
        return;
    source_table_release(source);
    g_clear_pointer(&source->shards, g_ptr_array_unref);
    g_free(source->evidence);
}

GPtrArray *source_tables_new(void)
{
    return g_ptr_array_new_with_free_func(source_table_free);
}

struct bytes key_value_for(const struct audit_column *column, const GString *value, GString *scratch)
{
    bool hex = column_is_padded(&column->declared) && value->len >= (size_t)2 * column->declared.precision &&
               strspn(value->str, "0123456789abcdefABCDEF-") == value->len;
    for (const char *at = value->str; hex && at[0] && at[1]; at += at[0] == '-' ? 1 : 2)
        if (at[0] != '-')
            text_add_char(scratch, (char)(g_ascii_xdigit_value(at[0]) * 16 + g_ascii_xdigit_value(at[1])));
    return text_from(hex ? scratch : value, 0);
}

/* Appends the values of an entry's lookups, and returns how many lookups they are; or -1 if they cannot be known. */
static int lookups_add(const struct source_table *source, const struct entry *entry, guint number, GArray *values,
                       GPtrArray *texts)
{
    const GPtrArray *parents = source->parent ? source->parent->rows->pdata[number] : NULL;
    if (source->parent ? !parents || values->len > MAX_LOOKUPS : !entry->content.text)
        return -1;
    for (guint row = 0; row < (parents ? parents->len : 1); row++) {
        for (guint i = 0; i < source->by.count; i++) {
            if (!parents)
                g_ptr_array_add(texts, g_string_new(NULL));
            struct bytes value =
                parents ? row_value(parents, row, source->from.at[i])
                        : key_value_for(audit_column(source->table, source->by.at[i]),
                                        entry->values->pdata[source->from.at[i]], texts->pdata[texts->len - 1]);
            g_array_append_val(values, value);
        }
    }
    return parents ? (int)parents->len : 1;
}

static struct bytes *count_row_new(guint count)
{
    enum { DIGITS = 12 };
    struct bytes *row = g_malloc(sizeof *row + DIGITS);
    *row = bytes_of(row + 1, (size_t)g_snprintf((char *)(row + 1), DIGITS, "%u", count));
    return row;
}

/* Gives an entry the rows of its lookups, each once, unless one of those could not be made. */
static void rows_assign(struct source_table *source, guint number, guint first, guint lookups)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new(), counts = g_ptr_array_new_with_free_func(g_free),
                         seen = g_ptr_array_new();
    for (guint i = first; i < first + lookups; i++) {
        guint count = 0;
        for (guint shard = 0; shard < source->blocks->len; shard++) {
            GPtrArray *found = ((GPtrArray *)source->blocks->pdata[shard])->pdata[i];
            if (!found)
                return;
            if (!g_ptr_array_find(seen, found, NULL))
                g_ptr_array_extend(rows, found, NULL, NULL);
            g_ptr_array_add(seen, found);
            count += found->len;
        }
        if (!source->unique && source->by.count && count < MAX_ROWS_A_LOOKUP)
            g_ptr_array_add(counts, count_row_new(count));
    }
    source->rows->pdata[number] = g_steal_pointer(&rows);
    source->counts->pdata[number] = g_steal_pointer(&counts);
}

void source_table_fetch(struct source_table *source, struct database *database, const GPtrArray *entries)
{
    g_autoptr(GArray) values = g_array_sized_new(FALSE, FALSE, sizeof(struct bytes), 1);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(text_free);
    g_autofree int *lookups = g_new(int, entries->len + 1);
    guint total = 0;
    for (guint i = 0; i < entries->len; i++) {
        lookups[i] = lookups_add(source, entries->pdata[i], i, values, texts);
        total += (guint)MAX(lookups[i], 0);
    }
    source_table_release(source);
    source->soon = database->soon;
    source->blocks = g_ptr_array_new_with_free_func(array_unref);
    for (guint i = 0; i <= (source->shards ? source->shards->len : 0); i++)
        g_ptr_array_add(source->blocks, rows_find(database, i ? source->shards->pdata[i - 1] : source->table,
                                                  &source->by, values, total));
    g_ptr_array_set_size(source->rows = g_ptr_array_new_with_free_func(array_unref), (gint)entries->len);
    g_ptr_array_set_size(source->counts = g_ptr_array_new_with_free_func(array_unref), (gint)entries->len);
    for (guint i = 0, first = 0; i < entries->len; i++) {
        if (lookups[i] >= 0)
            rows_assign(source, i, first, (guint)lookups[i]);
        first += (guint)MAX(lookups[i], 0);
    }
}

guint source_table_filled(const struct source_table *source)
{
    guint filled = 0;
    for (guint i = 0; i < source->rows->len; i++)
        filled += source->rows->pdata[i] && ((GPtrArray *)source->rows->pdata[i])->len;
    return filled;
}
