#include "retry/consumer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"

enum { MAX_WINDOW_BYTES = 8 << 20, SLOT_OVERHEAD = 600, BYTES_PER_TURN = 128 << 10 };
/* Pausing throws away what was fetched, so a short wait just leaves the queue alone. A long one must keep polling. */
enum { BUSY_POLL_MS = 1, PAUSE_AFTER_MS = 1000, TICK_MS = 250, CLOSE_TIMEOUT_MS = 1000 };

struct slot {
    struct consumer *consumer;
    int32_t partition;
    int64_t offset;
    size_t bytes;
    struct retry_task *task; /* NULL once it is finished */
};

struct partition {
    GQueue slots;
    int64_t next; /* after the last that was read; -1 if none was */
    int64_t end;  /* of the dead letters, until it is reached; else -1 */
};

struct consumer {
    struct worker_context *context;
    int target; /* -1 for the dead letters */
    const char *topic;
    rd_kafka_t *client;
    struct kafka_alarm *alarm;
    struct timer *timer;
    GPtrArray *partitions; /* by number; NULL for those of others */
    size_t bytes;
    int64_t full_since_ms;
    bool joined, paused;
};

static void slot_free(void *pointer)
{
    struct slot *slot = pointer;
    slot->consumer->bytes -= slot->bytes;
    g_clear_pointer(&slot->task, retry_task_close);
    g_free(slot);
}

static void partition_free(void *partition)
{
    if (partition)
        g_queue_clear_full(&((struct partition *)partition)->slots, slot_free);
    g_free(partition);
}

static void partitions_take(struct consumer *c, const rd_kafka_topic_partition_list_t *list, const int64_t *ends)
{
    g_ptr_array_set_size(c->partitions, 0);
    for (int i = 0; list && i < list->cnt; i++) {
        guint number = (guint)list->elems[i].partition;
        g_ptr_array_set_size(c->partitions, (gint)MAX(c->partitions->len, number + 1));
        c->partitions->pdata[number] =
            g_memdup2(&(struct partition){.next = -1, .end = ends ? ends[i] : -1}, sizeof(struct partition));
    }
}

static void error_report(const struct consumer *c, const char *what, rd_kafka_resp_err_t code)
{
    if (code)
        log_warning("Kafka topic %s: cannot %s: %s", c->topic, what, rd_kafka_err2str(code));
}

static void pause_set(struct consumer *c, bool paused)
{
    rd_kafka_topic_partition_list_t *list = NULL;
    if (c->paused != paused && rd_kafka_assignment(c->client, &list) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        error_report(c, "pause or resume",
                     (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(c->client, list));
        rd_kafka_topic_partition_list_destroy(list);
    }
    c->paused = paused;
}

/* Letters that are dropped here were not committed, so whoever gets their partition reads them again. */
static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *list,
                         void *pointer)
{
    struct consumer *c = pointer;
    list = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? list : NULL;
    pause_set(c, false);
    partitions_take(c, list, NULL);
    error_report(c, "take its partitions", rd_kafka_assign(client, list));
    c->joined |= list != NULL;
}

static void finished_commit(struct consumer *c, int32_t number)
{
    GQueue *slots = &((struct partition *)c->partitions->pdata[number])->slots;
    int64_t next = -1;
    for (const struct slot *slot; (slot = g_queue_peek_head(slots)) && !slot->task;) {
        next = slot->offset + 1;
        slot_free(g_queue_pop_head(slots));
    }
    if (next < 0 || c->context->list)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, c->topic, number)->offset = next;
    error_report(c, "note an offset, so some messages may be done twice", rd_kafka_offsets_store(c->client, list));
    rd_kafka_topic_partition_list_destroy(list);
}

/* A finished letter that waits behind an unfinished one keeps only its offset. */
static void on_finished(void *pointer)
{
    struct slot *slot = pointer;
    g_clear_pointer(&slot->task, retry_task_close);
    slot->consumer->bytes -= slot->bytes - sizeof *slot;
    slot->bytes = sizeof *slot;
    finished_commit(slot->consumer, slot->partition);
}

static bool is_ours(const struct consumer *c, struct bytes key)
{
    g_autofree char *name = g_strndup(key.size ? (const char *)key.data : "", key.size);
    return c->target < 0 || c->target == MAX(settings_find_target(c->context->rules->settings, name), 0);
}

static void message_take(struct consumer *c, const rd_kafka_message_t *message)
{
    struct partition *partition =
        (guint)message->partition < c->partitions->len ? c->partitions->pdata[message->partition] : NULL;
    bool ended = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err && !ended)
        log_warning("Kafka topic %s: %s", c->topic, rd_kafka_message_errstr(message));
    if (!partition || (message->err && !ended))
        return;
    if (c->target < 0 && (ended || message->offset >= partition->end)) {
        partition->end = -1;
        return;
    }
    struct bytes key = bytes_of(message->key, message->key_len);
    struct slot *slot = g_new(struct slot, 1);
    *slot =
        (struct slot){.consumer = c, .partition = message->partition, .offset = message->offset, .bytes = sizeof *slot};
    if (is_ours(c, key)) {
        slot->bytes += message->len + SLOT_OVERHEAD;
        slot->task = retry_task_open(c->context, key, bytes_of(message->len ? message->payload : "", message->len),
                                     on_finished, slot);
    }
    c->bytes += slot->bytes;
    partition->next = message->offset + 1;
    g_queue_push_tail(&partition->slots, slot);
    finished_commit(c, message->partition);
}

