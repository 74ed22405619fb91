/*
 * One table that the entries of a family may be made of: how its rows are found for an entry, and which of its columns
 * the entries show. A family has a list of these. The first is found by values in the key, and each other one by a
 * relation from one before it.
 */
#pragma once

#include "cli/audit/entry.h"
#include "cli/audit/rows.h"

enum { MAX_STATUSES = 4 };

/* How many rows with one value in a column are in their entries, and how many are not. */
struct status_tally {
    uint64_t digest;
    unsigned shown, missing;
};

struct column_evidence {
    unsigned entries, found; /* those that could be judged, and those that have the values of all their rows */
    size_t bytes;            /* of the values that were found */
    bool promising;          /* found more often than in other entries, which may still be chance */
    bool shown;              /* found so much more often that it is no chance */
    bool partly;             /* no chance either, but missing from too many entries to be compared */
    bool comparable;         /* an entry that lacks its value is stale */
    bool identifies;         /* it tells which rows are in an entry that has only some */
    bool whole;              /* its values stand by themselves, not inside other text */
    size_t longest;          /* value that was found */
    bool excerpted;          /* longer values are cut short */
    struct status_tally statuses[MAX_STATUSES + 1];
    unsigned status_count; /* past MAX_STATUSES if the column has many values */
};

struct source_table {
    const struct audit_table *table;
    GPtrArray *shards; /* more struct audit_table with the same columns, whose rows count too; or NULL */
    const struct source_table *parent;
    const struct relation *relation; /* from the parent */
    struct column_set by, from;      /* its columns, and the spans of the key or the parent's columns that they equal */
    bool unique;
    bool ruled; /* a rule or a foreign key says that these rows belong to the entries */
    bool paged; /* the key has further values, which may choose among the rows */

    bool shown, partial; /* the latter: an entry has only some of the rows, as a page does */
    guint most_rows;     /* in an entry that has them all */
    /* One for each column, and a last one for the number of rows, which entries may show instead of the rows. */
    struct column_evidence *evidence;

    /* For each entry in hand, its rows and their numbers, as rows of one value; NULL where they are not known. */
    GPtrArray *rows, *counts;
    const char *soon;  /* the database's */
    GPtrArray *blocks; /* owns them */
};

struct source_table *source_table_new(const struct audit_table *table, struct column_set by, struct column_set from);
struct source_table *source_table_follow(const struct source_table *parent, const struct relation *relation);
void source_table_free(void *source);
GPtrArray *source_tables_new(void);

/* Finds the rows of these entries. Its parent must have them in hand. */
void source_table_fetch(struct source_table *source, struct database *database, const GPtrArray *entries);
/* Lets go of them. */
void source_table_release(struct source_table *source);
/* How many of the entries in hand have a row. */
guint source_table_filled(const struct source_table *source);

static inline guint count_column(const struct source_table *source)
{
    return source->table->columns->len;
}

static inline const char *evidence_name(const struct source_table *source, guint column)
{
    return column < count_column(source) ? audit_column(source->table, column)->spec->name : "COUNT(*)";
}

/* A key's value as the column would have it: 16 bytes for a UUID's text. It may be in `scratch`. */
struct bytes key_value_for(const struct audit_column *column, const GString *value, GString *scratch);
