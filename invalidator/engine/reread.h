/* Does the ledger's owed work: it reads each range again beside the live stream, or sweeps where that is not possible.
 */
#pragma once

#include "invalidator/engine/ledger.h"
#include "invalidator/engine/origin.h"
#include "invalidator/source/visibility.h"
#include "invalidator/target/target.h"

struct reread_options {
    struct clock clock;
    struct source *source;
    struct visibility *visibility;
    struct ledger *ledger;
    GPtrArray *targets;
    struct selection selection; /* but for its target */
    int64_t rate;               /* keys a second; 0 for that of the settings */
    bool (*has_room)(void *data, int target);
    void (*accept)(void *data, struct batch *batch, enum origin origin, const char *node);
    /* One that holds up to the end of every owed range, or NULL for now. */
    const struct catalog *(*catalog)(void *data);
    void *data;
};

struct rereads *rereads_new(const struct reread_options *options);
void rereads_free(struct rereads *rereads);
/* The ledger owes something new. */
void rereads_wake(struct rereads *rereads);
/* A sweep for a gap that waits for sweep_interval waits no longer. */
void rereads_hurry(struct rereads *rereads);
/* Stops those under way, and owes nothing for them. */
void rereads_cancel(struct rereads *rereads);

/* The struct reread_range that are owed or are being read. The array borrows them until the loop runs. */
GPtrArray *rereads_list(const struct rereads *rereads);