static void messages_poll(void *pointer)
{
    struct consumer *c = pointer;
    /* A little at a time, so that Redis is at work while more is being parsed. */
    for (size_t start = c->bytes; c->paused || (c->bytes < MAX_WINDOW_BYTES && c->bytes < start + BYTES_PER_TURN);) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(c->client, 0);
        if (!message) {
            c->full_since_ms = 0;
            pause_set(c, c->paused && c->bytes >= MAX_WINDOW_BYTES / 2);
            timer_within(c->timer, TICK_MS);
            return;
        }
        message_take(c, message);
        rd_kafka_message_destroy(message);
    }
    bool full = c->bytes >= MAX_WINDOW_BYTES;
    c->full_since_ms = !full ? 0 : c->full_since_ms ? c->full_since_ms : clock_ms();
    pause_set(c, full && clock_ms() - c->full_since_ms > PAUSE_AFTER_MS);
    timer_set(c->timer, full ? BUSY_POLL_MS : 0);
}

static struct consumer *consumer_new(struct worker_context *context, int target, const char *topic, const char *group,
                                     GError **error)
{
    g_autofree struct consumer *c = g_new(struct consumer, 1);
    rd_kafka_conf_t *conf = kafka_conf_new(&context->rules->settings->kafka, group);
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    rd_kafka_conf_set_opaque(conf, c);
    rd_kafka_conf_set(conf, "enable.partition.eof", target < 0 ? "true" : "false", NULL, 0);
    *c = (struct consumer){context, target, topic, .client = kafka_open(RD_KAFKA_CONSUMER, conf, error)};
    if (!c->client)
        return NULL;
    rd_kafka_poll_set_consumer(c->client);
    c->partitions = g_ptr_array_new_with_free_func(partition_free);
    c->alarm = kafka_alarm_new(context->loop, rd_kafka_queue_get_consumer(c->client), messages_poll, c);
    c->timer = timer_new(loop_clock(context->loop), messages_poll, c);
    timer_set(c->timer, 0);
    return g_steal_pointer(&c);
}

struct consumer *consumer_subscribe(struct worker_context *context, int target, GError **error)
{
    const struct settings *settings = context->rules->settings;
    g_autofree char *group = kafka_group(&settings->kafka, settings->targets[target].name);
    struct consumer *c = consumer_new(context, target, settings->kafka.topic, group, error);
    if (!c)
        return NULL;
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, c->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(c->client, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    if (code) {
        fail(error, ERROR_DOWN, "cannot subscribe to the Kafka topic %s: %s", c->topic, rd_kafka_err2str(code));
        g_clear_pointer(&c, consumer_free);
    }
    return c;
}

struct consumer *consumer_of_dead_letters(struct worker_context *context, GError **error)
{
    const struct kafka_settings *kafka = &context->rules->settings->kafka;
    g_autofree char *group = g_strconcat(kafka->group, "-dead-letters", NULL);
    g_autofree int64_t *ends = NULL;
    struct consumer *c = consumer_new(context, -1, kafka->dead_letter_topic, group, error);
    rd_kafka_topic_partition_list_t *list = c ? kafka_partitions(c->client, c->topic, &ends, error) : NULL;
    if (!list) {
        g_clear_pointer(&c, consumer_free);
        return NULL;
    }
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = RD_KAFKA_OFFSET_STORED;
    partitions_take(c, list, ends);
    error_report(c, "take its partitions", rd_kafka_assign(c->client, list));
    rd_kafka_topic_partition_list_destroy(list);
    return c;
}

void consumer_free(struct consumer *c)
{
    /* Closing waits out the session for a broker that is gone. What is not committed is merely done again. */
    rd_kafka_queue_t *answers = rd_kafka_queue_new(c->client);
    rd_kafka_commit_queue(c->client, NULL, answers, NULL, NULL);
    rd_kafka_event_t *answer = rd_kafka_queue_poll(answers, CLOSE_TIMEOUT_MS);
    rd_kafka_resp_err_t code = answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(answers);
    kafka_alarm_free(c->alarm);
    if (!code || code == RD_KAFKA_RESP_ERR__NO_OFFSET)
        rd_kafka_consumer_close(c->client);
    g_ptr_array_set_size(c->partitions, 0);
    rd_kafka_destroy_flags(c->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    g_ptr_array_unref(c->partitions);
    timer_free(c->timer);
    g_free(c);
}

bool consumer_has_joined(const struct consumer *c)
{
    return c->joined;
}

bool consumer_is_done(const struct consumer *c)
{
    for (guint i = 0; i < c->partitions->len; i++)
        if (c->partitions->pdata[i] && ((struct partition *)c->partitions->pdata[i])->end >= 0)
            return false;
    return c->bytes == 0;
}

int64_t consumer_backlog(const struct consumer *c)
{
    int64_t backlog = 0, low = 0, high = 0;
    for (guint i = 0; i < c->partitions->len; i++) {
        struct partition *partition = c->partitions->pdata[i];
        if (partition && partition->next >= 0 &&
            !rd_kafka_get_watermark_offsets(c->client, c->topic, (int32_t)i, &low, &high))
            backlog += MAX(high - partition->next, 0) + partition->slots.length;
    }
    return backlog;
}
