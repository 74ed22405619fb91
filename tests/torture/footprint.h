/* The sidecar's memory and descriptors over a soak. */
#pragma once

#include "tests/rig/process.h"

struct footprint {
    long resident_kb;
    long descriptors;
};

struct footprint footprint_take(const struct process *process);
/* `samples` holds three or more struct footprint. Prints each third, and fails the case if the last has outgrown the
 * middle one. */
void footprints_expect_flat(const GArray *samples);
