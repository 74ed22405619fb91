/* What must hold in any schedule. Each calls world_fail if it does not. */
#pragma once

#include "tests/simulation/world.h"

/* Each change before the checkpoint's position has been dealt with, or lies in a range that it lists as owed. */
void checkpoint_check(struct world *world, const struct checkpoint *checkpoint);
/* The node holds no key that is stale by a change before its mark. */
void mark_check(struct world *world, unsigned target, unsigned node);
/* No key is stale by a change before this place, and each subscriber was told after its key was fresh. */
void freshness_check(struct world *world, unsigned place, const char *occasion);
/* No key has waited for its first removal for much longer than the lag that this instance reports for its rule. */
void lag_check(struct instance *instance);
