#pragma once

/* One pass of some sweeps over every primary of a target: SCAN, sift, act, at the pace of sweep_rate. */

#include "invalidator/redis/job.h"
#include "invalidator/rules/sieve.h"

struct scan_counts {
    uint64_t scanned, removed, left;
    uint64_t rejected; /* pages with an action that can never succeed */
};

struct scan_order {
    struct target *target;
    struct bytes sweeps;        /* copied */
    const char *node;           /* only this one, or NULL */
    struct scan_counts *counts; /* added to as it goes */
    /* Instead of acting, hand each page's ops to this. */
    void (*list)(void *data, struct bytes ops);
    /* `problem` is NULL if every key that was there all along has been dealt with. The scan is freed afterwards. */
    void (*done)(void *data, const struct sieve *sieve, enum outcome outcome, const char *problem);
    void *data;
    int64_t deadline_us; /* monotonic; 0 for none */
};

struct scan;

/* Never calls `done` before it returns. */
struct scan *scan_start(const struct scan_order *order);
/* Neither callback is called after this. */
void scan_cancel(struct scan *scan);
/* From 0 to 1. */
double scan_progress(const struct scan *scan);
