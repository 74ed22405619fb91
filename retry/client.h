#pragma once

/* librdkafka, set up so that it loses nothing, and woken through the loop. */

#include "config/settings.h"

#include <event2/event.h>
#include <librdkafka/rdkafka.h>

/* Refuses the properties that librdkafka does not know, and those that could lose messages. */
bool kafka_check(const struct kafka_settings *settings, GError **error);
/* A producer's without `group`. The settings must have passed kafka_check. */
rd_kafka_conf_t *kafka_conf_new(const struct kafka_settings *settings, const char *group);
/* Takes the conf. */
rd_kafka_t *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);
/* Each target's messages are consumed by a group of their own, so that a dead one blocks no other. */
char *kafka_group(const struct kafka_settings *settings, const char *target);

/* Calls `ready` on the loop whenever the queue, which it takes, ceases to be empty. */
struct kafka_alarm *kafka_alarm_new(struct event_base *loop, rd_kafka_queue_t *queue, void (*ready)(void *data),
                                    void *data);
void kafka_alarm_free(struct kafka_alarm *alarm);

/* Blocking. With their oldest offsets in `offset` and their ends in `ends`, which the caller frees. */
rd_kafka_topic_partition_list_t *kafka_partitions(rd_kafka_t *client, const char *topic, int64_t **ends,
                                                  GError **error);
/* Blocking: the messages that the slowest target's workers have not finished, or -1. */
int64_t kafka_backlog(const struct settings *settings, GError **error);
