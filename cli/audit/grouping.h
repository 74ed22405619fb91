/* Finds the shapes of keys that no template describes, by what varies among them. No I/O. */
#pragma once

#include "cli/audit/entry.h"
#include "cli/audit/key_shape.h"

/* Calls `found` for each shape, which it hands over, with the struct entry that have it. */
void keys_group(const GPtrArray *entries, void (*found)(void *data, struct key_shape *shape, const GPtrArray *entries),
                void *data);
