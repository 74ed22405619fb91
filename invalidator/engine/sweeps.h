#pragma once

/* One target's sweeps that are due: merged into few scans, paced by sweep_interval, and tried until they are done. */

#include "invalidator/engine/ledger.h"
#include "invalidator/redis/scan.h"

struct sweep_request {
    struct op sweep;
    const struct hold *hold;
    uint64_t servers; /* each has its own interval, so that a replica that is behind gets a pass of its own */
    int64_t due_ms;   /* a pass that began at this time or later will do */
    bool urgent;      /* it does not wait for the interval */
};

struct sweep_counts {
    struct scan_counts keys;
    uint64_t passes;
    unsigned pending;
    bool failing;
    double progress; /* of the oldest pass under way */
};

struct sweeps;

struct sweeps *sweeps_new(struct target *target);
void sweeps_free(struct sweeps *sweeps);
/* False if there is no room for it. */
bool sweeps_add(struct sweeps *sweeps, const struct sweep_request *request);
/* Adds this target's to the counts. */
void sweeps_count(const struct sweeps *sweeps, struct sweep_counts *counts);
