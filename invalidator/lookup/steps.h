/* The resolver's steps. Each appends what it finds, and fails if it cannot be sure to have found all. */
#pragma once

#include "invalidator/lookup/finder.h"

struct resolver;

/* resolver.c: passes whole changes through the rules, and follows what they imply. `depth` counts cascades. */
void changes_apply(struct resolver *resolver, const struct row_form *form, const GString *changes, unsigned depth,
                   struct row_set *deleted);
void row_remember(struct resolver *resolver, const struct row_form *form, const struct cell *cells);
void resolver_flush_if_full(struct resolver *resolver);

/* complete.c: fills in what the images lack, as far as it can, and remembers the new rows. */
GString *changes_complete(struct resolver *resolver, const struct row_form *form, const GString *changes,
                          GError **error);

/* cascade.c: applies the changes of its children. `deleted` has those that were followed already. */
bool cascades_follow(struct resolver *resolver, const struct row_form *form, const GString *changes, unsigned depth,
                     struct row_set *deleted, GError **error);
/* join_rows.c: emits the actions for each of the rule's rows that these rows of the join's table are a part of. */
bool join_rows_emit(struct resolver *resolver, const struct join *join, const struct row_form *form,
                    const GString *rows, enum view view, GError **error);
