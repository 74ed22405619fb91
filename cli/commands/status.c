#include "base/log.h"
#include "cli/command.h"
#include "cli/status/control.h"
#include "retry/offsets.h"

enum { STATUS_TIMEOUT_MS = 5000, KAFKA_GROUP_TIMEOUT_MS = 2000 };

static double number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static const char *text(const json_t *object, const char *name)
{
    const char *value = json_string_value(json_object_get(object, name));
    return value ? value : "";
}

/* It may hold text from a server. */
static void line_print(const char *label, const char *value)
{
    g_autofree char *printable = text_one_line(value);
    printf("%-16s%s\n", label, printable);
}

static void log_print(const json_t *report)
{
    const json_t *position = json_object_get(report, "position"), *log = json_object_get(report, "binlog");
    if (text(position, "file")[0])
        printf("%-16s%s:%.0f\n", "position", text(position, "file"), number(position, "offset"));
    if (text(position, "gtids")[0])
        line_print("GTIDs", text(position, "gtids"));
    printf("%-16s%.1f s, %.0f bytes\n", "lag", number(report, "lag_seconds"), number(log, "bytes_behind"));
    double retention_s = number(log, "retention_seconds"), unit_s = retention_s >= 172800 ? 86400
                                                                    : retention_s >= 7200 ? 3600
                                                                                          : 60;
    g_autofree char *kept = retention_s > 0
                                ? g_strdup_printf("%.3g %s", retention_s / unit_s,
                                                  unit_s > 3600 ? "days"
                                                  : unit_s > 60 ? "hours"
                                                                : "minutes")
                                : g_strdup(json_object_get(log, "retention_seconds") ? "unlimited" : "not known");
    if (log)
        printf("%-16sretention: %s; oldest file: %s; files to go before the one still needed: %.0f\n", "purge", kept,
               text(log, "oldest_file"), number(log, "older_files"));
}

static void work_print(const json_t *report)
{
    const json_t *sweeps = json_object_get(report, "sweeps"), *servers = json_object_get(report, "servers");
    printf("%-16s%.0f keys pending\n%-16sranges to read again: %.0f\n", "second deletes",
           number(report, "second_deletes_pending"), "owed", number(report, "owed_ranges"));
    printf("%-16s%.0f pending", "sweeps", number(sweeps, "pending"));
    if (number(sweeps, "progress") > 0)
        printf(" (the current pass is at %.0f%%)", 100 * number(sweeps, "progress"));
    printf(", %.0f passes done, %.0f keys removed\n", number(sweeps, "passes"), number(sweeps, "keys_removed"));
    const json_t *lookups = json_object_get(report, "lookups");
    if (number(lookups, "queries") || number(lookups, "fallbacks"))
        printf("%-16s%.0f queries in %.1f s, %.0f changes swept for instead\n", "lookups", number(lookups, "queries"),
               number(lookups, "seconds"), number(lookups, "fallbacks"));
    for (size_t i = 1; i < json_array_size(servers); i++)
        printf("%-16s%s, %.1f s behind\n", "replica", text(json_array_get(servers, i), "address"),
               number(json_array_get(servers, i), "behind_seconds"));
}

static void index_print(const json_t *index)
{
    const json_t *patterns = json_object_get(index, "patterns");
    if (json_array_size(patterns))
        printf("%-16s%.0f keys in %.1f MB, %.0f lookups\n", "key index", number(index, "keys"),
               number(index, "bytes") / (1 << 20), number(index, "lookups"));
    for (size_t i = 0; i < json_array_size(patterns); i++) {
        const json_t *pattern = json_array_get(patterns, i);
        g_autofree char *line =
            g_strdup_printf("'%s' in \"%s\" %s%s", text(pattern, "pattern"), text(pattern, "target"),
                            text(pattern, "reason")[0] ? "costs a scan: " : "is indexed", text(pattern, "reason"));
        line_print("pattern", line);
    }
}

static void report_print(const json_t *report)
{
    const json_t *kafka = json_object_get(report, "kafka"), *problems = json_object_get(report, "problems"),
                 *rules = json_object_get(report, "rules");
    printf("%-16s%s, %s\n%-16s%s\n", "state", text(report, "state"),
           json_array_size(problems) ? "NOT healthy" : "healthy", "role", text(report, "role"));
    for (size_t i = 0; i < json_array_size(problems); i++)
        line_print("problem", json_string_value(json_array_get(problems, i)));
    if (json_object_get(report, "sweeps")) {
        log_print(report);
        work_print(report);
        index_print(json_object_get(report, "index"));
    }
    if (json_is_number(json_object_get(kafka, "backlog")))
        printf("%-16s%.0f messages\n", "Kafka backlog", number(kafka, "backlog"));
    else if (kafka)
        line_print("Kafka backlog", text(kafka, "problem"));
    g_autofree char *error =
        g_strdup_printf("%s (%.0f s ago)", text(report, "last_error"), number(report, "last_error_seconds_ago"));
    line_print("last error", text(report, "last_error")[0] ? error : "none");
    printf("\n%12s %12s %12s %12s %8s %8s  rule\n", "rows", "keys", "hits", "skips", "sweeps", "lag");
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);
        printf("%12.0f %12.0f %12.0f %12.0f %8.0f %6.1f s  %s\n", number(rule, "rows"), number(rule, "keys"),
               number(rule, "hits"), number(rule, "skips"), number(rule, "sweeps"), number(rule, "lag_seconds"),
               text(rule, "name"));
    }
}

/* Asked here rather than by the sidecar, which has no reason to hold a consumer open. */
static void backlog_add(const char *path, json_t *kafka)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_load(path, SETTINGS_WORKER, &error);
    log_configure(LEVEL_ERROR, false);
    int64_t backlog = settings && kafka_check(&settings->kafka, &error)
                          ? kafka_backlog(settings, KAFKA_GROUP_TIMEOUT_MS, &error)
                          : -1;
    json_object_set_new(kafka, "backlog", error ? json_null() : json_integer(backlog));
    if (error)
        json_object_set_new(kafka, "problem", json_sprintf("not known: %s", error->message));
}

static bool status(struct invocation *call, GError **error)
{
    gboolean as_json = FALSE;
    const GOptionEntry options[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print it as JSON", NULL}, {0}};
    g_autofree char *state_dir = command_parse(call, options, error) ? settings_state_dir(call->path, error) : NULL;
    json_auto_t *report = state_dir ? control_ask(state_dir, "status", STATUS_TIMEOUT_MS, error) : NULL;
    if (!report)
        return false;
    if (json_object_get(report, "kafka"))
        backlog_add(call->path, json_object_get(report, "kafka"));
    if (as_json && json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) == 0)
        putchar('\n');
    else
        report_print(report);
    return json_is_true(json_object_get(report, "healthy"));
}

const struct command STATUS_COMMAND = {"status", NULL,
                                       "Show how the sidecar is doing; the exit status is 0 only if it is healthy.",
                                       "unstale status --json", status};
