#pragma once

/* Carries out Kafka messages on Redis, for `unstale retry` and `replay --dead-letters`. It needs no MySQL. */

#include "retry/consumer.h"

struct worker {
    struct worker_context context;
    GPtrArray *consumers;
    struct timer *timer;
    char *subscribe_problem; /* why a consumer could not be made, or NULL */
    bool ready;              /* every consumer has joined its group */
};

/* It drains the retry topic for ever, or the dead letters once. */
struct worker *worker_new(struct event_base *loop, const struct ruleset *rules, bool dead_letters, GError **error);
/* What keeps it from reading or writing Kafka now, as strings. The caller frees the array. */
GPtrArray *worker_problems(const struct worker *worker);
void worker_free(struct worker *worker);
