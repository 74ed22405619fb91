#pragma once

/* The stored form of a table. It leaves out `access` and `since`. No I/O. */

#include "cdc/schema/table.h"

/* `above` is the table that is stored before it, or NULL. If both have the same columns, they are stored once. */
json_t *table_to_json(const struct table *table, const struct table *above);
/* NULL for what is not a table. */
struct table *table_from_json(const json_t *json, const struct table *above);
/* Whether both have the same stored form and the same access. */
bool table_equal(const struct table *a, const struct table *b);
