#include "cli/audit/replaced.h"

#include "cli/audit/words.h"

#include <math.h>

enum { MIN_FOUND = 3, MIN_HIDDEN_VALUES = 3 };

/* The entries that have the column's value, or those that lack it. */
struct entry_group {
    GPtrArray *entries;
    GHashTable *values;
    double value_bytes, rest, rest_squares; /* sums; the rest is what an entry has besides its row's values */
};

static void group_add(struct entry_group *group, const struct source_table *source, const struct column_view *view,
                      const struct entry *entry, const struct bytes *row)
{
    double rest = (double)entry->content.size;
    for (guint i = 0; i < view->cells; i++)
        if (source->evidence[i].found &&
            content_find(&entry->content, audit_column(source->table, i)->kind, row[i]) > PRESENCE_ABSENT &&
            (i != view->cell || value_find(view, entry, row[i]) != PRESENCE_ABSENT))
            rest -= (double)row[i].size;
    g_ptr_array_add(group->entries, (void *)entry);
    g_hash_table_add(group->values, (void *)&row[view->cell]);
    group->value_bytes += (double)row[view->cell].size;
    group->rest += rest;
    group->rest_squares += rest * rest;
}

static gboolean is_new_word(void *word, void *count G_GNUC_UNUSED, void *others)
{
    return !g_hash_table_contains(others, word);
}

/* One renamed brand also leaves the same word in many entries, but then their rows agree too. */
static bool has_placeholder(const struct entry_group *absent, const struct entry_group *found)
{
    g_autoptr(GHashTable) own = words_in_common(absent->entries), others = words_in_common(found->entries);
    return g_hash_table_size(absent->values) >= MIN_HIDDEN_VALUES && g_hash_table_find(own, is_new_word, others);
}

bool column_is_replaced(const struct source_table *source, const struct column_view *view)
{
    g_autoptr(GPtrArray) having = g_ptr_array_new(), lacking = g_ptr_array_new();
    g_autoptr(GHashTable) had = g_hash_table_new(bytes_table_hash, bytes_table_equal),
                          lacked = g_hash_table_new(bytes_table_hash, bytes_table_equal);
    struct entry_group found = {having, had, 0, 0, 0}, absent = {lacking, lacked, 0, 0, 0};
    for (guint i = 0; i < view->entries->len; i++) {
        const GPtrArray *rows = view->rows->pdata[i];
        enum presence presence = rows && rows->len == 1
                                     ? value_find(view, view->entries->pdata[i], row_value(rows, 0, view->cell))
                                     : PRESENCE_UNKNOWN;
        if (presence != PRESENCE_UNKNOWN)
            group_add(presence == PRESENCE_ABSENT ? &absent : &found, source, view, view->entries->pdata[i],
                      rows->pdata[0]);
    }
    if (having->len < MIN_FOUND || !lacking->len)
        return false;
    double rest = found.rest / having->len, longer = absent.rest / lacking->len - rest;
    double variance = (found.rest_squares / having->len - rest * rest) * (1.0 / having->len + 1.0 / lacking->len);
    return longer >= found.value_bytes / having->len / 2 &&
           pow(longer, 2) >= 9 * variance && /* three standard errors */
           !has_placeholder(&absent, &found);
}
