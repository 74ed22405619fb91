/* A pass that takes its keys from the key index, and so needs no SCAN. */
#pragma once

#include "invalidator/target/redis/router.h"

struct scan *lookup_start(struct redis_target *target, const struct scan_options *options);
