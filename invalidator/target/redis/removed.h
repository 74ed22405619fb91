/*
 * The second delete for the members of a tag. An application may add a member to the set before it writes the
 * member's key. If the member is taken out between the two, no later walk would find that key. So the keys of removed
 * members are deleted again after second_delete. Until then they are listed in a hash beside the set, from which the
 * next walk takes them if this process dies.
 */
#pragma once

#include "invalidator/target/redis/commands.h"

struct removed_options {
    struct redis_target *target;
    struct bytes tag; /* copied */
    int64_t delay_ms;
    atomic_uint_fast64_t *hits;
    void (*done)(void *data, enum outcome outcome, const char *reason);
    void *data;
};

/* The removed members of one walk. It frees itself after `done`, which follows removed_finish. */
struct removed *removed_new(const struct removed_options *options);
/* Takes on what another process has left listed. */
void removed_recover(struct removed *removed);
/* Lists the keys of these delete ops, and holds `listing` until Redis has answered. Their members may then go. */
void removed_list(struct removed *removed, struct bytes deletes, struct commands *listing);
/* Starts the delay for the keys that were listed last. */
void removed_start_delay(struct removed *removed);
/* No more are added. `done` may be called at once. */
void removed_finish(struct removed *removed);
/* After router_close: ends those that wait for their delay. */
void removed_close_all(struct redis_target *target);
