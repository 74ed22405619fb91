#include "cli/status/metrics.h"

#include "invalidator/engine/engine.h"

// clang-format off
const struct metric METRICS[] = {
    {"unstale_healthy", "gauge", NULL, "healthy", NULL, NULL, "1 if `unstale status` would report no problem."},
    {"unstale_active", "gauge", NULL, "active", NULL, NULL, "1 on the active instance, 0 on a standby."},
    {"unstale_lag_seconds", "gauge", NULL, "lag_seconds", NULL, NULL, "The age of the oldest committed change whose first removal is not done."},
    {"unstale_binlog_behind_bytes", "gauge", "binlog", "bytes_behind", NULL, NULL, "Binlog that has not been read yet."},
    {"unstale_binlog_older_files", "gauge", "binlog", "older_files", NULL, NULL, "Binlog files that a purge takes before the oldest one still needed."},
    {"unstale_binlog_retention_seconds", "gauge", "binlog", "retention_seconds", NULL, NULL, "How long the server keeps its binlog; 0 is for ever."},
    {"unstale_commit_to_removal_seconds", "histogram", NULL, "latency", NULL, NULL, "From the oldest commit in a batch to its first removal, for every action and for sweeps."},
    {"unstale_rule_rows_total", "counter", "rules", "rows", "rule", "name", "Row changes that the rule acted on."},
    {"unstale_rule_keys_total", "counter", "rules", "keys", "rule", "name", "Keys and other actions that it made of them, or that a scan found for it."},
    {"unstale_rule_hits_total", "counter", "rules", "hits", "rule", "name", "Keys and fields that were there to be removed."},
    {"unstale_rule_skips_total", "counter", "rules", "skips", "rule", "name", "Keys left out for a NULL, for protect or for sweep: off."},
    {"unstale_rule_sweeps_total", "counter", "rules", "sweeps", "rule", "name", "Sweeps of its keys, one for each pattern in a pass."},
    {"unstale_rule_lag_seconds", "gauge", "rules", "lag_seconds", "rule", "name", "The lag of this rule alone."},
    {"unstale_rule_lookup_fallbacks_total", "counter", "rules", "lookup_fallbacks", "rule", "name", "Changes that were swept for because a lookup could not be made."},
    {"unstale_rule_audit_checked_total", "counter", "rules", "audit_checked", "rule", "name", "Its keys that background audits have compared with their rows."},
    {"unstale_rule_audit_stale_total", "counter", "rules", "audit_stale", "rule", "name", "Those of them that were stale."},
    {"unstale_lookup_queries_total", "counter", "lookups", "queries", NULL, NULL, "Queries for joins, cascades and partial row images."},
    {"unstale_lookup_seconds_total", "counter", "lookups", "seconds", NULL, NULL, "The time that they took."},
    {"unstale_broken_rules", "gauge", NULL, "broken_rules", NULL, NULL, "Rules that name a table or column that is gone."},
    {"unstale_sent_total", "counter", NULL, "sent", NULL, NULL, "Keys and other actions sent, second deletes and re-reads included."},
    {"unstale_failed_batches_total", "counter", NULL, "failed_batches", NULL, NULL, "Batches that Redis did not take, and that became owed."},
    {"unstale_rejected_batches_total", "counter", NULL, "rejected_batches", NULL, NULL, "Batches with an action that can never succeed."},
    {"unstale_second_deletes_pending", "gauge", NULL, "second_deletes_pending", NULL, NULL, "Keys in memory that wait for their second delete."},
    {"unstale_owed_ranges", "gauge", NULL, "owed_ranges", NULL, NULL, "Ranges of the binlog that are still to be read again."},
    {"unstale_sweeps_pending", "gauge", "sweeps", "pending", NULL, NULL, "Patterns that wait for a sweep or are in one."},
    {"unstale_sweep_passes_total", "counter", "sweeps", "passes", NULL, NULL, "Finished scans."},
    {"unstale_sweep_keys_removed_total", "counter", "sweeps", "keys_removed", NULL, NULL, "Keys that sweeps acted on."},
    {"unstale_sweep_keys_left_total", "counter", "sweeps", "keys_left", NULL, NULL, "Keys that a sweep left because they only nearly matched."},
    {"unstale_index_keys", "gauge", "index", "keys", NULL, NULL, "Keys in the key indexes."},
    {"unstale_index_bytes", "gauge", "index", "bytes", NULL, NULL, "Memory that the key indexes take."},
    {"unstale_index_unindexed_patterns", "gauge", "index", "unindexed_patterns", NULL, NULL, "Globs of delete_matching that cost a scan just now."},
    {"unstale_index_lookups_total", "counter", "index", "lookups", NULL, NULL, "Patterns that a key index answered, second deletes included."},
    {"unstale_index_loads_total", "counter", "index", "loads", NULL, NULL, "Times that the index of a primary has begun to load."},
    {"unstale_target_up", "gauge", "targets", "up", "target", "name", "1 if every primary of the target answers."},
    {"unstale_server_up", "gauge", "servers", "up", "server", "address", "1 if the source or replica answers."},
    {"unstale_server_behind_seconds", "gauge", "servers", "behind_seconds", "server", "address", "How long a replica has lacked something that the source shows."},
    {"unstale_kafka_delivered_total", "counter", "kafka", "delivered", NULL, NULL, "Messages that reached the retry topic."},
    {"unstale_kafka_undelivered_total", "counter", "kafka", "undelivered", NULL, NULL, "Messages that Kafka did not take."},
    {"unstale_kafka_dead_letters_total", "counter", "kafka", "dead_letters", NULL, NULL, "Messages that reached the dead-letter topic."},
    {"unstale_worker_messages_total", "counter", "worker", "messages", NULL, NULL, "Messages that the worker has finished."},
    {"unstale_worker_keys_total", "counter", "worker", "keys", NULL, NULL, "Keys and other actions in the messages that it has read."},
    {"unstale_worker_retries_total", "counter", "worker", "retries", NULL, NULL, "Times that it has had to wait and try a message again."},
    {"unstale_worker_backlog", "gauge", "worker", "backlog", NULL, NULL, "Unfinished messages in the worker's partitions."},
    {0},
};
// clang-format on

