#include "cli/status/report.h"

#include "base/clock.h"
#include "base/log.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/sidecar/lag.h"

enum { MAX_REPLICA_BEHIND_MS = 60000 };

/* Servers supply parts of these texts. */
static json_t *text_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

G_GNUC_PRINTF(2, 3) static void problem_add(json_t *report, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    json_array_append_new(json_object_get(report, "problems"), text_json(text));
}

/* Returns how many have a primary that is down. */
static unsigned targets_add(json_t *report, const GPtrArray *targets)
{
    json_t *list = json_array();
    unsigned down = 0;
    for (guint i = 0; i < targets->len; i++) {
        const struct target *target = targets->pdata[i];
        struct target_health health = target_health(target);
        json_array_append_new(list, json_pack("{ss sb si si}", "name", target->name, "up", !health.down, "primaries_up",
                                              health.up, "primaries_down", health.down));
        if (health.down)
            problem_add(report, "Redis target \"%s\" at %s is down: %s", target->name, health.where, health.problem);
        down += health.down > 0;
    }
    json_object_set_new(report, "targets", list);
    return down;
}

static json_t *indexes_json(const GPtrArray *targets, uint64_t lookups)
{
    json_t *patterns = json_array();
    json_int_t unindexed = 0;
    struct index_status sum = {0};
    for (guint i = 0; i < targets->len; i++) {
        struct target *target = targets->pdata[i];
        struct index_status index = target->calls->index_status(target);
        for (guint j = 0; j < index.patterns->len; j++) {
            const struct indexed_pattern *pattern = &g_array_index(index.patterns, struct indexed_pattern, j);
            g_autofree char *title = text_printable(pattern->title);
            json_array_append_new(patterns,
                                  json_pack("{ss ss sb so}", "target", target->name, "pattern", title, "indexed",
                                            !pattern->obstacle, "reason", text_json(pattern->obstacle)));
            unindexed += pattern->obstacle != NULL;
        }
        g_array_unref(index.patterns);
        sum.keys += index.keys;
        sum.bytes += index.bytes;
        sum.loads += index.loads;
    }
    return json_pack("{so sI sI sI sI sI}", "patterns", patterns, "unindexed_patterns", unindexed, "keys",
                     (json_int_t)sum.keys, "bytes", (json_int_t)sum.bytes, "loads", (json_int_t)sum.loads, "lookups",
                     (json_int_t)lookups);
}

static json_t *report_new(const char *role, bool ready, const struct producer *producer)
{
    int64_t age_ms = 0;
    g_autofree char *error = log_last_error(&age_ms);
    json_t *report = json_pack("{ss ss sb s[] so so}", "version", UNSTALE_VERSION, "role", role, "ready", ready,
                               "problems", "last_error", text_json(error), "last_error_seconds_ago",
                               error ? json_integer(age_ms / 1000) : json_null());
    struct producer_counts sent = producer ? producer_counts(producer) : (struct producer_counts){0};
    if (producer)
        json_object_set_new(report, "kafka",
                            json_pack("{sI sI sI sI}", "delivered", (json_int_t)sent.delivered, "dead_letters",
                                      (json_int_t)sent.dead_letters, "undelivered", (json_int_t)sent.lost,
                                      "waiting_bytes", (json_int_t)sent.waiting_bytes));
    return report;
}

static json_t *report_end(json_t *report, const char *state)
{
    json_object_set_new(report, "state", json_string(state));
    json_object_set_new(report, "healthy", json_boolean(!json_array_size(json_object_get(report, "problems"))));
    return report;
}

