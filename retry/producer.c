#include "retry/producer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "retry/message.h"
#include "retry/topic_monitor.h"

enum { FLUSH_MS = 1000 };
/* The binlog stream waits for a Kafka that is busy, but not for one that has stopped answering. */
enum { BUSY_BYTES = 4 << 20, STALL_MS = 500 };
/* librdkafka retries a message for minutes without a word, so a silence this long is reported. */
enum { SILENCE_MS = 5000 };
/* A refusal stops being a problem after this long, since no later message may come to show that it is over. */
enum { REFUSAL_MS = 15000 };

struct producer {
    const struct kafka_settings *settings;
    struct kafka_client client;
    struct topic_monitor *monitor;
    rd_kafka_topic_t *topic; /* held so that its leaders are known before the first failure; NULL until it exists */
    struct kafka_alarm *reports;
    struct timer *silence_timer;
    struct producer_counts counts;
    int64_t heard_ms; /* of the last confirmation, or of the first message since the queue was empty */
    char *refusal;    /* why the last message was not delivered; NULL if it was */
    int64_t refused_ms;
};

struct receipt {
    void (*done)(void *data, bool delivered);
    void *data;
    bool dead;
};

static void receipt_end(struct producer *p, struct receipt *receipt, const char *topic, rd_kafka_resp_err_t code)
{
    *(code ? &p->counts.lost : receipt->dead ? &p->counts.dead_letters : &p->counts.delivered) += 1;
    g_clear_pointer(&p->refusal, g_free);
    if (code) {
        p->refusal = g_strdup_printf("Kafka did not take a message for %s: %s%s", topic, rd_kafka_err2str(code),
                                     kafka_rights_advice(code));
        p->refused_ms = clock_ms();
        log_error("%s; the work is kept, and tried again", p->refusal);
    }
    if (receipt->done)
        receipt->done(receipt->data, !code);
    g_free(receipt);
}

static void on_report(rd_kafka_t *handle G_GNUC_UNUSED, const rd_kafka_message_t *message, void *client)
{
    struct producer *p = ((struct kafka_client *)client)->owner;
    p->counts.waiting_bytes -= message->len;
    p->heard_ms = message->err ? p->heard_ms : clock_ms();
    receipt_end(p, message->_private, rd_kafka_topic_name(message->rkt), message->err);
}

void producer_send(struct producer *p, const char *key, struct bytes text, const char *reason,
                   void (*done)(void *data, bool delivered), void *data)
{
    struct receipt *receipt = g_memdup2(&(struct receipt){done, data, reason}, sizeof *receipt);
    const char *topic = reason ? p->settings->dead_letter_topic : p->settings->topic;
    rd_kafka_headers_t *headers = rd_kafka_headers_new(1);
    if (reason)
        rd_kafka_header_add(headers, "reason", -1, reason, -1);
    if (!p->counts.waiting_bytes)
        p->heard_ms = clock_ms();
    rd_kafka_resp_err_t code =
        rd_kafka_producev(p->client.handle, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                          RD_KAFKA_V_KEY(key, strlen(key)), RD_KAFKA_V_VALUE((void *)text.data, text.size),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(receipt), RD_KAFKA_V_END);
    if (!code) {
        p->counts.waiting_bytes += text.size;
        timer_within(p->silence_timer, SILENCE_MS);
        return;
    }
    rd_kafka_headers_destroy(headers);
    receipt_end(p, receipt, topic, code);
}

static void retry_sink_send(void *pointer, const struct target *target, const struct ops_result *result)
{
    struct producer *p = pointer;
    for (int outcome = OUTCOME_RETRY; outcome <= OUTCOME_REJECTED; outcome++) {
        if (!result->ops[outcome])
            continue;
        if (p->counts.waiting_bytes > 3 * BUSY_BYTES) { /* not worth formatting: the queue would refuse it */
            p->counts.lost++;
            log_error("too many messages wait for Kafka, so no more are queued; the work is kept, and tried again");
            continue;
        }
        g_autoptr(GPtrArray) messages = messages_format(target->name, text_from(result->ops[outcome], 0));
        for (guint i = 0; i < messages->len; i++)
            producer_send(p, target->name, bytes_of_string(messages->pdata[i]),
                          outcome == OUTCOME_REJECTED ? result->reasons[outcome] : NULL, NULL, NULL);
    }
}

