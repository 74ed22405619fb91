#pragma once

/* The whole of `unstale retry`, and of `replay --dead-letters`, but their processes. It needs only Kafka and Redis. */

#include "retry/consumer.h"

struct worker {
    struct worker_context context;
    GPtrArray *consumers;
    struct timer *timer;
    bool ready;
};

/* It drains the retry topic for ever, or the dead letters once. */
struct worker *worker_new(struct event_base *loop, const struct ruleset *rules, bool dead_letters, GError **error);
void worker_free(struct worker *worker);