static json_t *rules_json(const struct ruleset *rules, const struct lag *lag)
{
    json_t *list = json_array();
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule_counters *c = rules->rules[i].counters;
        uint64_t rows = c->rows + c->implied_rows, keys = c->keys + c->implied_keys + c->found,
                 hits = c->hits + c->found;
        json_array_append_new(list, json_pack("{ss sI sI sI sI sI sI sf}", "name", rules->rules[i].name, "rows",
                                              (json_int_t)rows, "keys", (json_int_t)keys, "hits", (json_int_t)hits,
                                              "skips", (json_int_t)c->skips, "sweeps", (json_int_t)c->sweeps,
                                              "lookup_fallbacks", (json_int_t)c->fallbacks, "lag_seconds",
                                              lag->rule_ms ? (double)lag->rule_ms[i] / 1000 : 0));
        if (rules->settings->audit_interval_ms != OFF)
            json_object_update_new(json_array_get(list, i),
                                   json_pack("{sI sI sI sI}", "audit_checked", (json_int_t)c->audits.checked,
                                             "audit_stale", (json_int_t)c->audits.stale, "last_audit_checked",
                                             (json_int_t)c->last_audit.checked, "last_audit_stale",
                                             (json_int_t)c->last_audit.stale));
    }
    return list;
}

static void engine_add(json_t *report, const struct engine_status *engine)
{
    json_t *latencies = json_array(), *servers = json_array();
    for (size_t i = 0; i <= LATENCY_BUCKETS; i++)
        json_array_append_new(latencies, json_integer((json_int_t)engine->latencies.buckets[i]));
    for (unsigned i = 0; i < engine->server_count; i++) {
        struct server_status server = engine->servers[i];
        json_array_append_new(servers, json_pack("{ss sb sf}", "address", server.label, "up", !server.problem,
                                                 "behind_seconds", (double)server.behind_ms / 1000));
        if (!i && server.problem)
            problem_add(report, "second deletes and sweeps wait for %s to say what is visible: %s", server.label,
                        server.problem);
        else if (server.problem)
            problem_add(report, "replica %s is unreachable: %s", server.label, server.problem);
        else if (server.behind_ms > MAX_REPLICA_BEHIND_MS)
            problem_add(report, "replica %s is %ld s behind", server.label, server.behind_ms / 1000);
    }
    json_object_update_new(
        report, json_pack("{sI si sI sI sI so s{sosf} s{si sf sI sI sI sI}}", "second_deletes_pending",
                          (json_int_t)engine->second_deletes, "owed_ranges", engine->owed_ranges, "sent",
                          (json_int_t)engine->sent, "failed_batches", (json_int_t)engine->failed, "rejected_batches",
                          (json_int_t)engine->rejected, "servers", servers, "latency", "buckets", latencies, "sum",
                          engine->latencies.sum_s, "sweeps", "pending", engine->sweeps_pending, "progress",
                          engine->sweep_progress, "passes", (json_int_t)engine->sweep_passes, "keys_scanned",
                          (json_int_t)engine->swept.scanned, "keys_removed", (json_int_t)engine->swept.removed,
                          "keys_left", (json_int_t)engine->swept.left));
}

