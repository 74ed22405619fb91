#pragma once

/* librdkafka, configured so that it loses no message and reports every error. */

#include "config/settings.h"

#include <event2/event.h>
#include <librdkafka/rdkafka.h>

/* librdkafka passes this to every callback as the opaque pointer, so it must not move while it is open. */
struct kafka_client {
    rd_kafka_t *handle;
    void *owner;          /* for the owner's callbacks */
    bool quiet;           /* its errors are not logged, because the owner returns them through kafka_fail */
    bool fatal;           /* librdkafka has given up on this client; last_error says why */
    char last_error[512]; /* of a connection or a login; "" if there was none */
};

/* Refuses properties that librdkafka does not know, that could lose messages, or with which it could never log in. */
bool kafka_check(const struct kafka_settings *settings, GError **error);
/* For a consumer in `group`, or for a producer if that is NULL. The settings must have passed kafka_check. */
rd_kafka_conf_t *kafka_conf_new(const struct kafka_settings *settings, const char *group);
/* Sets client->handle. Takes over `conf`, even if it fails. */
bool kafka_open(struct kafka_client *client, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error);
/*
 * Sets *error for a blocking request that ended with `code`, and returns false. A request that reached no broker only
 * times out, so the text then gives the client's last error. ERROR_DOWN if there was no answer, else ERROR_REFUSED.
 */
bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, GError **error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* The right that is missing, as text to append to a message; "" if `code` is not about rights. */
const char *kafka_rights_advice(rd_kafka_resp_err_t code);
/* Each target's messages are consumed by a group of their own, so that a target that is down blocks no other. */
char *kafka_group(const struct kafka_settings *settings, const char *target);

/* Calls `ready` on the loop whenever the queue ceases to be empty. Takes over the reference to the queue. */
struct kafka_alarm *kafka_alarm_new(struct event_base *loop, rd_kafka_queue_t *queue, void (*ready)(void *data),
                                    void *data);
void kafka_alarm_free(struct kafka_alarm *alarm);
