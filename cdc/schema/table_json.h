#pragma once

/* The stored form of a table. It leaves out `access` and `since`. No I/O. */

#include "cdc/schema/table.h"

json_t *table_to_json(const struct table *table);
/* NULL for what is not a table. */
struct table *table_from_json(const json_t *json);
/* Whether both have the same stored form and the same access. */
bool table_equal(const struct table *a, const struct table *b);
