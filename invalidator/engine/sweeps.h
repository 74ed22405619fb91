/* One target's sweeps that are due: merged into few scans, paced by sweep_interval, and tried until they are done. */
#pragma once

#include "base/clock.h"
#include "invalidator/engine/ledger.h"
#include "invalidator/target/target.h"

struct sweep_request {
    /* Sweep ops. The follow-ups among them, such as a publish, are sent once the others are done. */
    struct bytes ops;
    unsigned kinds;          /* a bit for each of OP_SWEEP and OP_MATCHING that is due */
    uint64_t servers;        /* each has its own interval, so that a replica that is behind gets a pass of its own */
    int64_t due_ms;          /* a pass that began after this time will do */
    bool urgent;             /* it does not wait for the interval; OP_MATCHING never does */
    const struct rule *rule; /* or NULL */
    int64_t since_ms;        /* as in struct unfinished */
    bool live;               /* it comes from the live stream, which must not wait for room */
    /* Either a range, which stays pending until the sweeps succeed, or a handler that hears of their first try. */
    const struct pending_range *range;
    void (*done)(void *data, enum outcome outcome, const char *problem);
    void *data;
};

struct sweep_counts {
    struct scan_counts keys;
    uint64_t passes;
    unsigned pending;
    const char *problem; /* if they keep failing */
    double progress;     /* of the oldest pass under way */
};

struct sweeps *sweeps_new(struct clock clock, struct target *target, size_t max_bytes, struct latencies *latencies);
/* Each handler has been called by the time that it returns. */
void sweeps_close(struct sweeps *sweeps);
/* A re-read pauses until this is true. To refuse its sweeps instead would have it read the same range for ever. While
 * scans fail it must not pause, since its plain deletes may work. */
bool sweeps_have_room(const struct sweeps *sweeps);
/* False if there is no room for it, and it is live or scans fail. */
bool sweeps_add(struct sweeps *sweeps, const struct sweep_request *request);
void sweeps_visit(const struct sweeps *sweeps, unfinished_visitor *visit, void *data);
/* Adds this target's to the counts. */
void sweeps_count(const struct sweeps *sweeps, struct sweep_counts *counts);
