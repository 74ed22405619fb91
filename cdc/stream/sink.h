#pragma once

/* What a stream tells its user, on the stream's thread. Each data event ends in `rows`, `table` or `everything`. */

#include "cdc/binlog/rows.h"
#include "cdc/schema/catalog.h"

struct change_sink {
    struct table_filter filter; /* the ruled tables */
    void *data;

    /* Prepares for rows of this layout, and marks the columns that it will print. NULL if it wants none. */
    void *(*bind)(void *data, const struct catalog *catalog, const struct table *table, struct layout *layout);
    void (*unbind)(void *binding);
    void (*rows)(void *data, void *binding, struct rows *rows);
    /* Unknown rows of this table changed, in ways that could cascade or not. It may have no columns. */
    void (*table)(void *data, const struct catalog *catalog, const struct table *table, bool cascades);
    /* All tables of a database changed, and the catalog has none of them. With no `db`, all tables changed. */
    void (*everything)(void *data, const struct catalog *catalog, const char *db);
    /* The catalog has been replaced. It comes before the position passes the DDL that did it. */
    void (*catalog)(void *data, const struct catalog *catalog);
    /* The position has moved, or the server says that it stands still. Returning false ends the stream. */
    bool (*boundary)(void *data);
};
