/* Finds the entries that lack the present value of a column, once the columns have been learnt. No I/O. */
#pragma once

#include "cli/audit/source_table.h"

/* Learns which rows entries leave out on purpose. */
void source_table_learn_omissions(struct source_table *source, const GPtrArray *entries);
/* Whether an entry has the value of a comparable column of that row, and lacks none. */
bool row_is_shown(const struct source_table *source, const GPtrArray *entries, guint number, guint row);
/* Adds to the `mismatch` of each entry that lacks a value. It keeps only the rows that belong in the entries. */
void source_table_check(struct source_table *source, const GPtrArray *entries);
