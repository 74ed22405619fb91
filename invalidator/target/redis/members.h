/* The ops that go through the members of one key, a page at a time: OP_TAGGED and OP_HDEL_MATCHING. */
#pragma once

#include "invalidator/target/redis/commands.h"

/* It holds `parent` until it is done, and notes a failure there. */
void members_start(struct commands *parent, struct op op, atomic_uint_fast64_t *hits);
