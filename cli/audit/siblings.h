/* Joins families that differ in one word, which is then a value after all, as in section:sport:page:2. No I/O. */
#pragma once

#include "cli/audit/family.h"

/* Appends a new family for each such group whose keys have not been found to name single rows, with copies of their
 * keys. */
void siblings_join(GPtrArray *families);
/* Once those have been learnt: each replaces its group if that word names rows, and otherwise loses its keys. */
void siblings_decide(GPtrArray *families);
