#include "cli/status/history.h"

#include "base/timer.h"

enum { SAMPLE_MS = 1000, MAX_SAMPLES = 300 };

struct history {
    struct service *service;
    struct timer *timer;
    json_t *json;
    double keys; /* at the last sample */
    int64_t sampled_ms;
};

static double number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static void sample_add(const struct history *history, const char *name, double value)
{
    json_t *samples = json_object_get(history->json, name);
    if (json_array_size(samples) == MAX_SAMPLES)
        json_array_remove(samples, 0);
    json_array_append_new(samples, json_real(value));
}

static void on_timer(void *pointer)
{
    struct history *history = pointer;
    json_auto_t *report = history->service->report(history->service->data);
    const json_t *worker = json_object_get(report, "worker"), *rules = json_object_get(report, "rules");
    double keys = number(worker, "keys");
    for (size_t i = 0; i < json_array_size(rules); i++)
        keys += number(json_array_get(rules, i), "keys");
    int64_t now = clock_ms();
    sample_add(history, "lag", worker ? number(worker, "backlog") : number(report, "lag_seconds"));
    sample_add(history, "rate", MAX(keys - history->keys, 0) * 1000 / (double)MAX(now - history->sampled_ms, 1));
    history->keys = keys;
    history->sampled_ms = now;
    timer_set(history->timer, SAMPLE_MS);
}

struct history *history_new(struct service *service)
{
    struct history *history = g_new(struct history, 1);
    *history = (struct history){service, timer_new(loop_clock(service->loop), on_timer, history),
                                json_pack("{s[] s[]}", "lag", "rate"), .sampled_ms = clock_ms()};
    timer_set(history->timer, SAMPLE_MS);
    return history;
}

void history_free(struct history *history)
{
    timer_free(history->timer);
    json_decref(history->json);
    g_free(history);
}

const json_t *history_json(const struct history *history)
{
    return history->json;
}
