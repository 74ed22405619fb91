#pragma once

/* Compares a table's definitions from before and after an ALTER, to tell whether SELECT returns the same. No I/O. */

#include "cdc/schema/table.h"

/*
 * Whether both have the same columns in the same order, and converting a row from `before` to `after` cannot change a
 * value. False in doubt. Definitions do not show a column that was dropped and added again, or rows that were removed:
 * the caller must rule those out by the statement's text.
 */
bool table_keeps_values(const struct table *before, const struct table *after);
/* Whether the definition has this column, and shows enough of it for a comparison to notice any change. */
bool table_shows_column(const struct table *table, const char *name);
/* Whether a generated column uses DEFAULT(column), as MariaDB allows, so that a new default changes its values. */
bool table_reads_defaults(const struct table *table);
/* Whether `after` has a foreign key with CASCADE or SET NULL that `before` lacks. */
bool table_gains_cascade(const struct table *before, const struct table *after);
/* Whether both have LIST partitions, and those of `after` take every value that those of `before` did. */
bool table_keeps_listed_values(const struct table *before, const struct table *after);
