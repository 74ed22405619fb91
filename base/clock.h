/* Time and timers. Code that takes a struct clock runs the same on the event loop and in a simulation. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/time.h>

struct event_base;

struct clock_calls {
    int64_t (*now_us)(void *data);  /* monotonic, so that a step of the wall clock moves no deadline */
    int64_t (*wall_us)(void *data); /* since 1970, as commit times are */
    /* For timer.c. */
    void *(*alarm_new)(void *data, void (*fire)(void *argument), void *argument);
    void (*alarm_set)(void *alarm, int64_t ms); /* negative: never */
    void (*alarm_free)(void *alarm);
};

struct clock {
    const struct clock_calls *calls;
    void *data;
};

/* The real clock, whose timers fire on this loop. */
struct clock loop_clock(struct event_base *loop);

static inline int64_t clock_now_us(struct clock clock)
{
    return clock.calls->now_us(clock.data);
}

static inline int64_t clock_now_ms(struct clock clock)
{
    return clock_now_us(clock) / 1000;
}

static inline int64_t clock_wall_us(struct clock clock)
{
    return clock.calls->wall_us(clock.data);
}

/* When it was that time of day, as clock_now_ms counts: now at the latest, and never 0. */
static inline int64_t clock_ms_of_wall(struct clock clock, int64_t wall_us)
{
    int64_t age_ms = (clock_wall_us(clock) - wall_us) / 1000;
    int64_t ms = clock_now_ms(clock) - MAX(age_ms, 0);
    return ms ? ms : -1;
}

/* The real monotonic time, for code that talks to real servers. */
static inline int64_t clock_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static inline struct timeval clock_interval(int64_t ms)
{
    ms = MAX(ms, 0);
    return (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
}
