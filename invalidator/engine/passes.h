/* Puts the sweeps that are due into passes: lookups in the key index at once, and scans at their pace. */
#pragma once

#include "invalidator/engine/sweep_jobs.h"

struct pass {
    struct sweeps *sweeps;
    struct scan *scan;
    GPtrArray *members; /* struct paced_sweep, in the order of the scan's ops; NULL for one that is done already */
    GArray *numbers;    /* guint: each member's place among the scan's patterns, or G_MAXUINT for a follow-up */
    guint pattern_count;
    int64_t started_ms;
    bool announced;
};

/* Cancels its scan. */
void pass_free(void *pass);
/* Arranges the next pass of a sweep that jobs wait for. */
void pass_request(struct sweeps *s, struct paced_sweep *sweep);
/* Starts a scan for sweeps that are ready, unless the last one began too recently. */
void pass_start_scan(struct sweeps *s, bool may_retry);
/* For the lookup timer. */
void pass_start_lookup(void *sweeps);
