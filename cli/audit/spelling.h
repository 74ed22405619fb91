#pragma once

#include "cli/audit/family.h"

/* Learns how a proven family's keys spell their rows: its `filters`, `twins` and extra columns. Its first table must
 * have the rows of these entries in hand. No I/O. */
void family_learn_spelling(struct family *family, const GPtrArray *entries);
