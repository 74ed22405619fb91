#pragma once

#include <glib.h>
#include <stdint.h>

/* The wait before the next try: it doubles with each failure up to max_ms, with jitter so that peers spread out. */
static inline int64_t backoff_ms(unsigned failures, int first_ms, int max_ms)
{
    int ceiling = (int)MIN((int64_t)first_ms << MIN(failures, 20U), max_ms);
    return g_random_int_range(ceiling / 2, ceiling + 1);
}
