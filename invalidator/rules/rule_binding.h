#pragma once

/* How the rows of one table look to a rule: a rule of that table or one that includes it, and the same for
 * each table that its foreign keys cascade into. */

#include "invalidator/rules/joins.h"
#include "invalidator/rules/render.h"

struct rule_binding {
    const struct rule *rule;
    const struct join *join; /* the table's place among the rule's includes; NULL if the rule has none */
    unsigned events;         /* of enum row_event: those that count */
    struct slot *slots;
    /* Each is a GArray of int columns, of which one must have changed for an update to count; NULL if any counts. */
    GArray *changed, *referenced;
    /* For a cascade: the event on this table that sets it off, and what the rule's table then undergoes. Else 0. */
    enum row_event cause, effect;
    const struct table *table; /* the rule's own, unless the binding is for an include */
    const char *unlinked;      /* a column of it that the cascade sets to NULL, or NULL */
    const struct table *child; /* the first table that it cascades into */
};

static inline bool binding_is_included(const struct rule_binding *binding)
{
    return binding->join && binding->join->parent;
}

/*
 * Every struct rule_binding of a table, or with `selected` only those for such tables. With a layout, it marks the
 * columns that they print; without, no column is known. The joins must outlast them.
 */
GArray *rule_bindings_list(const struct joins *joins, const struct table_pattern *selected, const struct table *table,
                           struct layout *layout, bool cascades);
/* The slots of a row of the root and its included rows, with one cell for each slot. Free them with slots_free. */
struct slot *slots_of_joined_row(const struct join *root, const struct catalog *catalog);
void slots_free(const struct rule *rule, struct slot *slots);
/* Slots for a table of which not even the name is known. Free them with g_free. */
struct slot *slots_of_unseen_table(const struct rule *rule, const struct catalog *catalog);
