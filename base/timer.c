#include "base/timer.h"

#include "base/clock.h"

struct timer {
    struct event *event;
    void (*fire)(void *data);
    void *data;
    int64_t due_ms; /* INT64_MAX when not set */
};

static void on_timeout(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *pointer)
{
    struct timer *timer = pointer;
    timer->due_ms = INT64_MAX;
    timer->fire(timer->data);
}

struct timer *timer_new(struct event_base *loop, void (*fire)(void *data), void *data)
{
    struct timer *timer = g_new(struct timer, 1);
    *timer = (struct timer){evtimer_new(loop, on_timeout, timer), fire, data, INT64_MAX};
    return timer;
}

void timer_free(struct timer *timer)
{
    if (!timer)
        return;
    event_free(timer->event);
    g_free(timer);
}

void timer_set(struct timer *timer, int64_t ms)
{
    struct timeval interval = clock_interval(ms);
    timer->due_ms = clock_ms() + ms;
    evtimer_add(timer->event, &interval);
}

void timer_within(struct timer *timer, int64_t ms)
{
    if (clock_ms() + ms < timer->due_ms)
        timer_set(timer, ms);
}

void timer_clear(struct timer *timer)
{
    timer->due_ms = INT64_MAX;
    evtimer_del(timer->event);
}