static double number_of(const json_t *value)
{
    return json_is_boolean(value) ? json_is_true(value) : json_number_value(value);
}

static void histogram_add(GString *out, const char *name, const json_t *histogram)
{
    double count = 0;
    for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
        g_autofree char *bound = i < LATENCY_BUCKETS ? g_strdup_printf("%g", LATENCY_BOUNDS_S[i]) : g_strdup("+Inf");
        count += number_of(json_array_get(json_object_get(histogram, "buckets"), i));
        g_string_append_printf(out, "%s_bucket{le=\"%s\"} %.15g\n", name, bound, count);
    }
    g_string_append_printf(out, "%s_sum %.15g\n%s_count %.15g\n", name, number_of(json_object_get(histogram, "sum")),
                           name, count);
}

static void labelled_add(GString *out, const struct metric *metric, const json_t *item)
{
    g_autoptr(GString) label = g_string_new(json_string_value(json_object_get(item, metric->label_field)));
    g_string_replace(label, "\\", "\\\\", 0);
    g_string_replace(label, "\"", "\\\"", 0);
    g_string_replace(label, "\n", "\\n", 0);
    g_string_append_printf(out, "%s{%s=\"%s\"} %.15g\n", metric->name, metric->label, label->str,
                           number_of(json_object_get(item, metric->field)));
}

GString *metrics_format(const json_t *report)
{
    GString *out = g_string_new(NULL);
    for (const struct metric *metric = METRICS; metric->name; metric++) {
        const json_t *section = metric->section ? json_object_get(report, metric->section) : report;
        const json_t *value = json_object_get(metric->label ? json_array_get(section, 0) : section, metric->field);
        if (!value)
            continue;
        g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                               metric->type);
        for (size_t i = 0; metric->label && i < json_array_size(section); i++)
            labelled_add(out, metric, json_array_get(section, i));
        if (g_str_equal(metric->type, "histogram"))
            histogram_add(out, metric->name, value);
        else if (!metric->label)
            g_string_append_printf(out, "%s %.15g\n", metric->name, number_of(value));
    }
    return out;
}
