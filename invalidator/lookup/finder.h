/* Finds the rows that many other rows link to, with few queries: in a view of the database, and in the history. */
#pragma once

#include "invalidator/lookup/history.h"

enum view {
    VIEW_PRESENT,
    VIEW_BEFORE, /* a snapshot that shows none of the changes in hand */
};

/* How lookups reach MySQL. */
struct database_calls {
    /* Appends the answer as packed rows of the form. It fails unless the history completes that view. */
    bool (*query)(void *data, enum view view, const struct row_form *form, const char *sql, GString *rows,
                  GError **error);
    /* Between the pages of a long answer from the present. Later changes may be dealt with meanwhile. */
    void (*pause)(void *data);
};

struct finder {
    const struct database_calls *calls;
    void *data;
    struct history *history;
    bool may_pause; /* the changes in hand have no more rows for the history, and need no snapshot any more */
};

struct search {
    enum view view;
    const struct row_form *from, *to;
    const GPtrArray *from_columns, *to_columns;
    const GArray *sources; /* struct bytes: packed rows of `from` */
    bool unordered;        /* it does not matter which source a row is found for */
    /* In the order of the sources. A row may come twice, and lasts for the call. */
    void (*row)(void *data, guint source, struct bytes row);
    /* After some rows, and at the end. */
    bool (*page)(void *data, GError **error);
    void *data;
};

bool finder_search(const struct finder *finder, const struct search *search, GError **error);
/* Packed rows, as the `sources` of a search. */
GArray *rows_list(const GString *rows);
