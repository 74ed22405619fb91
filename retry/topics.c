#include "retry/topics.h"

#include "base/log.h"

enum { FIND_TIMEOUT_MS = 2000, CREATE_TIMEOUT_MS = 5000 };

int topic_find(struct kafka_client *client, const char *topic, GError **error)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->handle, topic, NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t code = handle ? rd_kafka_metadata(client->handle, 0, handle, &metadata, FIND_TIMEOUT_MS)
                                      : RD_KAFKA_RESP_ERR__INVALID_ARG;
    if (!code) {
        /* A broker has answered, so the errors until now explain no later failure. */
        rd_kafka_poll(client->handle, 0);
        client->last_error[0] = '\0';
        code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    }
    int count = code ? 0 : metadata->topics[0].partition_cnt;
    for (int i = 0; i < count; i++)
        if (metadata->topics[0].partitions[i].leader < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    g_clear_pointer(&metadata, rd_kafka_metadata_destroy);
    g_clear_pointer(&handle, rd_kafka_topic_destroy);
    if (!code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return count;
    kafka_fail(client, code, error, "cannot use the Kafka topic %s", topic);
    return -1;
}

/* The request can fail as a whole, or for its one topic. `reason` lives as long as the event. */
static rd_kafka_resp_err_t creation_result(rd_kafka_event_t *event, const char **reason)
{
    *reason = rd_kafka_event_error_string(event);
    if (rd_kafka_event_error(event))
        return rd_kafka_event_error(event);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    *reason = count ? rd_kafka_topic_result_error_string(results[0]) : NULL;
    return count ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
}

bool topic_create(struct kafka_client *client, const char *topic, int partitions, bool dry_run, GError **error)
{
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, partitions, -1, NULL, 0);
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_request_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_AdminOptions_set_operation_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_AdminOptions_set_validate_only(options, dry_run, NULL, 0);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(client->handle);
    rd_kafka_CreateTopics(client->handle, &wanted, 1, options, answers);
    rd_kafka_event_t *event = rd_kafka_queue_poll(answers, 2 * CREATE_TIMEOUT_MS);

    const char *reason = NULL;
    rd_kafka_resp_err_t code = event ? creation_result(event, &reason) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    bool exists = !code || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        reason = "the Kafka user lacks the Create right";
    if (code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) /* librdkafka's own text says "<= 2.4.0" */
        reason = "that needs Kafka 2.4 or later";
    if (!code && !dry_run)
        log_info("created the Kafka topic %s", topic);
    if (!exists)
        fail(error, code == RD_KAFKA_RESP_ERR__TIMED_OUT ? ERROR_DOWN : ERROR_REFUSED,
             "the Kafka topic %s does not exist, and unstale cannot create it (%s); run: kafka-topics.sh "
             "--bootstrap-server BROKER --create --topic %s --partitions %d --replication-factor REPLICAS",
             topic, reason ? reason : rd_kafka_err2str(code), topic, partitions);

    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(answers);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(wanted);
    return exists;
}
