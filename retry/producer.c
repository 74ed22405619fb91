#include "retry/producer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "retry/message.h"

enum { PARTITIONS = 6, CREATE_RETRY_MS = 1000, CREATE_TIMEOUT_MS = 5000, FLUSH_MS = 1000 };
/* The stream waits for a Kafka that is busy, but not for one that has stopped answering. */
enum { BUSY_BYTES = 4 << 20, STALL_MS = 500 };

struct producer {
    const struct kafka_settings *settings;
    rd_kafka_t *client;
    rd_kafka_queue_t *admin;
    rd_kafka_topic_t *topic; /* held only so that its leaders are known before the first failure */
    struct kafka_alarm *reports, *answers;
    struct timer *timer;
    struct producer_counts counts;
    int64_t heard_ms;
    bool has_topics;
};

struct receipt {
    void (*done)(void *data, bool delivered);
    void *data;
    bool dead;
};

static void receipt_end(struct producer *p, struct receipt *receipt, const char *topic, rd_kafka_resp_err_t code)
{
    *(code ? &p->counts.lost : receipt->dead ? &p->counts.dead_letters : &p->counts.delivered) += 1;
    if (code)
        log_error("Kafka did not take a message for %s: %s; the work is kept, and tried again", topic,
                  rd_kafka_err2str(code));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC)
        timer_within(p->timer, CREATE_RETRY_MS);
    if (receipt->done)
        receipt->done(receipt->data, !code);
    g_free(receipt);
}

static void on_report(rd_kafka_t *client G_GNUC_UNUSED, const rd_kafka_message_t *message, void *pointer)
{
    struct producer *p = pointer;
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
        rd_kafka_producev(p->client, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                          RD_KAFKA_V_KEY(key, strlen(key)), RD_KAFKA_V_VALUE((void *)text.data, text.size),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(receipt), RD_KAFKA_V_END);
    if (!code) {
        p->counts.waiting_bytes += text.size;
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

static void topics_create(void *pointer)
{
    struct producer *p = pointer;
    rd_kafka_NewTopic_t *topics[] = {rd_kafka_NewTopic_new(p->settings->topic, PARTITIONS, -1, NULL, 0),
                                     rd_kafka_NewTopic_new(p->settings->dead_letter_topic, 1, -1, NULL, 0)};
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(p->client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_request_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_AdminOptions_set_operation_timeout(options, CREATE_TIMEOUT_MS, NULL, 0);
    rd_kafka_CreateTopics(p->client, topics, G_N_ELEMENTS(topics), options, p->admin);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy_array(topics, G_N_ELEMENTS(topics));
}

static void on_answers(void *pointer)
{
    struct producer *p = pointer;
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(p->admin, 0)); rd_kafka_event_destroy(event)) {
        size_t count = 0;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
        p->has_topics = !rd_kafka_event_error(event);
        if (!p->has_topics)
            timer_within(p->timer, CREATE_RETRY_MS);
        else if (!p->topic)
            p->topic = rd_kafka_topic_new(p->client, p->settings->topic, NULL);
        for (size_t i = 0; i < count; i++) {
            rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
            const char *name = rd_kafka_topic_result_name(results[i]);
            if (!code)
                log_info("created the Kafka topic %s", name);
            else if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
                log_warning("cannot create the Kafka topic %s (%s); unless it exists, run: kafka-topics.sh --create "
                            "--topic %s --partitions %d",
                            name, rd_kafka_err2str(code), name, PARTITIONS);
        }
    }
}

static void on_reports(void *producer)
{
    rd_kafka_poll(((struct producer *)producer)->client, 0);
}

struct producer *producer_new(struct event_base *loop, const struct kafka_settings *settings, GError **error)
{
    g_autofree struct producer *p = g_new0(struct producer, 1);
    rd_kafka_conf_t *conf = kafka_conf_new(settings, NULL);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_conf_set_opaque(conf, p);
    if (!(p->client = kafka_open(RD_KAFKA_PRODUCER, conf, error)))
        return NULL;
    p->settings = settings;
    p->admin = rd_kafka_queue_new(p->client);
    p->reports = kafka_alarm_new(loop, rd_kafka_queue_get_main(p->client), on_reports, p);
    p->answers = kafka_alarm_new(loop, p->admin, on_answers, p);
    p->timer = timer_new(loop_clock(loop), topics_create, p);
    on_reports(p); /* the alarm rings only for a queue that was empty */
    topics_create(p);
    return g_steal_pointer(&p);
}

void producer_free(struct producer *p)
{
    rd_kafka_flush(p->client, FLUSH_MS);
    rd_kafka_purge(p->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_flush(p->client, FLUSH_MS);
    kafka_alarm_free(p->reports);
    kafka_alarm_free(p->answers);
    g_clear_pointer(&p->topic, rd_kafka_topic_destroy);
    rd_kafka_destroy(p->client);
    timer_free(p->timer);
    g_free(p);
}

struct producer_counts producer_counts(const struct producer *p)
{
    return p->counts;
}

bool producer_has_topics(const struct producer *p)
{
    return p->has_topics;
}
