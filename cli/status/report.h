#pragma once

/* The state of a process as JSON, from which `status`, the metrics and the page all come. It has no keys or values. */

#include "invalidator/sidecar/sidecar.h"
#include "retry/worker.h"

/* `producer` may be NULL. */
json_t *sidecar_report(const struct sidecar *sidecar, const struct producer *producer);
json_t *worker_report(const struct worker *worker);
