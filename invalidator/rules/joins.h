/* The rules' `includes`, as they apply to the tables of one catalog. Reference-counted and immutable. No I/O. */
#pragma once

#include "invalidator/rules/ruleset.h"

/* One table in the tree of a rule's includes. The root is the rule's own table. */
struct join {
    const struct rule *rule;
    const struct include *include; /* NULL for the root */
    const struct join *root, *parent;
    char *db, *name;
    const struct table *table; /* NULL if it is not in the catalog */
    /* Its columns, and those of the parent that they equal. Both are empty if there is a `problem`. */
    GPtrArray *columns, *parent_columns;
    GError *problem;
};

struct joins {
    struct ruleset *rules;
    struct catalog *catalog;
    /* Both by catalog_key. A tree is an array of struct join: the root, and then one for each include. */
    struct name_map trees;    /* GPtrArray of the trees that a table is the root of */
    struct name_map by_table; /* GPtrArray of struct join */
};

struct joins *joins_new(const struct ruleset *rules, const struct catalog *catalog);
/* The same rules for another catalog, in the time that its changed tables take. */
struct joins *joins_follow(const struct joins *old, const struct catalog *catalog);
struct joins *joins_ref(const struct joins *joins);
void joins_unref(struct joins *joins);
typedef struct joins Joins;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Joins, joins_unref)

/* The root of every tree. */
GPtrArray *joins_roots(const struct joins *joins);
/* Every place that a table has in any tree; NULL if none. */
const GPtrArray *joins_of(const struct joins *joins, const struct table *table);

/* The join of the rule's include with this index, or the root for -1. */
static inline const struct join *join_at(const struct join *root, int index)
{
    return root + 1 + index;
}

/* Appends the columns of its table that the joins, `when` and the templates use. */
void join_list_columns(const struct join *join, GPtrArray *names);
/* The join whose table has the column of this slot. */
const struct join *join_of_slot(const struct join *root, guint slot);
/* The column of the join's own table that holds this slot's value in every key that its rows are in; or NULL. */
const char *join_column_for(const struct join *join, guint slot);
/* Whether MySQL must be asked for the keys of a change to its table. */
bool join_needs_query(const struct join *join);
/* Whether such a query can ask for its rows by those of a table that it includes. */
bool join_is_queried_upwards(const struct join *join, const struct join *child);
/* Whether any query can ask for its rows. */
bool join_is_queried(const struct join *join);
