#pragma once

#include <event2/event.h>
#include <stdint.h>

/* A one-shot timer on the loop. */
struct timer;

struct timer *timer_new(struct event_base *loop, void (*fire)(void *data), void *data);
void timer_free(struct timer *timer);
/* Fires after ms, whatever was set before. */
void timer_set(struct timer *timer, int64_t ms);
/* Fires within ms: sooner, if it is set to. */
void timer_within(struct timer *timer, int64_t ms);
void timer_clear(struct timer *timer);
