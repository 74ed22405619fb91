#pragma once

/* The ruled tables and those that cascade into them. Reference-counted, and immutable once shared. No I/O. */

#include "cdc/schema/table.h"

#include <stdio.h>

struct catalog {
    GHashTable *tables;     /* struct table, by catalog_key */
    GHashTable *children;   /* GPtrArray of the tables that cascade from a parent, by its key */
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

/* For the one owner: put takes the table, and seal must follow the last put. */
void catalog_put(struct catalog *catalog, struct table *table);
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
/* The ruled tables that exist, and every table that cascades into one of them. It borrows them. */
GPtrArray *catalog_needed(const struct catalog *catalog, struct table_filter ruled);

/* As JSON, one table a line. Reading gives NULL for what is not a whole catalog. */
bool catalog_write(const struct catalog *catalog, FILE *file);
struct catalog *catalog_read(FILE *file);
