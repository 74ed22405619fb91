#pragma once

/* Parcels that wait to be visible on each server, and then for their delay. What does not fit becomes a debt. */

#include "invalidator/engine/parcel.h"
#include "invalidator/engine/watch.h"

struct dues;

struct dues_calls {
    bool (*has_room)(void *data);
    /* `servers` has a bit for each that the parcel has fallen due on, and `due_ms` is when the last did. */
    void (*due)(void *data, struct parcel *parcel, uint64_t servers, int64_t due_ms);
};

/* With no watch, everything is due from the start. */
struct dues *dues_new(struct event_base *loop, struct watch *watch, const struct dues_calls *calls, void *data);
void dues_free(struct dues *dues);
/* Returns the servers on which it is due already, with the time; it waits for the others. */
uint64_t dues_add(struct dues *dues, struct parcel *parcel, int64_t *due_ms);
/* No one reads the parcel's piles for now, so it may be packed to make room. */
void dues_rest(struct dues *dues, struct parcel *parcel);
/* A server shows something new. */
void dues_check(struct dues *dues);
void dues_drop_all(struct dues *dues);
/* Keys and other ops that wait. */
size_t dues_count(const struct dues *dues);
