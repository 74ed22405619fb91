/* How the engine tells of first removals that are not done, and of how long the others took. */
#pragma once

#include "invalidator/rules/rule.h"

struct unfinished {
    int64_t since_ms;        /* when its oldest change was committed; 0 if it has only second deletes */
    const struct rule *rule; /* NULL if it could be any rule of the target */
    int target;
    const char *reason; /* completes "its keys ..." */
};
typedef void unfinished_visitor(void *data, const struct unfinished *work);

/* Of two such times. */
static inline int64_t since_earliest(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : a_ms + b_ms;
}

enum { LATENCY_BUCKETS = 13 };
extern const double LATENCY_BOUNDS_S[LATENCY_BUCKETS];

struct latencies {
    uint64_t buckets[LATENCY_BUCKETS + 1];
    double sum_s;
};

void latencies_add(struct latencies *latencies, int64_t us);
