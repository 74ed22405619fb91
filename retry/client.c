#include "retry/client.h"

#include "base/log.h"

#include <fcntl.h>
#include <syslog.h>
#include <unistd.h>

struct property {
    const char *name, *value;
};

/* The user cannot change these. librdkafka's defaults for the first two would skip messages that are not yet done. */
static const struct property CONSUMER_FIXED[] = {{"auto.offset.reset", "earliest"},
                                                 {"enable.auto.offset.store", "false"},
                                                 {"enable.auto.commit", "true"},
                                                 {"enable.partition.eof", "true"},
                                                 {0}};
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

/* Defaults, which kafka.properties can override. */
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

static bool property_is(const rd_kafka_conf_t *conf, const char *name, const char *expected)
{
    char value[64];
    size_t size = sizeof value;
    return rd_kafka_conf_get(conf, name, value, &size) == RD_KAFKA_CONF_OK && g_ascii_strcasecmp(value, expected) == 0;
}

/* Without a source of tokens, librdkafka waits for ever for the program to supply one, and reports nothing. */
static bool lacks_token_source(const rd_kafka_conf_t *conf, const struct kafka_settings *settings)
{
    return (property_is(conf, "security.protocol", "sasl_ssl") ||
            property_is(conf, "security.protocol", "sasl_plaintext")) &&
           property_is(conf, "sasl.mechanisms", "OAUTHBEARER") &&
           !property_is(conf, "sasl.oauthbearer.method", "oidc") &&
           !property_is(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true") &&
           !node_find(settings->properties, "plugin.library.paths");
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
    if (fine && lacks_token_source(conf, settings))
        fine = node_fail(settings->properties, error,
                         "OAUTHBEARER has no source of tokens; use another sasl.mechanism, or set "
                         "sasl.oauthbearer.method to oidc, which needs a librdkafka built with libcurl");
    rd_kafka_conf_destroy(conf);
    return fine;
}

static void on_log(const rd_kafka_t *handle G_GNUC_UNUSED, int level, const char *facility, const char *text)
{
    bool reaches_on_error = g_str_equal(facility, "FAIL") || g_str_equal(facility, "ERROR");
    /* One set of properties serves both producers and consumers, and each warns of those meant for the other. */
    bool for_other_client = g_str_equal(facility, "CONFWARN") && strstr(text, "will be ignored by this");
    log_write(level <= LOG_WARNING && !reaches_on_error && !for_other_client ? LEVEL_WARNING : LEVEL_DEBUG, "Kafka: %s",
              text);
}

static void on_error(rd_kafka_t *handle, int code, const char *text, void *pointer)
{
    struct kafka_client *client = pointer;
    char line[sizeof client->last_error];
    g_strlcpy(line, text, sizeof line);
    if (code == RD_KAFKA_RESP_ERR__FATAL)
        rd_kafka_fatal_error(handle, line, sizeof line);
    char *timing = strstr(line, " (after "); /* it would keep the log from recognising repeats */
    if (timing)
        *timing = '\0';
    /* "All brokers are down" follows the error that says why, and must not replace it. */
    if (!client->fatal && (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || !client->last_error[0]))
        g_strlcpy(client->last_error, line, sizeof client->last_error);
    client->fatal |= code == RD_KAFKA_RESP_ERR__FATAL;
    if (code == RD_KAFKA_RESP_ERR__FATAL)
        log_error("the Kafka client has stopped for good: %s; fix that, and restart unstale", line);
    else
        log_write(client->quiet ? LEVEL_DEBUG : LEVEL_WARNING, "Kafka: %s", line);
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

bool kafka_open(struct kafka_client *client, rd_kafka_type_t type, rd_kafka_conf_t *conf, GError **error)
{
    char problem[512];
    rd_kafka_conf_set_opaque(conf, client);
    if ((client->handle = rd_kafka_new(type, conf, problem, sizeof problem)))
        return true;
    rd_kafka_conf_destroy(conf);
    return fail(error, ERROR_SETTINGS, "kafka.properties: %s", problem);
}

const char *kafka_rights_advice(rd_kafka_resp_err_t code)
{
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return "; the Kafka user needs the Read and Write rights on the topic";
    return code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ? "; the Kafka user needs the Read right on the group"
                                                                : "";
}

bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    rd_kafka_poll(client->handle, 0); /* runs on_error */
    if (code != RD_KAFKA_RESP_ERR__TRANSPORT && code != RD_KAFKA_RESP_ERR__TIMED_OUT &&
        code != RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE && code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return fail(error, ERROR_REFUSED, "%s: %s%s", what, rd_kafka_err2str(code), kafka_rights_advice(code));
    return fail(error, ERROR_DOWN, "%s: %s; check that Kafka is up, and kafka.brokers and kafka.properties", what,
                client->last_error[0] ? client->last_error : "no broker answers");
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
