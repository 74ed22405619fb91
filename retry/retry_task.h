#pragma once

/* One consumed message, tried until each of its ops is either done in Redis or stored as a dead letter. */

#include "retry/message.h"
#include "retry/producer.h"

/* What all tasks share. It must outlast them. */
struct worker_context {
    struct event_base *loop;
    struct ruleset *rules;
    GPtrArray *targets;
    struct producer *producer;
    void (*list)(void *data, struct bytes ops); /* for a dry run: gets the ops in place of Redis; else NULL */
    void *list_data;
    int64_t patience_ms; /* how long an op that a Redis ACL denies is retried before it becomes a dead letter */

    struct engine *engine; /* for its sweeps */
    uint64_t done, dead, retries, keys;
};

struct retry_task;

/* `finished` is called once, never before this returns. */
struct retry_task *retry_task_open(struct worker_context *context, struct bytes key, struct bytes text,
                                   void (*finished)(void *data), void *data);
/* At any time; `finished` is not called afterwards. */
void retry_task_close(struct retry_task *task);
