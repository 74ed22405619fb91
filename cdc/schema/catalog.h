#pragma once

/*
 * The ruled tables and those that cascade into them. Reference-counted, and immutable once shared. A copy shares what
 * it does not change, so DDL costs the same however many tables there are. No I/O.
 */

#include "base/name_map.h"
#include "cdc/schema/table.h"

struct catalog {
    struct name_map tables; /* struct table, by catalog_key */
    /* These follow `tables` at each seal. */
    struct name_map sealed;   /* `tables` as it was then; the three below borrow from it */
    struct name_map children; /* GPtrArray of the tables that cascade from a parent, by its key */
    struct name_map stale, dropped;

    struct position *since; /* a ruled table that is not here did not exist at this point */
    bool fold_case;
    char *time_zone;
    GHashTable *accepted; /* fingerprints of the rules that once fitted this schema */
};

struct table_filter {
    bool (*accepts)(const void *data, const char *db, const char *name, bool fold_case);
    const void *data;
};

struct catalog *catalog_new(bool fold_case, const char *time_zone, const struct position *since);
struct catalog *catalog_copy(const struct catalog *catalog);
struct catalog *catalog_ref(const struct catalog *catalog);
void catalog_unref(struct catalog *catalog);
void catalog_assign(struct catalog **slot, const struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_unref)

/* For the one owner: put takes the table, and seal must follow the last put or remove. */
void catalog_put(struct catalog *catalog, struct table *table);
void catalog_remove(struct catalog *catalog, const char *db, const char *name);
void catalog_seal(struct catalog *catalog);
/* After seal: of the tables that are known to be gone at `at`, forgets all but the latest. */
void catalog_trim(struct catalog *catalog, const struct position *at);
/* Prefers the saved definitions to these newer ones: they hold from the checkpoint on. */
void catalog_resume(struct catalog *catalog, const struct catalog *saved);
/* After a gap the old definitions hold no more, but keys may still be cached that were made from them. */
void catalog_succeed(struct catalog *catalog, const struct catalog *old);

char *catalog_key(const struct catalog *catalog, const char *db, const char *name);
const struct table *catalog_find(const struct catalog *catalog, const char *db, const char *name);
/* NULL if there are none. */
const GPtrArray *catalog_children(const struct catalog *catalog, const char *db, const char *name);
bool catalog_names_equal(const struct catalog *catalog, const char *a, const char *b);
bool foreign_key_refers_to(const struct catalog *catalog, const struct foreign_key *key, const struct table *table);
/* Every table, by name. */
GPtrArray *catalog_list(const struct catalog *catalog);
/* Those of one database. */
GPtrArray *catalog_list_database(const struct catalog *catalog, const char *db);
/* The ruled tables that exist, and every table that cascades into one of them. It borrows them. */
GPtrArray *catalog_needed(const struct catalog *catalog, struct table_filter ruled);
/* The same for only these struct table of the catalog. */
GPtrArray *catalog_needed_among(const struct catalog *catalog, const GPtrArray *tables, struct table_filter ruled);
/* The tables of `catalog` that `other` lacks, or has another definition of. It borrows them. */
GPtrArray *catalog_changes(const struct catalog *catalog, const struct catalog *other);
