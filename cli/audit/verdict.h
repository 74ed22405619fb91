/* Holds what a family's entries are made of against what the rules say. No I/O. */
#pragma once

#include "cli/audit/family.h"

/* Sets its `guess`, its verdict short of staleness, and the notes that explain them. Its tables must have the rows of
 * these entries in hand. */
void family_judge(struct family *family, const struct joins *joins, const GPtrArray *entries);
/* Whether the key is that of its row but for letter case. The first table must have the row in hand. */
bool entry_is_miscased(const struct family *family, const struct entry *entry, guint number);
