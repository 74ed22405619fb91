#include "retry/consumer.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/timer.h"
#include "retry/offsets.h"

#include <stdatomic.h>

enum { MAX_WINDOW_BYTES = 8 << 20, SLOT_OVERHEAD = 600, BYTES_PER_TURN = 128 << 10 };
/*
 * While the window of unfinished messages is full, the consumer stops polling. Kafka expels a member that does so for
 * long, so after PAUSE_AFTER_MS it pauses its partitions and polls again. Pausing at once would discard what was
 * fetched.
 */
enum { BUSY_POLL_MS = 1, PAUSE_AFTER_MS = 1000, TICK_MS = 250, CLOSE_TIMEOUT_MS = 2000, COMMITTED_TIMEOUT_MS = 2000 };
/* librdkafka looks for a group's coordinator for ever without a word, so a wait this long is reported. */
enum { JOIN_PATIENCE_MS = 10000 };
/* How long an error counts as a problem, unless it is about rights: librdkafka reports those once, however long they
 * last. */
enum { ERROR_LASTS_MS = 15000 };

/* A message that has been read, and whose offset is not yet committed. */
struct partition_slot {
    struct consumer *consumer;
    int32_t partition;
    int64_t offset;
    size_t bytes;
    struct retry_task *task; /* NULL once it is finished */
};

struct partition {
    GQueue slots;
    int64_t next;       /* the offset that should come next; negative if the group has none */
    int64_t end;        /* where a replay of dead letters stops; -1 once it is there, and for the retry topic */
    bool next_is_known; /* false if the group's offset could not be read */
};

struct consumer {
    struct worker_context *context;
    int target; /* -1 for the dead letters */
    const char *topic;
    char *group;
    struct kafka_client client;
    struct kafka_alarm *alarm;
    struct timer *timer;
    GPtrArray *partitions; /* by number; NULL for those that other workers have */
    size_t bytes;
    int64_t full_since_ms;
    bool joined, paused;
    int64_t unassigned_ms; /* since when it has waited for the group to assign partitions; 0 if it is not waiting */
    char *problem;         /* cleared by an assignment or a fetch */
    int64_t problem_until_ms;
    atomic_bool closed; /* set by the thread that closes the client */
};

static void slot_free(void *pointer)
{
    struct partition_slot *slot = pointer;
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

/* Logs the error, if there is one, and keeps it for the status. */
static void error_report(struct consumer *c, const char *what, rd_kafka_resp_err_t code, const char *detail)
{
    if (!code)
        return;
    const char *advice = kafka_rights_advice(code);
    g_free(c->problem);
    c->problem = g_strdup_printf("Kafka topic %s, group %s: cannot %s: %s%s", c->topic, c->group, what,
                                 detail ? detail : rd_kafka_err2str(code), advice);
    c->problem_until_ms = *advice || c->unassigned_ms ? INT64_MAX : clock_ms() + ERROR_LASTS_MS;
    log_error("%s", c->problem);
}

/* Replaces the partitions with those in `list`, which may be NULL. */
static void partitions_take(struct consumer *c, const rd_kafka_topic_partition_list_t *list, const int64_t *ends)
{
    g_ptr_array_set_size(c->partitions, 0);
    if (!list || !list->cnt)
        return;
    /* This blocks the loop, but briefly: the coordinator has just answered. */
    rd_kafka_topic_partition_list_t *committed = rd_kafka_topic_partition_list_copy(list);
    rd_kafka_resp_err_t code = rd_kafka_committed(c->client.handle, committed, COMMITTED_TIMEOUT_MS);
    if (code)
        log_warning("cannot read the offsets of the Kafka group %s, so messages that retention has removed may go "
                    "unreported: %s",
                    c->group, rd_kafka_err2str(code));
    for (int i = 0; i < list->cnt; i++) {
        bool known = !code && !committed->elems[i].err;
        struct partition partition = {
            .next = known ? committed->elems[i].offset : -1, .end = ends ? ends[i] : -1, .next_is_known = known};
        guint number = (guint)committed->elems[i].partition;
        g_ptr_array_set_size(c->partitions, (gint)MAX(c->partitions->len, number + 1));
        c->partitions->pdata[number] = g_memdup2(&partition, sizeof partition);
    }
    rd_kafka_topic_partition_list_destroy(committed);
}

static void pause_set(struct consumer *c, bool paused)
{
    rd_kafka_topic_partition_list_t *list = NULL;
    if (c->paused != paused && rd_kafka_assignment(c->client.handle, &list) == RD_KAFKA_RESP_ERR_NO_ERROR) {
        error_report(c, "pause or resume",
                     (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(c->client.handle, list), NULL);
        rd_kafka_topic_partition_list_destroy(list);
    }
    c->paused = paused;
}

/* Unfinished messages are dropped here. They were not committed, so whoever gets their partition reads them again. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *list,
                         void *client)
{
    struct consumer *c = ((struct kafka_client *)client)->owner;
    if (!c) { /* it is closing, on another thread */
        rd_kafka_assign(handle, NULL);
        return;
    }
    bool assigned = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    c->joined |= assigned;
    c->unassigned_ms = assigned ? 0 : clock_ms();
    if (assigned)
        g_clear_pointer(&c->problem, g_free);
    else if (code != RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS)
        error_report(c, "rebalance", code, NULL);
    pause_set(c, false);
    partitions_take(c, assigned ? list : NULL, NULL);
    error_report(c, "take its partitions", rd_kafka_assign(handle, assigned ? list : NULL), NULL);
}

