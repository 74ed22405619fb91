/* One process of the real sidecar in the simulated world, with its state folder. */
#pragma once

#include "tests/simulation/world.h"

void instance_init(struct instance *instance, struct world *world, const char *id);
void instance_clear(struct instance *instance);

/* These do nothing if it is so already. */
void instance_start(struct instance *instance);
/* kill -9: what has not reached the disk or a cache is lost. */
void instance_crash(struct instance *instance);
void instance_stop(struct instance *instance);

/* NULL unless it is running and active. */
struct pipeline *instance_pipeline(const struct instance *instance);
