#pragma once

/* Runs the loop as a daemon: signals, and systemd's readiness, status and watchdog. */

#include <event2/event.h>
#include <jansson.h>

struct service {
    struct event_base *loop;
    void (*reload)(void *data);    /* or NULL */
    json_t *(*report)(void *data); /* with a "state" */
    void *data;
};

/* Returns on SIGTERM or SIGINT, or when the loop is broken. */
void service_run(struct service *service);
