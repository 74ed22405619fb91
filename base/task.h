#pragma once

/*
 * A thread that does blocking work for the event loop. Stopping it never waits, because a connect cannot be
 * interrupted: the thread and the loop share `data`, and whichever lets go last frees it.
 */

#include "base/cancel.h"

#include <event2/event.h>

struct task;

struct task_calls {
    const char *name;
    void (*run)(struct task *task, void *data); /* on the new thread */
    void (*woken)(void *data);                  /* on the loop, after task_wake; never after task_stop */
    void (*free)(void *data);                   /* on either */
};

struct task *task_start(struct event_base *loop, const struct task_calls *calls, void *data);
/* On the loop. Cancels the task and lets go of it. */
void task_stop(struct task *task);
/* From either side. */
void task_wake(struct task *task);
struct cancel *task_cancel(struct task *task);
/* Before exit: waits a little for stopped threads, and returns whether all of them ended. */
bool tasks_drain(int64_t timeout_ms);
