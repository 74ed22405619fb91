#pragma once

/* Writes to the retry and dead-letter topics. Use it on the loop only. */

#include "invalidator/engine/engine.h"
#include "retry/client.h"

struct producer_counts {
    uint64_t delivered, dead_letters, lost; /* messages */
    size_t waiting_bytes;
};

struct producer;

/* The settings must outlast it. */
struct producer *producer_new(struct event_base *loop, const struct kafka_settings *settings, GError **error);
/* Waits a moment for what is still queued. Each `done` has been called by the time it returns. */
void producer_free(struct producer *producer);
/* Sends to the dead-letter topic if there is a `reason`, else to the retry topic. `done` may be NULL. It is called with
 * the delivery report, or before this returns if librdkafka refuses the message. */
void producer_send(struct producer *producer, const char *key, struct bytes text, const char *reason,
                   void (*done)(void *data, bool delivered), void *data);
struct retry_sink producer_sink(struct producer *producer);
struct producer_counts producer_counts(const struct producer *producer);
/* The retry topic has been seen to exist. */
bool producer_has_topic(const struct producer *producer);
/* Why it cannot deliver now, or NULL. The caller frees it. */
char *producer_problem(const struct producer *producer);
