/* Packed rows of one form, found by the values of some columns. It may find more than MySQL would, but never fewer. */
#pragma once

#include "invalidator/lookup/form.h"

/* Some columns of a form. */
struct column_list {
    guint count;
    uint8_t columns[MAX_FORM_COLUMNS];
};

/* False if the form does not print one of them. */
bool column_list_init(struct column_list *list, const struct row_form *form, const GPtrArray *names);
/* Whether only MySQL can tell what these values equal in those columns, as with text beyond ASCII. */
bool values_are_inexact(const struct row_form *form, const struct column_list *list, const struct cell *values);

struct row_set *row_set_new(void);
void row_set_free(void *set);
/* Copies the row, unless it has an equal one. Returns about how much memory that took, or 0. */
size_t row_set_add(struct row_set *set, struct bytes row);
/* Appends the matching rows to `found`, as struct bytes that last as long as the set. */
void row_set_find(struct row_set *set, const struct row_form *form, const struct column_list *list,
                  const struct cell *values, GArray *found);

typedef struct row_set RowSet;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowSet, row_set_free)
