#pragma once

/* Looks at the source every few seconds for what a stream cannot see: how far behind it is, and that it is astray. */

#include "invalidator/rules/ruleset.h"

#include <event2/event.h>

struct log_report {
    bool known;
    struct position *head;
    uint64_t bytes_behind;
    char *oldest_file;
    unsigned older_files; /* that will be purged before the one with the oldest unsettled change */
    int64_t retention_s;
    char *problem; /* why the server cannot serve, or NULL */
};

struct monitor;

/* `astray` is called when the stream should connect again: its log was reset, or another server has taken over. */
struct monitor *monitor_start(struct event_base *loop, const struct ruleset *rules,
                              void (*astray)(void *data, const char *reason), void *data);
void monitor_stop(struct monitor *monitor);
/* `read` is NULL while the stream is not connected; `floor` may be NULL. */
void monitor_tell(struct monitor *monitor, const struct position *read, const struct position *floor,
                  const struct catalog *catalog);
const struct log_report *monitor_report(const struct monitor *monitor);
