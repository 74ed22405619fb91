/* What a Kafka administrator does, through a broker's plaintext port, where every client may do anything. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "tests/rig/server.h"

/* Creates a topic of one partition, and waits until that has a leader. */
void kafka_create_topic(const struct server *broker, const char *topic);
void kafka_set_topic_config(const struct server *broker, const char *topic, const char *name, const char *value);
/* Gives the user of `servers.sh kafka --sasl-tls` a right on the topics or groups whose names start with `prefix`. */
void kafka_allow(const struct server *broker, rd_kafka_AclOperation_t right, rd_kafka_ResourceType_t type,
                 const char *prefix);
/* The id of the broker that leads this partition, or -1. */
int kafka_leader(const struct server *broker, const char *topic, int partition);
