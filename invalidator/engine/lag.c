#include "invalidator/engine/lag.h"

const double LATENCY_BOUNDS_S[LATENCY_BUCKETS] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1,
                                                  0.25,   1,     2.5,    10,    60,   600};

void latencies_add(struct latencies *latencies, int64_t us)
{
    double seconds = (double)MAX(us, 0) / G_USEC_PER_SEC;
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && seconds > LATENCY_BOUNDS_S[bucket])
        bucket++;
    latencies->buckets[bucket]++;
    latencies->sum_s += seconds;
}
