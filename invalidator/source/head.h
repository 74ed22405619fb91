/* Asks the source once where its log ends, on a thread. */
#pragma once

#include "invalidator/source/source.h"

struct event_base;

struct activity *head_query_start(struct event_base *loop, const struct ruleset *rules, const struct catalog *catalog,
                                  const struct position *read, int64_t since_ms, head_handler *handler, void *data);
