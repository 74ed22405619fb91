#include "tests/simulation/scheduler.h"

#include <stdbool.h>

struct alarm {
    struct scheduler *scheduler;
    void (*fire)(void *argument);
    void *argument;
    int64_t due_ms;
    bool armed;
};

static int64_t now_us(void *scheduler)
{
    return ((struct scheduler *)scheduler)->now_ms * 1000;
}

static void *alarm_new(void *scheduler, void (*fire)(void *argument), void *argument)
{
    return g_memdup2(&(struct alarm){scheduler, fire, .argument = argument}, sizeof(struct alarm));
}

static void alarm_set(void *pointer, int64_t ms)
{
    struct alarm *alarm = pointer;
    GPtrArray *armed = alarm->scheduler->armed;
    if (alarm->armed)
        g_ptr_array_remove(armed, alarm);
    if (!(alarm->armed = ms >= 0))
        return;
    alarm->due_ms = alarm->scheduler->now_ms + ms;
    guint at = armed->len;
    while (at && ((struct alarm *)armed->pdata[at - 1])->due_ms <= alarm->due_ms)
        at--;
    g_ptr_array_insert(armed, (gint)at, alarm);
}

static void alarm_free(void *alarm)
{
    alarm_set(alarm, -1);
    g_free(alarm);
}

void scheduler_init(struct scheduler *scheduler)
{
    /* Not from 0, which often stands for "never". */
    *scheduler = (struct scheduler){1000000, g_ptr_array_new()};
}

void scheduler_clear(struct scheduler *scheduler)
{
    g_assert(scheduler->armed->len == 0);
    g_ptr_array_unref(scheduler->armed);
}

struct clock scheduler_clock(struct scheduler *scheduler)
{
    static const struct clock_calls calls = {now_us, now_us, alarm_new, alarm_set, alarm_free};
    return (struct clock){&calls, scheduler};
}

void scheduler_run(struct scheduler *scheduler, int64_t ms)
{
    int64_t end_ms = scheduler->now_ms + ms;
    for (GPtrArray *armed = scheduler->armed; armed->len;) {
        struct alarm *alarm = armed->pdata[armed->len - 1];
        if (alarm->due_ms > end_ms)
            break;
        g_ptr_array_steal_index_fast(armed, armed->len - 1);
        alarm->armed = false;
        scheduler->now_ms = alarm->due_ms;
        alarm->fire(alarm->argument);
    }
    scheduler->now_ms = end_ms;
}
