#pragma once

/* Looks at the source every few seconds for what a stream cannot see: how far behind it is, and that it is astray. */

#include "invalidator/rules/ruleset.h"

#include <event2/event.h>

struct log_report {
    bool known;
    struct position *head;
    uint64_t bytes_behind;
    char *oldest_file;
    unsigned older_files;      /* that will be purged before the one with the oldest unsettled change */
    int64_t retention_s;       /* 0: for ever; -1: not known */
    int64_t replication_lag_s; /* of the server behind its own source */
    char *problem;             /* why the server cannot serve, or its log may not be current; or NULL */
    bool skips;                /* it keeps some changes out of its binlog */
};

struct monitor;

/* Called after each look. `reconnect` says why the stream should connect again, or is NULL. */
typedef void monitor_handler(void *data, const char *reconnect);
struct monitor *monitor_start(struct event_base *loop, const struct ruleset *rules, monitor_handler *handler,
                              void *data);
void monitor_stop(struct monitor *monitor);
/* `read` is NULL while the stream is not connected; `floor` may be NULL. */
void monitor_tell(struct monitor *monitor, const struct position *read, const struct position *floor,
                  const struct catalog *catalog);
const struct log_report *monitor_report(const struct monitor *monitor);
