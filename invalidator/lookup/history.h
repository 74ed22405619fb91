/*
 * The rows that were logged or implied lately. A query shows the database as it was at some moment before the change in
 * hand; each row that the change can have touched is either in the query's answer or here.
 */
#pragma once

#include "invalidator/lookup/row_set.h"

struct history {
    GQueue periods; /* oldest first */
    size_t bytes;
    /* It has every row that was written after this. With NULL, the log's positions say nothing of the server's. */
    struct position *complete_from;
    const struct position *now; /* borrowed: the end of the changes in hand */
};

void history_clear(struct history *history);
/* Forgets all, since rows up to `at` were written that it cannot have. */
void history_break(struct history *history, const struct position *at);
/* Forgets the rows that this position shows, and starts a new period. */
void history_forget(struct history *history, const struct position *visible);
/* Whether it has all that a view lacks which shows at least this. */
bool history_completes(const struct history *history, const struct position *visible);

/* Past its limit of memory, it breaks. */
void history_add(struct history *history, const struct row_form *form, const struct cell *cells);
/* As row_set_find. The rows last until the next call of another function here. */
void history_find(const struct history *history, const struct row_form *form, const struct column_list *list,
                  const struct cell *values, GArray *found);
