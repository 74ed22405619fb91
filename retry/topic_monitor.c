#include "retry/topic_monitor.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "retry/topics.h"

enum { HEALTHY_PAUSE_MS = 5000, FAILING_PAUSE_MS = 1000, LOG_AGAIN_MS = 60000 };
/* A new topic takes a moment to get leaders and to become known to every broker. */
enum { NEW_TOPIC_WAIT_MS = 3000, NEW_TOPIC_POLL_MS = 20 };

struct topic_monitor {
    /* The loop's */
    struct task *task;
    void (*found)(void *data); /* NULL once it has been called */
    void *data;

    /* The thread's */
    struct kafka_client client;
    char *topic, *dead_letter_topic;
    int64_t logged_ms;

    /* Written by the thread under the lock */
    GMutex lock;
    char *problem;
};

static bool topic_ensure(struct topic_monitor *m, struct cancel *cancel, const char *topic, int partitions,
                         GError **error)
{
    int count = topic_find(&m->client, topic, error);
    if (count != 0)
        return count > 0;
    if (!topic_create(&m->client, topic, partitions, false, error))
        return false;
    for (int64_t deadline = clock_ms() + NEW_TOPIC_WAIT_MS; clock_ms() < deadline;)
        if (topic_find(&m->client, topic, NULL) > 0 || !cancel_sleep(cancel, NEW_TOPIC_POLL_MS))
            break;
    count = topic_find(&m->client, topic, error);
    return count ? count > 0 : fail(error, ERROR_DOWN, "the brokers do not list the new Kafka topic %s yet", topic);
}

static void problem_set(struct topic_monitor *m, const char *problem)
{
    if (problem && (g_strcmp0(problem, m->problem) != 0 || clock_ms() - m->logged_ms >= LOG_AGAIN_MS)) {
        log_error("%s", problem);
        m->logged_ms = clock_ms();
    } else if (!problem && m->problem) {
        log_info("the Kafka topics %s and %s can be used now", m->topic, m->dead_letter_topic);
    }
    LOCK_FOR_BLOCK(&m->lock);
    g_free(m->problem);
    m->problem = g_strdup(problem);
}

static void monitor_run(struct task *task, void *pointer)
{
    struct topic_monitor *m = pointer;
    struct cancel *cancel = task_cancel(task);
    do {
        g_autoptr(GError) retry_error = NULL, dead_error = NULL;
        bool found = topic_ensure(m, cancel, m->topic, RETRY_TOPIC_PARTITIONS, &retry_error);
        if (!error_is(retry_error, ERROR_DOWN) && !cancel_requested(cancel))
            topic_ensure(m, cancel, m->dead_letter_topic, DEAD_LETTER_PARTITIONS, &dead_error);
        if (cancel_requested(cancel))
            return;
        g_autofree char *both =
            retry_error && dead_error ? g_strconcat(retry_error->message, "; also, ", dead_error->message, NULL) : NULL;
        problem_set(m, both ? both : retry_error ? retry_error->message : dead_error ? dead_error->message : NULL);
        if (found)
            task_wake(task);
    } while (cancel_sleep(cancel, m->problem ? FAILING_PAUSE_MS : HEALTHY_PAUSE_MS));
}

static void on_woken(void *pointer)
{
    struct topic_monitor *m = pointer;
    if (m->found)
        m->found(m->data);
    m->found = NULL;
}

static void monitor_destroy(void *pointer)
{
    struct topic_monitor *m = pointer;
    g_clear_pointer(&m->client.handle, rd_kafka_destroy);
    g_mutex_clear(&m->lock);
    g_free(m->topic);
    g_free(m->dead_letter_topic);
    g_free(m->problem);
    g_free(m);
}

struct topic_monitor *topic_monitor_new(struct event_base *loop, const struct kafka_settings *settings,
                                        void (*found)(void *data), void *data, GError **error)
{
    static const struct task_calls calls = {"kafka-topics", monitor_run, on_woken, monitor_destroy};
    struct topic_monitor *m = g_new(struct topic_monitor, 1);
    *m = (struct topic_monitor){.found = found,
                                .data = data,
                                .client = {.quiet = true},
                                .topic = g_strdup(settings->topic),
                                .dead_letter_topic = g_strdup(settings->dead_letter_topic)};
    g_mutex_init(&m->lock);
    if (!kafka_open(&m->client, RD_KAFKA_PRODUCER, kafka_conf_new(settings, NULL), error)) {
        monitor_destroy(m);
        return NULL;
    }
    m->task = task_start(loop, &calls, m);
    return m;
}

void topic_monitor_free(struct topic_monitor *m)
{
    task_stop(m->task);
}

char *topic_monitor_problem(struct topic_monitor *m)
{
    LOCK_FOR_BLOCK(&m->lock);
    return g_strdup(m->problem);
}
