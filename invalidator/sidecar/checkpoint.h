#pragma once

/* The stored forms of a checkpoint and of a mark. No I/O. */

#include "base/error.h"
#include "cdc/position.h"

/* `targets`, which is taken, has an object for each target by name, with `owed` ranges and the `nodes` seen. */
char *checkpoint_format(const struct position *position, json_t *targets);
/* ERROR_DAMAGED, or ERROR_FAILED for one of a later release. */
bool checkpoint_parse(struct bytes text, struct position **position, json_t **targets, GError **error);

/* With no position, it says that a sweep of every rule is owed. */
char *mark_format(const struct position *position);
/* NULL for that, and for what is no mark. */
struct position *mark_parse(struct bytes text);
