#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/time.h>

/* Monotonic, so that a step of the wall clock moves no deadline. */
static inline int64_t clock_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static inline struct timeval clock_interval(int64_t ms)
{
    ms = MAX(ms, 0);
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
}
