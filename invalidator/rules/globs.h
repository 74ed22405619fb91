#pragma once

/* Which templates of a rule each glob of its `sweep` stands in for. The others keep their own shapes. */

#include "invalidator/rules/rule.h"

/* Fills in each action's `globs` and `replaced`. */
void globs_assign(struct rule *rule);
