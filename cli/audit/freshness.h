/* Finds the stale entries of a family that has been learnt. Blocking. */
#pragma once

#include "cli/audit/examiner.h"

/* Checks a batch of its pending entries, and keeps those that seem stale as suspects. */
bool family_check(struct family *family, const struct examiner *examiner, GError **error);
/* Keeps only the suspects whose entry and rows are still as they were. */
bool family_recheck(struct family *family, const struct examiner *examiner, GError **error);