static void finished_commit(struct consumer *c, int32_t number)
{
    GQueue *slots = &((struct partition *)c->partitions->pdata[number])->slots;
    int64_t next = -1;
    for (const struct partition_slot *slot; (slot = g_queue_peek_head(slots)) && !slot->task;) {
        next = slot->offset + 1;
        slot_free(g_queue_pop_head(slots));
    }
    if (next < 0 || c->context->list)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, c->topic, number)->offset = next;
    error_report(c, "note an offset, so some messages may be done twice",
                 rd_kafka_offsets_store(c->client.handle, list), NULL);
    rd_kafka_topic_partition_list_destroy(list);
}

/* A finished message that waits behind an unfinished one keeps only its offset. */
static void on_finished(void *pointer)
{
    struct partition_slot *slot = pointer;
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

/* Warns if the partition has jumped ahead to `offset` because retention removed messages that the group had not read.
 */
static void removal_report(struct consumer *c, int32_t number, int64_t offset)
{
    struct partition *partition = c->partitions->pdata[number];
    int64_t expected = MAX(partition->next, 0), oldest = -1, end = -1;
    if (!partition->next_is_known || offset <= expected)
        return;
    /* Compaction and other producers' transactions leave gaps too, but those do not move the oldest offset. */
    if (rd_kafka_get_watermark_offsets(c->client.handle, c->topic, number, &oldest, &end) || oldest <= expected)
        return;
    offset = MIN(offset, oldest);
    log_warning("Kafka removed offsets %ld to %ld of topic %s, partition %d, %s group %s read them; going on from the "
                "oldest message left. %s",
                expected, offset - 1, c->topic, number, partition->next < 0 ? "perhaps before" : "before", c->group,
                c->target < 0 ? "To redo their work, run: unstale replay --since TIME"
                              : "The sidecar still owes that work, and reads it again from the binlog");
    /* A finished slot commits past the gap, so that it is reported once even if no message follows. */
    struct partition_slot gap = {.consumer = c, .partition = number, .offset = offset - 1, .bytes = sizeof gap};
    g_queue_push_tail(&partition->slots, g_memdup2(&gap, sizeof gap));
    c->bytes += gap.bytes;
    partition->next = offset;
    finished_commit(c, number);
}

static void message_take(struct consumer *c, const rd_kafka_message_t *message)
{
    struct partition *partition =
        (guint)message->partition < c->partitions->len ? c->partitions->pdata[message->partition] : NULL;
    bool ended = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        c->client.fatal = true;
        rd_kafka_fatal_error(c->client.handle, c->client.last_error, sizeof c->client.last_error);
        error_report(c, "go on until unstale is restarted", message->err, c->client.last_error);
    } else if (message->err && !ended) {
        error_report(c, "read", message->err, rd_kafka_message_errstr(message));
    }
    if (!partition || (message->err && !ended))
        return;
    g_clear_pointer(&c->problem, g_free);
    removal_report(c, message->partition, message->offset);
    if (c->target < 0 && (ended || message->offset >= partition->end)) {
        partition->end = -1;
        return;
    }
    if (ended)
        return;
    struct bytes key = bytes_of(message->key, message->key_len);
    struct partition_slot *slot = g_new(struct partition_slot, 1);
    *slot = (struct partition_slot){
        .consumer = c, .partition = message->partition, .offset = message->offset, .bytes = sizeof *slot};
    if (is_ours(c, key)) {
        slot->bytes += message->len + SLOT_OVERHEAD;
        slot->task = retry_task_open(c->context, key, bytes_of(message->len ? message->payload : "", message->len),
                                     on_finished, slot);
    }
    c->bytes += slot->bytes;
    partition->next = message->offset + 1;
    partition->next_is_known = true;
    g_queue_push_tail(&partition->slots, slot);
    finished_commit(c, message->partition);
}

