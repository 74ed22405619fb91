/* Decides which faults come when. The seed alone fixes their order and overlap. */
#pragma once

#include "tests/torture/faults.h"

struct nemesis;

/* `only` is a regular expression for the names. Skips the case if no fault is left. */
struct nemesis *nemesis_new(struct world *world, struct load *load, guint32 seed, const char *only, bool spare_sidecar);
/* Begins one more fault, after ending those in its way and perhaps another. */
const struct fault *nemesis_strike(struct nemesis *nemesis);
/* Ends every fault. */
void nemesis_heal(struct nemesis *nemesis);
