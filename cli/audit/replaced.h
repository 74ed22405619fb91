#pragma once

#include "cli/audit/column_view.h"

/*
 * For a column that many entries lack: whether those have something else in its place, which is then its old value.
 * An entry that hides the column is shorter by it, or has a word such as null instead. No I/O.
 */
bool column_is_replaced(const struct source_table *source, const struct column_view *view);
