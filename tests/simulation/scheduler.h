/* A clock that jumps from one timer to the next. */
#pragma once

#include "base/timer.h"

struct scheduler {
    int64_t now_ms;
    GPtrArray *armed; /* the alarms that are set, the next to fire last */
};

void scheduler_init(struct scheduler *scheduler);
void scheduler_clear(struct scheduler *scheduler);
struct clock scheduler_clock(struct scheduler *scheduler);
/* Fires every timer that falls due in so long. Those of one millisecond fire in the order in which they were set. */
void scheduler_run(struct scheduler *scheduler, int64_t ms);
