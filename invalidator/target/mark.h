/* The stored form of a mark: the position before which all of a target's work is settled. No I/O. */
#pragma once

#include "cdc/position.h"

/* With no position, the mark says that a sweep of every rule is owed. */
char *mark_format(const struct position *position);
/* NULL for such a mark, and for text that is no mark. */
struct position *mark_parse(struct bytes text);
