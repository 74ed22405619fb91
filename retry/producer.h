#pragma once

/* Writes to the retry and dead-letter topics, and creates them. On the loop. */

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
/* To the dead-letter topic if there is a reason. `done`, which may be NULL, hears the delivery report, or at once of a
 * full queue. */
void producer_send(struct producer *producer, const char *key, struct bytes text, const char *reason,
                   void (*done)(void *data, bool delivered), void *data);
struct retry_sink producer_sink(struct producer *producer);
struct producer_counts producer_counts(const struct producer *producer);
/* Both topics have been made or found, or the broker has refused to say. */
bool producer_has_topics(const struct producer *producer);
