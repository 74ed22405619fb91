#include "cli/audit/column_view.h"

struct column_view column_view_of(const struct source_table *source, const GPtrArray *entries, guint column)
{
    bool count = column == count_column(source);
    return (struct column_view){entries,
                                count ? source->counts : source->rows,
                                count ? 0 : column,
                                count ? 1 : count_column(source),
                                count                                 ? KIND_NUMBER
                                : column_set_has(&source->by, column) ? KIND_NONE
                                                                      : audit_column(source->table, column)->kind,
                                &source->evidence[column]};
}

enum presence value_find(const struct column_view *view, const struct entry *entry, struct bytes value)
{
    const struct column_evidence *e = view->evidence;
    enum presence presence = content_find(&entry->content, view->kind, value);
    if (presence == PRESENCE_INSIDE && e->whole && value.size < MAX_WHOLE_CHARACTERS)
        presence = PRESENCE_ABSENT;
    bool cut_short = presence == PRESENCE_ABSENT && e->excerpted && value.size > e->longest &&
                     content_has_excerpt(&entry->content, value, false);
    return cut_short || (presence == PRESENCE_ABSENT && entry->content.cut) ? PRESENCE_UNKNOWN : presence;
}

guint rows_count(const GPtrArray *rows, guint cell, struct bytes value)
{
    guint count = 0;
    for (guint i = 0; rows && i < rows->len; i++)
        count += bytes_equal(row_value(rows, i, cell), value);
    return count;
}

/* A value that two rows share identifies neither. */
static bool row_is_identified(const struct source_table *source, const GPtrArray *entries, guint number, guint row)
{
    const GPtrArray *rows = source->rows->pdata[number];
    for (guint column = 0; column < count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        struct bytes value = row_value(rows, row, column);
        if (view.evidence->identifies && value_find(&view, entries->pdata[number], value) > PRESENCE_ABSENT &&
            rows_count(rows, column, value) == 1)
            return true;
    }
    return false;
}

/* What would identify it is absent, but all its other values are there, and they are at least two. */
static bool row_is_renamed(const struct source_table *source, const GPtrArray *entries, guint number, guint row)
{
    guint found = 0;
    for (guint column = 0; column < count_column(source); column++) {
        struct column_view view = column_view_of(source, entries, column);
        enum presence presence = view.evidence->shown ? value_find(&view, entries->pdata[number],
                                                                   row_value(view.rows->pdata[number], row, column))
                                                      : PRESENCE_UNKNOWN;
        if (view.evidence->identifies ? presence != PRESENCE_ABSENT : presence == PRESENCE_ABSENT)
            return false;
        found += presence > PRESENCE_ABSENT;
    }
    return found >= 2;
}

void unidentified_drop(const struct source_table *source, const GPtrArray *entries, bool renamed)
{
    for (guint i = 0; source->partial && i < entries->len; i++) {
        g_autoptr(GPtrArray) rows = source->rows->pdata[i];
        GPtrArray *kept = rows ? g_ptr_array_new() : NULL;
        for (guint row = 0; rows && row < rows->len; row++)
            if (row_is_identified(source, entries, i, row))
                g_ptr_array_add(kept, rows->pdata[row]);
        for (guint row = 0; renamed && rows && kept->len < source->most_rows && row < rows->len; row++)
            if (row_is_renamed(source, entries, i, row))
                g_ptr_array_add(kept, rows->pdata[row]);
        source->rows->pdata[i] = kept;
    }
}