static bool retry_sink_has_room(void *pointer)
{
    const struct producer *p = pointer;
    return p->counts.waiting_bytes < BUSY_BYTES || clock_ms() - p->heard_ms > STALL_MS;
}

struct retry_sink producer_sink(struct producer *p)
{
    return (struct retry_sink){retry_sink_send, retry_sink_has_room, p};
}

static char *silence_describe(const struct producer *p)
{
    if (!p->counts.waiting_bytes || clock_ms() - p->heard_ms < SILENCE_MS)
        return NULL;
    return g_strdup_printf("Kafka has confirmed no message for over %d s; check that the brokers are up, and that each "
                           "partition has min.insync.replicas replicas in sync",
                           SILENCE_MS / 1000);
}

static void on_silence_timer(void *pointer)
{
    struct producer *p = pointer;
    g_autofree char *silence = silence_describe(p);
    if (silence)
        log_error("%s", silence);
    if (p->counts.waiting_bytes)
        timer_set(p->silence_timer, SILENCE_MS);
}

static void on_topic_found(void *pointer)
{
    struct producer *p = pointer;
    if (!(p->topic = rd_kafka_topic_new(p->client.handle, p->settings->topic, NULL)))
        log_error("cannot open the Kafka topic %s: %s", p->settings->topic, rd_kafka_err2str(rd_kafka_last_error()));
}

static void on_reports(void *producer)
{
    rd_kafka_poll(((struct producer *)producer)->client.handle, 0);
}

struct producer *producer_new(struct event_base *loop, const struct kafka_settings *settings, GError **error)
{
    g_autofree struct producer *p = g_new(struct producer, 1);
    *p = (struct producer){settings, .client = {.owner = p}};
    rd_kafka_conf_t *conf = kafka_conf_new(settings, NULL);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    if (!kafka_open(&p->client, RD_KAFKA_PRODUCER, conf, error))
        return NULL;
    if (!(p->monitor = topic_monitor_new(loop, settings, on_topic_found, p, error))) {
        rd_kafka_destroy(p->client.handle);
        return NULL;
    }
    p->reports = kafka_alarm_new(loop, rd_kafka_queue_get_main(p->client.handle), on_reports, p);
    p->silence_timer = timer_new(loop_clock(loop), on_silence_timer, p);
    on_reports(p); /* the alarm does not fire for what is already in the queue */
    return g_steal_pointer(&p);
}

void producer_free(struct producer *p)
{
    topic_monitor_free(p->monitor);
    /* Purging gives each message that is left a failed delivery report, which the second flush serves. */
    rd_kafka_flush(p->client.handle, FLUSH_MS);
    rd_kafka_purge(p->client.handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_flush(p->client.handle, FLUSH_MS);
    kafka_alarm_free(p->reports);
    g_clear_pointer(&p->topic, rd_kafka_topic_destroy);
    rd_kafka_destroy(p->client.handle);
    timer_free(p->silence_timer);
    g_free(p->refusal);
    g_free(p);
}

struct producer_counts producer_counts(const struct producer *p)
{
    return p->counts;
}

bool producer_has_topic(const struct producer *p)
{
    return p->topic;
}

char *producer_problem(const struct producer *p)
{
    if (p->client.fatal)
        return g_strdup_printf("the Kafka producer has stopped for good: %s", p->client.last_error);
    char *problem = topic_monitor_problem(p->monitor);
    if (problem)
        return problem;
    return p->refusal && clock_ms() - p->refused_ms < REFUSAL_MS ? g_strdup(p->refusal) : silence_describe(p);
}
