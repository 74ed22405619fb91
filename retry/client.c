#include "retry/client.h"

#include "base/log.h"

#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

enum { ASK_TIMEOUT_MS = 2000 };

struct property {
    const char *name, *value;
};

/* Ours alone. librdkafka's own values for the first three skip or drop messages that are not yet done. */
static const struct property CONSUMER_FIXED[] = {
    {"auto.offset.reset", "earliest"}, {"enable.auto.offset.store", "false"}, {"enable.auto.commit", "true"}, {0}};
static const struct property PRODUCER_FIXED[] = {{"acks", "all"}, {"delivery.report.only.error", "false"}, {0}};
static const char *const REFUSED[] = {"auto.offset.reset",
                                      "enable.auto.offset.store",
                                      "enable.auto.commit",
                                      "auto.commit.enable",
                                      "acks",
                                      "request.required.acks",
                                      "delivery.report.only.error",
                                      "group.id",
                                      "transactional.id",
                                      "offset.store.method",
                                      "enable.partition.eof",
                                      "partition.assignment.strategy",
                                      "group.protocol",
                                      NULL};

/* The user's properties go over these. */
static const struct property COMMON[] = {{"client.id", "unstale"},
                                         {"allow.auto.create.topics", "false"},
                                         {"reconnect.backoff.max.ms", "1000"},
                                         {"socket.keepalive.enable", "true"},
                                         {"socket.nagle.disable", "true"},
                                         {"ssl.endpoint.identification.algorithm", "https"}, /* off before 2.0 */
                                         {0}};
static const struct property CONSUMER[] = {{"session.timeout.ms", "6000"},
                                           {"heartbeat.interval.ms", "1000"},
                                           {"fetch.wait.max.ms", "100"},
                                           {"auto.commit.interval.ms", "250"},
                                           {"queued.max.messages.kbytes", "16384"},
                                           {"fetch.queue.backoff.ms", "10"}, /* 1 s before 2.2, with no setting */
                                           {"topic.metadata.refresh.interval.ms", "5000"},
                                           {0}};
static const struct property PRODUCER[] = {{"partitioner", "random"}, {"queue.buffering.max.kbytes", "16384"}, {0}};

static bool is_harmless(const char *name, const char *value)
{
    return g_str_has_suffix(name, "acks") && (g_str_equal(value, "all") || g_str_equal(value, "-1"));
}

bool kafka_check(const struct kafka_settings *settings, GError **error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool fine = true;
    for (size_t i = 0; fine && i < node_pairs(settings->properties); i++) {
        const struct node *key = node_key(settings->properties, i);
        const char *value = settings->property_values->pdata[i],
                   *name = key->text + (g_str_has_prefix(key->text, "topic.") ? 6 : 0);
        char problem[256];
        if (g_strv_contains(REFUSED, name) && !is_harmless(name, value))
            fine = node_fail(key, error, "%s could lose messages, so unstale sets it itself; remove it%s", key->text,
                             g_str_equal(name, "group.id") ? ", and use kafka.group" : "");
        else if (rd_kafka_conf_set(conf, key->text, value, problem, sizeof problem) != RD_KAFKA_CONF_OK)
            fine = node_fail(key, error, "%s; see librdkafka's CONFIGURATION.md", problem);
    }
    rd_kafka_conf_destroy(conf);
    return fine;
}

static void on_log(const rd_kafka_t *client G_GNUC_UNUSED, int level, const char *facility, const char *text)
{
    /* Failures come as errors too. One set of properties serves both kinds of client, which each would warn of. */
    bool repeated =
        g_str_equal(facility, "FAIL") || g_str_equal(facility, "ERROR") || g_str_equal(facility, "CONFWARN");
    log_write(level <= LOG_WARNING && !repeated ? LEVEL_WARNING : LEVEL_DEBUG, "Kafka: %s", text);
}

static void on_error(rd_kafka_t *client G_GNUC_UNUSED, int code G_GNUC_UNUSED, const char *text,
                     void *data G_GNUC_UNUSED)
{
    g_autofree char *steady = g_strdup(text); /* less its timings, so that repeats are seen as such */
    char *timing = strstr(steady, " (after ");
    log_warning("Kafka is not reachable: %.*s", timing ? (int)(timing - steady) : (int)strlen(steady), steady);
}

static void properties_set(rd_kafka_conf_t *conf, const struct property *list)
{
    for (; list->name; list++)
        if (rd_kafka_conf_set(conf, list->name, list->value, NULL, 0) != RD_KAFKA_CONF_OK)
            log_debug("this librdkafka does not take the property %s", list->name);
}

