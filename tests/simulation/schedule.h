/* A random schedule of commits and faults. The seed decides all of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns the invariant that it broke, for g_free, or NULL. With `trace`, it prints each step and the sidecar's log. */
char *schedule_run(uint32_t seed, bool trace);
