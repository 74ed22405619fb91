/* Looks at the source every few seconds, on a thread: where its log ends, and whether it is still the right server to
 * read. */
#pragma once

#include "invalidator/source/source.h"

struct event_base;

struct monitor *monitor_start(struct event_base *loop, const struct ruleset *rules, monitor_handler *handler,
                              void *data);
