/* An ha_group's lock: a key with a lease, whose value is its holder's token. */
#pragma once

#include "invalidator/target/redis/router.h"

void redis_lock(struct target *target, enum lock_request request, const char *name, const char *token,
                lock_handler *done, void *data);
