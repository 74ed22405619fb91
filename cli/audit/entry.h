/* One key of the cache, with what has been read of it. */
#pragma once

#include "cli/audit/content.h"

struct entry {
    GString *key;  /* as Redis has it */
    GString *name; /* the same, unless it is a serialised Java string */
    bool jdk;
    GPtrArray *values;      /* GString: one for each span of its family's shape; NULL until it has a family */
    struct content content; /* its text is NULL unless it has been read, and was there */
    GHashTable *explained;  /* struct bytes: values in it that the key or an earlier table accounts for; or NULL */
    bool compared;          /* some value of its rows could be looked for */
    uint64_t mismatch;      /* a digest of why it seems stale, or 0 */
};

struct entry *entry_new(struct bytes key);
void entry_free(void *entry);
/* Frees all but the key and its values. */
void entry_forget(struct entry *entry);
/* g_ptr_array_unref, for an array that may be NULL. */
void array_unref(void *array);
GPtrArray *entries_new(void);
/* Borrows at most `count` of them, from `first` on. */
GPtrArray *entries_slice(const GPtrArray *entries, guint first, guint count);
