/* The rows of a row event, as the changes that lookups deal in. No I/O. */
#pragma once

#include "invalidator/lookup/resolver.h"

/* How one table's logged columns make its form. */
struct logged_table {
    const struct row_form *form;
    int columns[MAX_FORM_COLUMNS]; /* of the layout; -1 if it lacks one */
    bool linked;                   /* by a cascade or a join; else only its partial images are of concern */
    bool mariadb;
    GArray *cascades; /* struct logged_cascade */
};

/* Marks the columns that it will read. NULL if no row of the table can ever need a lookup. It keeps the forms alive. */
struct logged_table *logged_table_new(struct forms *forms, const struct table *table, struct layout *layout,
                                      bool mariadb);
void logged_table_free(struct logged_table *table);

bool rows_are_partial(const struct rows *rows);
/* Whether the current row sets off a cascade that must be looked up. */
bool logged_row_cascades(const struct logged_table *table, const struct rows *row, unsigned needs);
/* Whether it brings values that the history must have. */
bool logged_row_is_new(const struct logged_table *table, const struct rows *row, unsigned needs);
/* Adds the current row to the last run that it can join, or to a new one. Returns its size. */
size_t logged_row_add(const struct logged_table *table, const struct rows *row, struct change_run kind, GArray *runs,
                      GString *scratch);

/* An array of struct change_run. */
GArray *runs_new(void);
