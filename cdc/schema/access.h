/* What a query must know of a table. It is never stored, so it is always the server's latest. Immutable once shared. */
#pragma once

#include "cdc/position.h"

struct table_index {
    const char *name;   /* interned, as are the columns */
    GPtrArray *columns; /* as far as they are plain columns */
    bool unique;        /* and none of them can be NULL */
    bool whole;         /* it has no expression, and no prefix of a column */
};

struct table_access {
    GPtrArray *indexes;    /* struct table_index: the B-trees that the optimiser may use */
    GPtrArray *references; /* struct foreign_key: those that do not cascade */
    GPtrArray *unreadable; /* the columns that this user may not SELECT */
    GPtrArray *defaults;   /* names and values in turn, but for defaults of NULL. A value is NULL if it is not known. */
    GString *listed_values; /* of its LIST partitions, each followed by a comma; NULL if it has none */
    bool transactional;     /* a snapshot shows its old rows */
    struct position *since;
    uint64_t digest; /* of all the above but `since` */
};

struct table_access *table_access_new(void);
struct table_access *table_access_ref(const struct table_access *access);
void table_access_unref(struct table_access *access);
/* For its one owner. The order of the facts does not matter. */
void table_access_digest(struct table_access *access, const char *const *fact);
struct table_index *table_access_add_index(struct table_access *access, const char *name);

/* The rest accept NULL, as a table from a saved schema has. */

/* The index that names a row, as in a MINIMAL image; or NULL. */
const struct table_index *table_access_primary(const struct table_access *access);
/* The best index that starts with all these columns, or is unique by some; or NULL. *matched is how many of its columns
 * are among them. */
const struct table_index *table_access_index_for(const struct table_access *access, const GPtrArray *columns,
                                                 guint *matched);
bool table_access_may_read(const struct table_access *access, const char *column);
/* False if the default is not known. *value is NULL for NULL. */
bool table_access_default(const struct table_access *access, const char *column, const char **value);

/* Where a column's name is in a list, whatever its letter case; or -1. */
int names_find(const GPtrArray *names, const char *name);