rd_kafka_conf_t *kafka_conf_new(const struct kafka_settings *settings, const char *group)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    g_autoptr(GString) brokers = g_string_new(NULL);
    for (guint i = 0; i < settings->brokers->len; i++)
        g_string_append_printf(brokers, "%s%s", i ? "," : "", ((struct address *)settings->brokers->pdata[i])->label);
    properties_set(conf,
                   (struct property[]){{"bootstrap.servers", brokers->str}, {group ? "group.id" : NULL, group}, {0}});
    properties_set(conf, COMMON);
    properties_set(conf, group ? CONSUMER : PRODUCER);
    for (size_t i = 0; i < node_pairs(settings->properties); i++)
        rd_kafka_conf_set(conf, node_key(settings->properties, i)->text, settings->property_values->pdata[i], NULL, 0);
    properties_set(conf, group ? CONSUMER_FIXED : PRODUCER_FIXED);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    return conf;
}

rd_kafka_t *kafka_open(rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error)
{
    char problem[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, problem, sizeof problem);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        fail(error, ERROR_SETTINGS, "kafka.properties: %s", problem);
    }
    return client;
}

char *kafka_group(const struct kafka_settings *settings, const char *target)
{
    return g_strconcat(settings->group, ".", target, NULL);
}

struct kafka_alarm {
    rd_kafka_queue_t *queue;
    int pipe[2];
    struct event *event;
    void (*ready)(void *data);
    void *data;
};

static void on_alarm(evutil_socket_t fd, short what G_GNUC_UNUSED, void *pointer)
{
    struct kafka_alarm *alarm = pointer;
    char bytes[64];
    if (read(fd, bytes, sizeof bytes) > 0)
        alarm->ready(alarm->data);
}

struct kafka_alarm *kafka_alarm_new(struct event_base *loop, rd_kafka_queue_t *queue, void (*ready)(void *data),
                                    void *data)
{
    struct kafka_alarm *alarm = g_new(struct kafka_alarm, 1);
    *alarm = (struct kafka_alarm){queue, .ready = ready, .data = data};
    if (pipe2(alarm->pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        g_error("cannot make a pipe: %s", g_strerror(errno));
    alarm->event = event_new(loop, alarm->pipe[0], EV_READ | EV_PERSIST, on_alarm, alarm);
    event_add(alarm->event, NULL);
    rd_kafka_queue_io_event_enable(queue, alarm->pipe[1], "!", 1);
    return alarm;
}

void kafka_alarm_free(struct kafka_alarm *alarm)
{
    rd_kafka_queue_io_event_enable(alarm->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(alarm->queue);
    event_free(alarm->event);
    close(alarm->pipe[0]);
    close(alarm->pipe[1]);
    g_free(alarm);
}

rd_kafka_topic_partition_list_t *kafka_partitions(rd_kafka_t *client, const char *topic, int64_t **ends, GError **error)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    const struct rd_kafka_metadata *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &metadata, ASK_TIMEOUT_MS);
    if (!code)
        code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    int count = code ? 0 : metadata->topics[0].partition_cnt;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(count);
    *ends = g_new0(int64_t, count + 1);
    for (int i = 0; i < count && !code; i++)
        code = rd_kafka_query_watermark_offsets(
            client, topic, i, &rd_kafka_topic_partition_list_add(list, topic, i)->offset, &(*ends)[i], ASK_TIMEOUT_MS);
    if (metadata)
        rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(handle);
    if (!code)
        return list;
    rd_kafka_topic_partition_list_destroy(list);
    fail(error, code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? ERROR_REFUSED : ERROR_DOWN, "Kafka topic %s: %s",
         topic, rd_kafka_err2str(code));
    return NULL;
}

static int64_t group_backlog(rd_kafka_t *client, const char *topic, GError **error)
{
    g_autofree int64_t *ends = NULL;
    rd_kafka_topic_partition_list_t *oldest = kafka_partitions(client, topic, &ends, error);
    if (!oldest)
        return -1;
    rd_kafka_topic_partition_list_t *committed = rd_kafka_topic_partition_list_copy(oldest);
    /* A broker that has never had a group takes a while to answer; nothing is committed there. */
    bool known = rd_kafka_committed(client, committed, ASK_TIMEOUT_MS) == RD_KAFKA_RESP_ERR_NO_ERROR;
    int64_t backlog = 0;
    for (int i = 0; i < oldest->cnt; i++)
        backlog += MAX(ends[i] - MAX(oldest->elems[i].offset, known ? committed->elems[i].offset : 0), 0);
    rd_kafka_topic_partition_list_destroy(committed);
    rd_kafka_topic_partition_list_destroy(oldest);
    return backlog;
}

int64_t kafka_backlog(const struct settings *settings, GError **error)
{
    int64_t most = 0;
    for (size_t i = 0; i < settings->target_count; i++) {
        g_autofree char *group = kafka_group(&settings->kafka, settings->targets[i].name);
        rd_kafka_t *client = kafka_open(RD_KAFKA_CONSUMER, kafka_conf_new(&settings->kafka, group), error);
        int64_t backlog = client ? group_backlog(client, settings->kafka.topic, error) : -1;
        if (client)
            rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
        if (backlog < 0)
            return -1;
        most = MAX(most, backlog);
    }
    return most;
}
