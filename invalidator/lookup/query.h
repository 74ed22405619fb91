/* The SQL of a lookup. Values are written only as checked numbers or as hex, so none can ever be read as SQL. No I/O.
 */
#pragma once

#include "invalidator/lookup/row_set.h"

/* The rows of a table that have given values in some columns. */
struct row_query {
    const struct row_form *form;
    struct column_list by;
    const struct table_index *index;
    struct column_list order; /* that pages of one value's rows can be read in; none if the index gives no such order */
};

/* False, and what it has added is of no use, if no such column can hold the value. */
bool sql_add_literal(const struct column *column, struct bytes value, GString *sql);

/* ERROR_REFUSED if the table cannot be read so, or no index serves it. */
bool query_init(struct row_query *query, const struct row_form *form, const GPtrArray *columns, GError **error);
/* Appends one set of values to a list of them. False, with nothing added, if no row can have them. */
bool query_add_values(const struct row_query *query, const struct cell *values, GString *list);
/* With `paged`, the list has one set, and `after` is the last row of the page before, or NULL. */
char *query_text(const struct row_query *query, const GString *list, bool paged, const struct cell *after,
                 unsigned limit);
