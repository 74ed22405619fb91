#pragma once

/*
 * Looks for the retry and dead-letter topics every few seconds, creates one that is missing, and logs why one cannot be
 * used. It has a thread and a client of its own, because librdkafka's request for metadata blocks.
 */

#include "retry/client.h"

struct topic_monitor;

/* `found` is called on the loop, once, when the retry topic is first seen. */
struct topic_monitor *topic_monitor_new(struct event_base *loop, const struct kafka_settings *settings,
                                        void (*found)(void *data), void *data, GError **error);
/* Does not wait for the thread. */
void topic_monitor_free(struct topic_monitor *monitor);
/* Why a topic cannot be used now, or NULL. The caller frees it. */
char *topic_monitor_problem(struct topic_monitor *monitor);