static const char *pipeline_add(json_t *report, const struct pipeline *pipeline, const struct lag *lag)
{

    const struct stream_state *read = pipeline_read(pipeline);
    const struct log_report *log = &pipeline->monitor->report;
    const struct engine_status status = engine_status(pipeline->engine), *engine = &status;
    bool behind = log->head && !position_covers(read->done, log->head), silent = stream_is_silent(pipeline);
    int64_t quiet_us = read->transaction.commit_us ? MAX(g_get_real_time() - read->transaction.commit_us, 0) : 0;
    int64_t max_lag_ms = pipeline->rules->settings->max_lag_ms;
    engine_add(report, engine);
    uint64_t fallbacks = 0;
    for (size_t i = 0; i < pipeline->rules->count; i++)
        fallbacks += pipeline->rules->rules[i].counters->fallbacks;
    json_object_set_new(report, "lookups",
                        json_pack("{sI sf sI}", "queries", (json_int_t)pipeline->rules->lookups->queries, "seconds",
                                  (double)pipeline->rules->lookups->query_us / G_USEC_PER_SEC, "fallbacks",
                                  (json_int_t)fallbacks));
    json_object_set_new(report, "index", indexes_json(pipeline->options.world.targets, engine->index_lookups));
    json_object_update_new(report, json_pack("{so so sf si}", "position", position_to_json(read->done), "settled",
                                             position_to_json(pipeline_settled(pipeline)), "lag_seconds",
                                             (double)lag->ms / 1000, "broken_rules",
                                             pipeline->rule_errors ? pipeline->rule_errors->len : 0));
    if (log->head)
        json_object_set_new(report, "binlog",
                            json_pack("{sI ss si so*}", "bytes_behind", (json_int_t)(behind ? log->bytes_behind : 0),
                                      "oldest_file", log->oldest_file, "older_files", log->older_files,
                                      "retention_seconds",
                                      log->retention_s < 0 ? NULL : json_integer(log->retention_s)));
    if (log->problem)
        problem_add(report, "%s", log->problem);
    for (guint i = 0; pipeline->rule_errors && i < pipeline->rule_errors->len; i++)
        problem_add(report, "%s", g_array_index(pipeline->rule_errors, struct rule_error, i).text);
    for (const struct rule *rule = pipeline->rules->rules; rule < pipeline->rules->rules + pipeline->rules->count;
         rule++) {
        if (rule->counters->last_audit.stale)
            problem_add(report, "the last audit found stale keys of rule %s: %lu; run `unstale audit`", rule->name,
                        rule->counters->last_audit.stale);
        if (rule->counters->last_audit.wrong)
            problem_add(report, "the last audit found that rule %s is wrong; run `unstale audit`", rule->name);
        if (rule->counters->undecided)
            problem_add(
                report,
                "a sweep for rule %s left %lu keys that may be stale; see \"Keys that nearly match\" in docs/rules.md",
                rule->name, rule->counters->undecided);
    }
    if (pipeline->options.world.store->failing)
        problem_add(report, "the checkpoint cannot be written to %s", pipeline->rules->settings->state_dir);
    if (engine->refusal)
        problem_add(report, "Redis has not taken some work, which is owed: %s", engine->refusal);
    if (!read->connected || silent)
        problem_add(report, !pipeline->ready  ? "it has not started to read the binlog yet"
                            : read->connected ? "nothing has been read from MySQL for a while"
                                              : "it is not connected to MySQL");
    if (max_lag_ms != OFF && lag->ms > max_lag_ms)
        problem_add(report, "the lag of %.1f s is over max_lag: %s", (double)lag->ms / 1000, lag->cause);
    if (!pipeline->ready)
        return "starting";
    if (!read->connected || silent || engine->refusal || engine->servers[0].problem)
        return "stuck";
    return behind || engine->pending_ranges || (quiet_us && quiet_us < G_USEC_PER_SEC) ? "streaming" : "idle";
}

json_t *sidecar_report(const struct sidecar *sidecar, const struct producer *producer)
{
    json_t *report = report_new(sidecar->pipeline ? "active" : "standby", sidecar->ready, producer);

    g_auto(Lag) lag = sidecar->pipeline ? lag_measure(sidecar->pipeline) : (struct lag){0};
    const char *state = sidecar->pipeline ? pipeline_add(report, sidecar->pipeline, &lag)
                        : sidecar->ready  ? "standby"
                                          : "starting";
    if (targets_add(report, sidecar->world.targets) && sidecar->pipeline && sidecar->ready)
        state = "stuck";
    json_object_set_new(report, "active", json_boolean(sidecar->pipeline));
    json_object_set_new(report, "rules", rules_json(sidecar->rules, &lag));
    return report_end(report, state);
}

json_t *worker_report(const struct worker *worker)
{
    const struct worker_context *context = &worker->context;
    json_t *report = report_new("worker", worker->ready, context->producer);
    int64_t backlog = 0;
    for (guint i = 0; i < worker->consumers->len; i++)
        backlog = MAX(backlog, consumer_backlog(worker->consumers->pdata[i]));
    json_object_set_new(report, "worker",
                        json_pack("{sI sI sI sI}", "messages", (json_int_t)context->done, "keys",
                                  (json_int_t)context->keys, "retries", (json_int_t)context->retries, "backlog",
                                  (json_int_t)backlog));
    g_autoptr(GPtrArray) problems = worker_problems(worker);
    for (guint i = 0; i < problems->len; i++)
        problem_add(report, "%s", (const char *)problems->pdata[i]);
    if (!worker->ready && !problems->len)
        problem_add(report, "it has not joined its Kafka consumer group yet");
    bool down = targets_add(report, context->targets) || problems->len;
    return report_end(report, !worker->ready ? "starting" : down ? "stuck" : backlog ? "streaming" : "idle");
}
