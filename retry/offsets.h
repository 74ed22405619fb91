#pragma once

/* Asks the brokers where a topic starts and ends, and how far the workers have come. Every call blocks. */

#include "retry/client.h"

/* The topic's partitions, each with its oldest offset in `offset` and its end in `ends`, which the caller frees. */
rd_kafka_topic_partition_list_t *kafka_partitions(struct kafka_client *client, const char *topic, int64_t **ends,
                                                  GError **error);
/* The number of messages that the slowest target's workers have not finished, or -1. Waits up to `group_timeout_ms`
 * for each group's offsets. */
int64_t kafka_backlog(const struct settings *settings, int group_timeout_ms, GError **error);
/* Whether the brokers let a worker fetch from the retry topic. It joins no group and commits nothing. */
bool kafka_try_fetch(const struct settings *settings, GError **error);

/* The usual reason why the brokers answer but a group's coordinator does not, as text to append to a message. */
#define COORDINATOR_ADVICE "; check that at least offsets.topic.replication.factor brokers are up"
