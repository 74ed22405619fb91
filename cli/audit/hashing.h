/* Finds the values whose hashes are in a family's keys, by hashing small numbers and sampled values of indexed columns.
 * Blocking.
 */
#pragma once

#include "cli/audit/entry.h"
#include "cli/audit/key_shape.h"
#include "cli/audit/rows.h"

struct hashing {
    guint span;
    const char *filter; /* md5, sha1 or sha256 */
    const char *suffix; /* that was hashed with the value */
    GHashTable *values; /* by hash; "" where none was found */
};

/* NULL unless many of these keys hold such a hash. */
struct hashing *hashing_find(const struct key_shape *shape, const GPtrArray *entries, const struct audit_schema *schema,
                             struct database *database);
void hashing_free(struct hashing *hashing);
/* Puts the value in place of its hash, among the entry's values. */
void hashing_undo(const struct hashing *hashing, const struct entry *entry);
