/* What goes into a target's sweeps, and what they report. */
#pragma once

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
    bool repeated;           /* it comes from reading a part of the log again that the live stream has passed */
    /* Either a range, which stays pending until the sweeps succeed, or a handler that hears of their first try. */
    const struct pending_range *range;
    void (*done)(void *data, enum outcome outcome, const char *problem);
    void *data;
};

struct sweep_counts {
    struct scan_counts keys;
    uint64_t passes, lookups;
    unsigned pending;
    const char *problem; /* if they keep failing */
    double progress;     /* of the oldest pass under way */
};
