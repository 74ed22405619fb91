#pragma once

/* A table as information_schema described it at one time. Reference-counted, and immutable once shared. */

#include "cdc/binlog/table_map.h"
#include "cdc/position.h"
#include "cdc/schema/access.h"

/* The strings are interned, since sharded tables repeat them by the thousand. */
struct column_spec {
    const char *name; /* NULL for a column that the server hides from us */
    const char *type, *charset;
    bool generated, row_end;
    /* For judging an ALTER. `collation` is "" for a type with none, and NULL in a schema that 0.1.0 saved. */
    const char *collation, *expression;
    bool nullable, auto_increment, invisible;
};

enum reaction { REACTION_NONE, REACTION_CASCADE, REACTION_SET_NULL };

struct foreign_key {
    char *parent_db, *parent_name;
    GPtrArray *columns, *parent_columns; /* interned names */
    int on_delete, on_update;            /* enum reaction */
};

struct table {
    char *db, *name;
    GArray *columns;             /* struct column_spec */
    GArray *former;              /* those that it used to have: keys made from them may still be cached */
    GPtrArray *revisions;        /* struct revision, the oldest first; or NULL */
    GPtrArray *foreign_keys;     /* only those that change this table's rows */
    struct table_access *access; /* NULL unless it was read from a server */
    bool view, versioned, in_memory;

    struct position *since; /* the end of the log just after it was read; it holds from there until the next DDL */
    bool stale;             /* that DDL has come, and may not have been visible when this was read */
    bool dropped;
};

struct table *table_new(const char *db, const char *name);
struct table *table_copy(const struct table *table);
struct table *table_ref(const struct table *table);
void table_unref(void *table);
typedef struct table Table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_unref)
/* With no reaction to either event, it goes among the references of the table's access. */
struct foreign_key *table_add_foreign_key(struct table *table, const char *parent_db, const char *parent_name,
                                          int on_delete, int on_update);
bool table_has_same_access(const struct table *a, const struct table *b);
/* Keeps the columns of an older definition that this one lacks. */
void table_inherit(struct table *table, const struct table *older);

/* A copy that has inherited so. */
struct table *table_succeed(const struct table *table, const struct table *older);
/* NULL if it has no such column; with `ever`, if it never had. */
const struct column_spec *table_find(const struct table *table, const char *name, bool ever);
/* Whether every fact about their columns is the same. */
bool table_has_equal_columns(const struct table *table, const struct table *other);
/* Whether rows read and print the same by both. Servers of different versions spell one type differently. */
bool table_has_same_columns(const struct table *a, const struct table *b);
/* Whether both have the same columns and actions, whatever they refer to. */
bool foreign_keys_react_alike(const struct foreign_key *a, const struct foreign_key *b);
bool table_has_same_foreign_keys(const struct table *a, const struct table *b);
/* Whether a column of `table` has a namesake in `older`, even a former one, that prints differently. */
bool table_retypes(const struct table *table, const struct table *older);
/* Logs that DDL on it is missing from the binlog. */
void table_report_unlogged(const struct table *table);

/* Gives a layout its names and the rest from this table. False, with the layout unchanged, if the two do not fit. */
bool table_describe(const struct table *table, struct layout *layout);
/* For a layout with logged names: adds what the log never says, such as ZEROFILL. */
void table_decorate(const struct table *table, struct layout *layout);

/* Names as SQL takes them, in backticks. */
void sql_add_name(GString *sql, const char *name);
char *table_sql_name(const struct table *table);
