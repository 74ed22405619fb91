#include "retry/offsets.h"

#include "base/clock.h"
#include "retry/topics.h"

enum { ASK_TIMEOUT_MS = 2000, FETCH_TIMEOUT_MS = 5000 };

rd_kafka_topic_partition_list_t *kafka_partitions(struct kafka_client *client, const char *topic, int64_t **ends,
                                                  GError **error)
{
    int count = topic_find(client, topic, error);
    if (count == 0)
        fail(error, ERROR_REFUSED, "the Kafka topic %s does not exist", topic);
    if (count <= 0)
        return NULL;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(count);
    *ends = g_new0(int64_t, count);
    for (int i = 0; i < count; i++) {
        int64_t *oldest = &rd_kafka_topic_partition_list_add(list, topic, i)->offset;
        rd_kafka_resp_err_t code =
            rd_kafka_query_watermark_offsets(client->handle, topic, i, oldest, &(*ends)[i], ASK_TIMEOUT_MS);
        if (code) {
            kafka_fail(client, code, error, "cannot read the offsets of the Kafka topic %s, partition %d", topic, i);
            rd_kafka_topic_partition_list_destroy(list);
            return NULL;
        }
    }
    return list;
}

static bool is_unanswered(rd_kafka_resp_err_t code)
{
    return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__WAIT_COORD;
}

/* If the brokers refuse to name the coordinator, the request only times out. The refusal is in the consumer's queue. */
static rd_kafka_resp_err_t committed_read(struct kafka_client *client, rd_kafka_topic_partition_list_t *list,
                                          int timeout_ms)
{
    int64_t deadline = clock_ms() + timeout_ms;
    rd_kafka_resp_err_t code;
    do {
        code = rd_kafka_committed(client->handle, list, ASK_TIMEOUT_MS);
        rd_kafka_message_t *refusal = is_unanswered(code) ? rd_kafka_consumer_poll(client->handle, 0) : NULL;
        code = refusal ? refusal->err : code;
        g_clear_pointer(&refusal, rd_kafka_message_destroy);
    } while (is_unanswered(code) && clock_ms() + ASK_TIMEOUT_MS / 2 < deadline);
    return code;
}

static int64_t group_backlog(struct kafka_client *client, const char *topic, const char *group, int timeout_ms,
                             GError **error)
{
    g_autofree int64_t *ends = NULL;
    rd_kafka_topic_partition_list_t *oldest = kafka_partitions(client, topic, &ends, error);
    if (!oldest)
        return -1;
    rd_kafka_topic_partition_list_t *committed = rd_kafka_topic_partition_list_copy(oldest);
    rd_kafka_resp_err_t code = committed_read(client, committed, timeout_ms);
    int64_t backlog = 0;
    for (int i = 0; i < oldest->cnt && !code; i++) {
        code = committed->elems[i].err;
        backlog += MAX(ends[i] - MAX(oldest->elems[i].offset, committed->elems[i].offset), 0);
    }
    rd_kafka_topic_partition_list_destroy(committed);
    rd_kafka_topic_partition_list_destroy(oldest);
    if (is_unanswered(code))
        fail(error, ERROR_DOWN, "the coordinator of the Kafka group %s does not answer" COORDINATOR_ADVICE, group);
    else if (code)
        kafka_fail(client, code, error, "cannot read the offsets of the Kafka group %s", group);
    return code ? -1 : backlog;
}

int64_t kafka_backlog(const struct settings *settings, int group_timeout_ms, GError **error)
{
    int64_t most = 0;
    for (size_t i = 0; i < settings->target_count; i++) {
        g_autofree char *group = kafka_group(&settings->kafka, settings->targets[i].name);
        struct kafka_client client = {.quiet = true};
        if (!kafka_open(&client, RD_KAFKA_CONSUMER, kafka_conf_new(&settings->kafka, group), error))
            return -1;
        int64_t backlog = group_backlog(&client, settings->kafka.topic, group, group_timeout_ms, error);
        rd_kafka_destroy_flags(client.handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
        if (backlog < 0)
            return -1;
        most = MAX(most, backlog);
    }
    return most;
}

bool kafka_try_fetch(const struct settings *settings, GError **error)
{
    g_autofree char *group = kafka_group(&settings->kafka, settings->targets[0].name);
    struct kafka_client client = {.quiet = true};
    if (!kafka_open(&client, RD_KAFKA_CONSUMER, kafka_conf_new(&settings->kafka, group), error))
        return false;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, settings->kafka.topic, 0)->offset = RD_KAFKA_OFFSET_END;
    rd_kafka_resp_err_t code = rd_kafka_assign(client.handle, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (!code) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client.handle, FETCH_TIMEOUT_MS);
        code = message ? message->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
        g_clear_pointer(&message, rd_kafka_message_destroy);
    }
    bool fetched = !code || code == RD_KAFKA_RESP_ERR__PARTITION_EOF ||
                   kafka_fail(&client, code, error, "cannot fetch from the Kafka topic %s", settings->kafka.topic);
    rd_kafka_destroy_flags(client.handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    return fetched;
}
