/* An audit's work on one family. Blocking. */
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

/* Finds out from its first pending entries what they are made of. It takes over those of the `others` that turn out to
 * be of the same kind. */
bool family_learn(struct family *family, const struct examiner *examiner, const GPtrArray *others, GError **error);
/* Checks a batch of its pending entries, and keeps those that seem stale as suspects. */
bool family_check(struct family *family, const struct examiner *examiner, GError **error);
/* Keeps only the suspects whose entry and rows are still as they were. */
bool family_recheck(struct family *family, const struct examiner *examiner, GError **error);
