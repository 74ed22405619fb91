/* Reads rows from MySQL for an audit: only through an index, in small queries, with a pause after each. Blocking. */
#pragma once

#include "cdc/source/server.h"
#include "cli/audit/entry.h"
#include "cli/audit/tables.h"

enum { MAX_ROWS_A_LOOKUP = 200, SAMPLED_ROWS = 1000, MAX_WHOLE_CHARACTERS = 500 };

struct database {
    struct connection *connection;
    uint64_t queries, failures;
    GError *error;       /* of the first query that failed */
    bool lost;           /* the connection */
    GHashTable *samples; /* the rows of a few struct audit_table, to save reading them for each family */
    char soon[24];       /* a minute from now, as the server prints it */
    int64_t busy_us;     /* that it has not paused for yet */
};

bool database_prepare(struct database *database, struct server *server, const struct settings *settings,
                      GError **error);
void database_clear(struct database *database);

/* A row is an array of struct bytes, one for each column, with NULL data for NULL. */
static inline struct bytes row_value(const GPtrArray *rows, guint row, guint column)
{
    return ((const struct bytes *)rows->pdata[row])[column];
}

/*
 * `values` has one struct bytes for each column of `by`, for one lookup after another. For each lookup the result has
 * an array of rows, the same one for the same values; or NULL if it could not be made. With no columns there are
 * `count` lookups, which all get a sample of the table. Text may be cut after MAX_WHOLE_CHARACTERS.
 */
GPtrArray *rows_find(struct database *database, const struct audit_table *table, const struct column_set *by,
                     const GArray *values, guint count);
