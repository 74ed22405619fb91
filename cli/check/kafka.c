#include "cli/check/findings.h"
#include "retry/offsets.h"
#include "retry/topics.h"

/* Brokers that have never had a group first create the topic that holds the groups' offsets. */
enum { GROUP_TIMEOUT_MS = 10000 };

static void error_report(struct findings *f, const GError *error)
{
    finding(f, error_is(error, ERROR_SETTINGS) ? VERDICT_MISTAKE : VERDICT_PROBLEM, "%s", error->message);
}

/* Returns whether the topic exists. One that is missing but can be created is no error. */
static bool topic_check(struct findings *f, struct kafka_client *client, const char *topic, int partitions,
                        GError **error)
{
    int count = topic_find(client, topic, error);
    if (count == 0 && topic_create(client, topic, partitions, true, error))
        finding(f, VERDICT_NOTE, "Kafka has no topic %s yet; `run` and `retry` create it", topic);
    if (*error)
        error_report(f, *error);
    return count > 0;
}

static void reading_check(struct findings *f, const struct settings *settings)
{
    g_autoptr(GError) error = NULL;
    int64_t backlog = kafka_backlog(settings, GROUP_TIMEOUT_MS, &error);
    if (backlog >= 0 && kafka_try_fetch(settings, &error))
        finding(f, VERDICT_OK, "Kafka topic %s, with %ld messages waiting", settings->kafka.topic, backlog);
    else
        error_report(f, error);
}

void check_kafka(struct findings *f, const struct settings *settings)
{
    const struct kafka_settings *kafka = &settings->kafka;
    g_autoptr(GError) error = NULL, dead_error = NULL;
    struct kafka_client client = {.quiet = true};
    if (!kafka_open(&client, RD_KAFKA_PRODUCER, kafka_conf_new(kafka, NULL), &error)) {
        error_report(f, error);
        return;
    }
    if (topic_check(f, &client, kafka->topic, RETRY_TOPIC_PARTITIONS, &error))
        reading_check(f, settings);
    if (!error_is(error, ERROR_DOWN) &&
        topic_check(f, &client, kafka->dead_letter_topic, DEAD_LETTER_PARTITIONS, &dead_error))
        finding(f, VERDICT_OK, "Kafka dead-letter topic %s", kafka->dead_letter_topic);
    rd_kafka_destroy(client.handle);
}
