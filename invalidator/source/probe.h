/* Asks one server again and again what is visible there, on a thread. */
#pragma once

#include "invalidator/source/source.h"

struct event_base;

/* `address` is one of those in the settings. */
struct probe *probe_start(struct event_base *loop, const struct settings *settings, const struct address *address,
                          bool replica, observation_handler *handler, void *data);
