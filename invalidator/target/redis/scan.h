/* One pass of some sweeps over every primary of a target: SCAN, match, act, at the pace of sweep_rate. */
#pragma once

#include "invalidator/target/redis/router.h"

struct scan *scan_start(struct redis_target *target, const struct scan_options *options);
