/* Looks up a host name on a thread, since the system's resolver blocks. It has timeouts of its own. */
#pragma once

#include "base/task.h"

#include <netdb.h>

/* `found` is NULL if the name does not resolve, and lasts for the call. The handler must stop the task. */
struct task *resolver_start(struct event_base *loop, const char *host, int port,
                            void (*done)(void *data, const struct addrinfo *found), void *data);
