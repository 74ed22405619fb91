/* Finds the tables that a family's entries are made of, with no help from the rules. Blocking. */
#pragma once

#include "cli/audit/key_shape.h"
#include "cli/audit/source_table.h"

struct table_search {
    struct database *database;
    struct audit_schema *schema;
    const struct key_shape *shape;
    const GPtrArray *entries; /* with their values read */
    const GPtrArray *likely;  /* struct table to try first, besides those that the keys name */
    int64_t deadline_ms;      /* for trying tables besides those */
    bool keyed;               /* a rule says that the keys name rows, so pages of a whole table are not looked for */
    const struct audit_table *tied; /* set to a table that explains the entries as well as the chosen one */
    bool timed_out;                 /* set if that cut it short */
};

/* The struct source_table of the best explanation, or none. */
GPtrArray *sources_search(struct table_search *search);
/* The same, but only if other columns of its table explain more entries than the first of an extended list does. */
GPtrArray *sources_search_better(struct table_search *search, const struct source_table *root);
/* Adds the related tables that the entries show to a list that has its first. Returns whether any table is shown. */
bool sources_extend(const struct table_search *search, GPtrArray *sources);
/* Learns again, from all the entries, whose rows the tables then have in hand. Returns the same. */
bool sources_learn(const struct table_search *search, GPtrArray *sources);
/* Whether all the entries have the same value there. */
bool span_is_constant(const GPtrArray *entries, guint span);
