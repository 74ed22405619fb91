/* With audit_interval, audits a sample now and then while `run` is active: on a thread, with connections of its own. */
#pragma once

#include "invalidator/sidecar/sidecar.h"

#include <event2/event.h>

struct background_audit *background_audit_start(struct event_base *loop, const struct sidecar *sidecar);
void background_audit_stop(struct background_audit *audit);
