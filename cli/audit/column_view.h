/* Looks for the values of one column of a source table in the entries that it has rows for. No I/O. */
#pragma once

#include "cli/audit/source_table.h"

/* One column's values for the entries in hand. */
struct column_view {
    const GPtrArray *entries, *rows;
    guint cell, cells; /* its place in a row, and the row's size */
    enum value_kind kind;
    struct column_evidence *evidence;
};

struct column_view column_view_of(const struct source_table *source, const GPtrArray *entries, guint column);
/* As content_find, with what has been learnt of how entries show the column. */
enum presence value_find(const struct column_view *view, const struct entry *entry, struct bytes value);
/* How many of the rows, which may be NULL, have this value. */
guint rows_count(const GPtrArray *rows, guint cell, struct bytes value);
/* Where entries have only some of the rows, it keeps those that each one has. With `renamed`, an entry that has fewer
 * rows than usual also keeps those that seem to be in it under an old name. */
void unidentified_drop(const struct source_table *source, const GPtrArray *entries, bool renamed);
