/* The tables as an audit sees them: the columns that it can compare, and the ways from one table to another. No I/O. */
#pragma once

#include "cli/audit/content.h"
#include "invalidator/rules/joins.h"

enum { MAX_SET_COLUMNS = 4 };

struct column_set {
    guint count, at[MAX_SET_COLUMNS];
};

bool column_set_has(const struct column_set *set, guint column);

struct audit_column {
    const struct column_spec *spec;
    struct column declared;
    enum value_kind kind;
};

/* Rows of `to` belong to a row if their columns `other` equal its columns `own`. */
struct relation {
    const struct audit_table *to;
    struct column_set own, other;
    bool declared; /* by a foreign key */
};

struct audit_table {
    const struct table *table;
    GArray *columns;   /* struct audit_column: those that this user may read */
    GArray *relations; /* struct relation: those that an index of the other table serves */
    long tenant;       /* a number that is a part of its name, as in wp_2_posts; or -1 */
    char *word;        /* its name as a key might spell it: no prefix, no plural, no underscores */
};

static inline const struct audit_column *audit_column(const struct audit_table *table, guint index)
{
    return &g_array_index(table->columns, struct audit_column, index);
}

/* -1 if it has no such column that can be read. */
int audit_column_find(const struct audit_table *table, const char *name);
/* False if one cannot be read, or if they are too many. */
bool column_set_init(struct column_set *set, const struct audit_table *table, const GPtrArray *names, guint count);
/* The index that finds rows by these columns, or NULL; *unique if it finds one at most. */
const struct table_index *audit_index_for(const struct audit_table *table, const struct column_set *set, bool *unique);

struct audit_schema {
    struct joins *joins;
    GPtrArray *searched;  /* struct audit_table: where the rows of an unknown family are looked for */
    GHashTable *by_table; /* all that have been asked for */
};

/* `searched` has struct table of the catalog. */
struct audit_schema *audit_schema_new(const struct joins *joins, const GPtrArray *searched);
void audit_schema_free(struct audit_schema *schema);
const struct audit_table *audit_schema_get(struct audit_schema *schema, const struct table *table);

/* Without its plural ending. */
char *word_singular(const char *name);
/* In lower case, with only its letters and digits. */
char *word_plain(const char *name);
