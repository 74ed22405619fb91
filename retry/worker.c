#include "retry/worker.h"

#include "base/log.h"
#include "base/timer.h"
#include "invalidator/target/redis/redis.h"

enum { START_POLL_MS = 20, START_RETRY_MS = 1000, DENIED_PATIENCE_MS = 10 * 60000 };

/* Subscribes only once the topic exists, because a group that subscribes earlier takes long to notice it. */
static void on_timer(void *pointer)
{
    struct worker *w = pointer;
    g_autoptr(GError) error = NULL;
    while (producer_has_topic(w->context.producer) && w->consumers->len < w->context.targets->len && !error) {
        struct consumer *consumer = consumer_subscribe(&w->context, (int)w->consumers->len, &error);
        if (consumer)
            g_ptr_array_add(w->consumers, consumer);
        else
            log_error("%s", error->message);
    }
    g_free(w->subscribe_problem);
    w->subscribe_problem = error ? g_strdup(error->message) : NULL;
    w->ready = w->consumers->len == w->context.targets->len;
    for (guint i = 0; i < w->consumers->len; i++)
        w->ready &= consumer_has_joined(w->consumers->pdata[i]);
    if (w->ready)
        log_info("ready: draining the Kafka topic %s", w->context.rules->settings->kafka.topic);
    else
        timer_set(w->timer, error ? START_RETRY_MS : START_POLL_MS);
}

struct worker *worker_new(struct event_base *loop, const struct ruleset *rules, bool dead_letters, GError **error)
{
    struct worker *w = g_new(struct worker, 1);
    *w = (struct worker){.context = {.loop = loop, .rules = ruleset_ref(rules)},
                         .consumers = g_ptr_array_new_with_free_func((GDestroyNotify)consumer_free),
                         .timer = timer_new(loop_clock(loop), on_timer, w)};
    w->context.patience_ms = dead_letters ? 0 : DENIED_PATIENCE_MS;
    struct consumer *consumer = NULL;
    if (!(w->context.targets = redis_targets_new(loop, rules, error)) ||
        !(w->context.producer = producer_new(loop, &rules->settings->kafka, error)) ||
        (dead_letters && !(consumer = consumer_of_dead_letters(&w->context, error)))) {
        worker_free(w);
        return NULL;
    }
    w->context.engine =
        engine_new(&(struct engine_options){loop_clock(loop), .targets = w->context.targets, .selection = SELECT_ALL});
    if (dead_letters)
        g_ptr_array_add(w->consumers, consumer);
    else
        timer_set(w->timer, 0);
    return w;
}

GPtrArray *worker_problems(const struct worker *w)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    char *of_producer = producer_problem(w->context.producer);
    if (of_producer)
        g_ptr_array_add(problems, of_producer);
    if (w->subscribe_problem)
        g_ptr_array_add(problems, g_strdup(w->subscribe_problem));
    for (guint i = 0; i < w->consumers->len; i++) {
        const char *of_consumer = consumer_problem(w->consumers->pdata[i]);
        if (of_consumer)
            g_ptr_array_add(problems, g_strdup(of_consumer));
    }
    return problems;
}

void worker_free(struct worker *w)
{
    g_ptr_array_unref(w->consumers);
    g_clear_pointer(&w->context.engine, engine_close);
    g_clear_pointer(&w->context.targets, g_ptr_array_unref);
    g_clear_pointer(&w->context.producer, producer_free);
    g_free(w->subscribe_problem);
    ruleset_unref(w->context.rules);
    timer_free(w->timer);
    g_free(w);
}
