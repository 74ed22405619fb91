/*
 * Turns logged changes into the changes that they imply, and passes those through the rules. Only its queries do I/O.
 * Where a query fails, the change is swept for, as it would be with no lookups. One thread's.
 *
 *   a MINIMAL or NOBLOB image --> complete.c --> the whole row
 *   a parent's delete or update --> cascade.c --> changes of its children, which go through all this in turn
 *   a change to an included row --> join_rows.c --> the rule's own rows
 */
#pragma once

#include "invalidator/lookup/finder.h"
#include "invalidator/rules/planner.h"

/* A run of logged changes of one table and one kind. */
struct change_run {
    const struct row_form *form;
    enum row_event event;
    GString *changes;
    bool only_remembered; /* the rules have had them already */
    bool cascades;
};

struct resolver {
    struct planner *planner;
    struct finder finder;
    void (*flush)(void *data);   /* the planner's collector is full; it takes the finder's data */
    unsigned needs;              /* of enum history_need */
    const struct position *from; /* borrowed: the start of the changes in hand */
    bool remembers;              /* false if every view shows them already */

    GHashTable *plans; /* by form */
    GPtrArray *joins;  /* changes that wait for join_rows.c */
};

/* The runs are in the order of the log, and their forms must outlast the call. Their rows are in the history after it.
 */
void resolver_run(struct resolver *resolver, const GArray *runs);
