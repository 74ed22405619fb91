/* One target's sweeps that are due: merged into few scans, paced by sweep_interval, and tried until they are done. */
#pragma once

#include "base/clock.h"
#include "invalidator/engine/sweep_request.h"

struct sweeps *sweeps_new(struct clock clock, struct target *target, size_t max_bytes, struct latencies *latencies);
/* Each handler has been called by the time that it returns. */
void sweeps_close(struct sweeps *sweeps);
/* A re-read pauses until this is true. To refuse its sweeps instead would have it read the same range for ever. While
 * scans fail it must not pause, since its plain deletes may work. */
bool sweeps_have_room(const struct sweeps *sweeps);
/* False if there is no room for it, and it is live or scans fail. */
bool sweeps_add(struct sweeps *sweeps, const struct sweep_request *request);
/* Those that wait for sweep_interval wait no longer. */
void sweeps_hurry(struct sweeps *sweeps);
void sweeps_visit(const struct sweeps *sweeps, unfinished_visitor *visit, void *data);
/* Adds this target's to the counts. */
void sweeps_count(const struct sweeps *sweeps, struct sweep_counts *counts);
