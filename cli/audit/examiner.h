/* What an audit needs to work on one family, and how it reads that family's entries. Blocking. */
#pragma once

#include "cli/audit/family.h"
#include "invalidator/target/redis/router.h"

enum { ENTRIES_A_BATCH = 200 };

struct examiner {
    struct redis_target *target;
    struct database *database;
    struct audit_schema *schema;
    const GPtrArray *claims;
    int64_t search_until_ms;
    struct cancel *cancel;
};

/* Sets the entry's values, as the family's shape finds them in its key. */
void family_parse(const struct family *family, struct entry *entry);
/* Reads up to a batch of the pending entries that are still there, and borrows them. The others are dropped. */
GPtrArray *family_read(struct family *family, const struct examiner *examiner, GError **error);