static void long_join_report(struct consumer *c)
{
    if (c->unassigned_ms && clock_ms() - c->unassigned_ms > JOIN_PATIENCE_MS && !consumer_problem(c))
        error_report(c, "join the group", RD_KAFKA_RESP_ERR__WAIT_COORD,
                     "its coordinator has assigned no partitions" COORDINATOR_ADVICE);
}

static void messages_poll(void *pointer)
{
    struct consumer *c = pointer;
    /* A little at a time, so that Redis is at work while more is being parsed. */
    for (size_t start = c->bytes; c->paused || (c->bytes < MAX_WINDOW_BYTES && c->bytes < start + BYTES_PER_TURN);) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(c->client.handle, 0);
        if (!message) {
            c->full_since_ms = 0;
            pause_set(c, c->paused && c->bytes >= MAX_WINDOW_BYTES / 2);
            long_join_report(c);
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
    *c = (struct consumer){context, target, topic, .client = {.owner = c}};
    if (!kafka_open(&c->client, RD_KAFKA_CONSUMER, conf, error))
        return NULL;
    c->group = g_strdup(group);
    rd_kafka_poll_set_consumer(c->client.handle);
    c->partitions = g_ptr_array_new_with_free_func(partition_free);
    c->alarm = kafka_alarm_new(context->loop, rd_kafka_queue_get_consumer(c->client.handle), messages_poll, c);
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
    c->unassigned_ms = clock_ms();
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, c->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(c->client.handle, topics);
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
    rd_kafka_topic_partition_list_t *list = c ? kafka_partitions(&c->client, c->topic, &ends, error) : NULL;
    if (!list) {
        g_clear_pointer(&c, consumer_free);
        return NULL;
    }
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = RD_KAFKA_OFFSET_STORED;
    partitions_take(c, list, ends);
    error_report(c, "take its partitions", rd_kafka_assign(c->client.handle, list), NULL);
    rd_kafka_topic_partition_list_destroy(list);
    return c;
}

/* Closing commits the stored offsets. librdkafka logs a commit that fails. */
static void client_close(struct task *task G_GNUC_UNUSED, void *pointer)
{
    struct consumer *c = pointer;
    rd_kafka_resp_err_t code = rd_kafka_consumer_close(c->client.handle);
    if (code)
        log_warning("cannot leave the Kafka group %s: %s", c->group, rd_kafka_err2str(code));
    rd_kafka_destroy(c->client.handle);
    c->closed = true;
}

static void consumer_destroy(void *pointer)
{
    struct consumer *c = pointer;
    g_free(c->group);
    g_free(c->problem);
    g_free(c);
}

void consumer_free(struct consumer *c)
{
    kafka_alarm_free(c->alarm);
    g_ptr_array_unref(c->partitions);
    timer_free(c->timer);
    c->client.owner = NULL;
    /* Closing can block for as long as the group's coordinator is gone, so it has a thread that can be left behind. */
    static const struct task_calls calls = {"kafka-close", client_close, NULL, consumer_destroy};
    struct task *task = task_start(c->context->loop, &calls, c);
    for (int64_t deadline = clock_ms() + CLOSE_TIMEOUT_MS; !c->closed && clock_ms() < deadline;)
        g_usleep(1000);
    if (!c->closed)
        log_warning("the coordinator of the Kafka group %s does not answer, so some messages may be done twice",
                    c->group);
    task_stop(task);
}

bool consumer_has_joined(const struct consumer *c)
{
    return c->joined;
}

const char *consumer_problem(const struct consumer *c)
{
    if (c->client.fatal)
        return c->client.last_error;
    return clock_ms() < c->problem_until_ms ? c->problem : NULL;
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
            !rd_kafka_get_watermark_offsets(c->client.handle, c->topic, (int32_t)i, &low, &high))
            backlog += MAX(high - partition->next, 0) + partition->slots.length;
    }
    return backlog;
}
