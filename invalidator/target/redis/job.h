/* Carries out any ops but sweeps on one target, and tells which of them are not done. */
#pragma once

#include "invalidator/target/redis/router.h"

/* As struct target_calls describes `run`. */
void job_start(struct redis_target *target, const struct run_options *options);
