#include "base/clock.h"

#include <event2/event.h>

struct alarm {
    struct event *event;
    void (*fire)(void *argument);
    void *argument;
};

static int64_t now_us(void *loop G_GNUC_UNUSED)
{
    return g_get_monotonic_time();
}

static int64_t wall_us(void *loop G_GNUC_UNUSED)
{
    return g_get_real_time();
}

static void on_timeout(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *pointer)
{
    struct alarm *alarm = pointer;
    alarm->fire(alarm->argument);
}

static void *alarm_new(void *loop, void (*fire)(void *argument), void *argument)
{
    struct alarm *alarm = g_new(struct alarm, 1);
    *alarm = (struct alarm){evtimer_new(loop, on_timeout, alarm), fire, argument};
    return alarm;
}

static void alarm_set(void *pointer, int64_t ms)
{
    struct alarm *alarm = pointer;
    struct timeval interval = clock_interval(ms);
    if (!alarm->event || (ms < 0 ? evtimer_del(alarm->event) : evtimer_add(alarm->event, &interval)) != 0)
        g_error("cannot set a timer");
}

static void alarm_free(void *alarm)
{
    event_free(((struct alarm *)alarm)->event);
    g_free(alarm);
}

struct clock loop_clock(struct event_base *loop)
{
    static const struct clock_calls calls = {now_us, wall_us, alarm_new, alarm_set, alarm_free};
    return (struct clock){&calls, loop};
}
