/*
 * An ha_group's lock: a key with a lease, whose value is its holder's token. A Redis that is short of memory evicts
 * keys with short leases first. So the holder also keeps changing a heartbeat key that has none, and no one else tries
 * for the lock until that has stood still for as long as a lease.
 */
#pragma once

#include "invalidator/target/redis/router.h"

void redis_lock(struct target *target, enum lock_request request, const char *name, const char *token,
                lock_handler *done, void *data);
