/* Tells a cache from other keys that hold rows too, and whose removal would lose data. No I/O. */
#pragma once

#include "cli/audit/family.h"

/* Why a rule for a proven family would be only a guess, or NULL. Its tables must have the rows of these entries in
 * hand. */
const char *family_guess_find(const struct family *family, const GPtrArray *entries);
/* Whether its name is that of locks, sessions, tokens or the like. */
bool family_looks_like_state(const struct family *family);
