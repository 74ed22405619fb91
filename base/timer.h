/* A one-shot timer. */
#pragma once

#include "base/clock.h"

struct timer;

struct timer *timer_new(struct clock clock, void (*fire)(void *data), void *data);
void timer_free(struct timer *timer);
/* Fires after ms, whatever was set before. */
void timer_set(struct timer *timer, int64_t ms);
/* Fires after ms, unless it is already set to fire sooner. */
void timer_within(struct timer *timer, int64_t ms);
void timer_clear(struct timer *timer);
