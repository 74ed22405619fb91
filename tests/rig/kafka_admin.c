#include "tests/rig/kafka_admin.h"

enum { TIMEOUT_MS = DEADLINE_SECONDS * 1000 };

/* One request, on a connection of its own. */
struct request {
    rd_kafka_t *client;
    rd_kafka_queue_t *answers;
    rd_kafka_event_t *answer;
};

static struct request request_open(const struct server *broker)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", broker->address, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    assert_non_null(client);
    return (struct request){client, rd_kafka_queue_new(client), NULL};
}

static rd_kafka_event_t *request_await(struct request *request)
{
    request->answer = rd_kafka_queue_poll(request->answers, TIMEOUT_MS);
    if (!request->answer || rd_kafka_event_error(request->answer))
        rig_fail("Kafka: %s", request->answer ? rd_kafka_event_error_string(request->answer) : "no answer");
    return request->answer;
}

static void request_close(struct request *request)
{
    rd_kafka_event_destroy(request->answer);
    rd_kafka_queue_destroy(request->answers);
    rd_kafka_destroy(request->client);
}

void kafka_create_topic(const struct server *broker, const char *topic)
{
    struct request request = request_open(broker);
    rd_kafka_NewTopic_t *wanted = rd_kafka_NewTopic_new(topic, 1, -1, NULL, 0);
    rd_kafka_CreateTopics(request.client, &wanted, 1, NULL, request.answers);
    size_t count = 0;
    assert_int_equal(rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(request_await(&request), &count)),
                     0);
    rd_kafka_NewTopic_destroy(wanted);
    request_close(&request);
    eventually(kafka_leader(broker, topic, 0) >= 0, "the topic %s gets no leader", topic);
}

void kafka_set_topic_config(const struct server *broker, const char *topic, const char *name, const char *value)
{
    struct request request = request_open(broker);
    rd_kafka_ConfigResource_t *resource = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_ConfigResource_set_config(resource, name, value);
    rd_kafka_AlterConfigs(request.client, &resource, 1, NULL, request.answers);
    size_t count = 0;
    assert_int_equal(
        rd_kafka_ConfigResource_error(*rd_kafka_AlterConfigs_result_resources(request_await(&request), &count)), 0);
    rd_kafka_ConfigResource_destroy(resource);
    request_close(&request);
}

void kafka_allow(const struct server *broker, rd_kafka_AclOperation_t right, rd_kafka_ResourceType_t type,
                 const char *prefix)
{
    struct request request = request_open(broker);
    rd_kafka_AclBinding_t *acl = rd_kafka_AclBinding_new(type, prefix, RD_KAFKA_RESOURCE_PATTERN_PREFIXED, "User:ada",
                                                         "*", right, RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW, NULL, 0);
    rd_kafka_CreateAcls(request.client, &acl, 1, NULL, request.answers);
    size_t count = 0;
    assert_null(rd_kafka_acl_result_error(*rd_kafka_CreateAcls_result_acls(request_await(&request), &count)));
    rd_kafka_AclBinding_destroy(acl);
    request_close(&request);
}

int kafka_leader(const struct server *broker, const char *topic, int partition)
{
    struct request request = request_open(broker);
    const struct rd_kafka_metadata *all = NULL;
    assert_int_equal(rd_kafka_metadata(request.client, true, NULL, &all, TIMEOUT_MS), 0);
    int leader = -1;
    for (const struct rd_kafka_metadata_topic *t = all->topics; t < all->topics + all->topic_cnt; t++)
        for (int i = 0; g_str_equal(t->topic, topic) && i < t->partition_cnt; i++)
            if (t->partitions[i].id == partition)
                leader = t->partitions[i].leader;
    rd_kafka_metadata_destroy(all);
    request_close(&request);
    return leader;
}
