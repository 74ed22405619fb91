/* Holds work to so many units a second. Start it zeroed. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct rate_limit {
    int64_t next_us; /* when more may be done */
};

/* Notes work that has just been done. A rate that is not positive is no limit. */
static inline void rate_limit_spend(struct rate_limit *limit, int64_t now_us, uint64_t units, int64_t rate)
{
    enum { TIMER_SLACK_US = 5000 }; /* a timer that fired this late does not lower the rate */
    if (rate > 0)
        limit->next_us = MAX(limit->next_us, now_us - TIMER_SLACK_US) + (int64_t)units * G_USEC_PER_SEC / rate;
}

static inline int64_t rate_limit_wait_us(const struct rate_limit *limit, int64_t now_us)
{
    return MAX(limit->next_us - now_us, 0);
}
