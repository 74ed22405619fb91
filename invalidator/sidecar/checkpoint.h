#pragma once

/* The stored form of a checkpoint. No I/O. */

#include "base/error.h"
#include "cdc/position.h"

/* `targets`, which is taken, has an object for each target by name, with `owed` ranges, the `nodes` seen, and any
 * `bookmarks` of sweeps. */
char *checkpoint_format(const struct position *position, json_t *targets);
/* ERROR_DAMAGED, or ERROR_FAILED for one of a later release. */
bool checkpoint_parse(struct bytes text, struct position **position, json_t **targets, GError **error);
