#pragma once

/* Finds and creates topics. Every call blocks, for a few seconds at most. */

#include "retry/client.h"

enum { RETRY_TOPIC_PARTITIONS = 6, DEAD_LETTER_PARTITIONS = 1 };

/* The number of partitions, 0 if there is no such topic, or -1. Fails too if a partition has no leader. */
int topic_find(struct kafka_client *client, const char *topic, GError **error);
/* With the brokers' default number of replicas. `dry_run` only asks whether they would create it. */
bool topic_create(struct kafka_client *client, const char *topic, int partitions, bool dry_run, GError **error);
