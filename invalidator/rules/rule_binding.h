#pragma once

/* How the rows of one table look to a rule: a rule of that table, or of one that its foreign keys cascade into. */

#include "invalidator/rules/render.h"
#include "invalidator/rules/ruleset.h"

struct rule_binding {
    const struct rule *rule;
    struct slot *slots;
    /* Each is a GArray of int columns, of which one must have changed for an update to count; NULL if any counts. */
    GArray *changed, *referenced;
    /* For a cascade: the event on this table that sets it off, and what the rule's table then undergoes. Else 0. */
    enum row_event cause, effect;
};

/*
 * All struct view of a table, for the tables that `filter` accepts. With a layout, it marks the columns that they
 * print; without, no column is known.
 */
GArray *rule_bindings_list(const struct ruleset *rules, struct table_filter filter, const struct catalog *catalog,
                           const struct table *table, struct layout *layout, bool cascades);
/* Slots for a table of which not even the name is known. Free them with g_free. */
struct slot *slots_of_unseen_table(const struct rule *rule, const struct catalog *catalog);
