#include "base/timer.h"

struct timer {
    struct clock clock;
    void *alarm;
    void (*fire)(void *data);
    void *data;
    int64_t due_ms; /* INT64_MAX when not set */
};

static void on_alarm(void *pointer)
{
    struct timer *timer = pointer;
    timer->due_ms = INT64_MAX;
    timer->fire(timer->data);
}

struct timer *timer_new(struct clock clock, void (*fire)(void *data), void *data)
{
    struct timer *timer = g_new(struct timer, 1);
    *timer = (struct timer){clock, clock.calls->alarm_new(clock.data, on_alarm, timer), fire, data, INT64_MAX};
    return timer;
}

void timer_free(struct timer *timer)
{
    if (!timer)
        return;
    timer->clock.calls->alarm_free(timer->alarm);
    g_free(timer);
}

void timer_set(struct timer *timer, int64_t ms)
{
    timer->due_ms = clock_now_ms(timer->clock) + ms;
    timer->clock.calls->alarm_set(timer->alarm, MAX(ms, 0));
}

void timer_within(struct timer *timer, int64_t ms)
{
    if (clock_now_ms(timer->clock) + ms < timer->due_ms)
        timer_set(timer, ms);
}

void timer_clear(struct timer *timer)
{
    timer->due_ms = INT64_MAX;
    timer->clock.calls->alarm_set(timer->alarm, -1);
}
