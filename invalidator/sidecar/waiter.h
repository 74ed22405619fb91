#pragma once

/* Waits until all that was committed before it was made is settled. */

#include "invalidator/sidecar/sidecar.h"

/* `done` is called once, never before this returns, with NULL or with why this instance cannot tell. */
struct waiter *waiter_new(struct sidecar *sidecar, void (*done)(void *data, const char *refusal), void *data);
void waiter_free(struct waiter *waiter);
