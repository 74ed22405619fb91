/* The last minutes of the figures that the page plots, so that it has them when it opens. */
#pragma once

#include "cli/service.h"

/* Takes a report from the service every second. */
struct history *history_new(struct service *service);
void history_free(struct history *history);
/* {"lag": [...], "rate": [...]}, oldest first. A worker's lag is its backlog. */
const json_t *history_json(const struct history *history);
