#include "base/log.h"
#include "cli/check/findings.h"
#include "retry/client.h"

static void check_kafka(struct findings *f, const struct settings *settings)
{
    g_autoptr(GError) error = NULL;
    int64_t backlog = kafka_backlog(settings, &error);
    if (backlog >= 0)
        finding(f, VERDICT_OK, "Kafka topic %s, with %ld messages waiting", settings->kafka.topic, backlog);
    else if (error_is(error, ERROR_REFUSED))
        finding(f, VERDICT_NOTE,
                "Kafka has no topic %s yet; `run` creates it if the broker allows, else run: kafka-topics.sh --create "
                "--topic %s, and the same for %s",
                settings->kafka.topic, settings->kafka.topic, settings->kafka.dead_letter_topic);
    else
        finding(f, error_is(error, ERROR_SETTINGS) ? VERDICT_MISTAKE : VERDICT_PROBLEM,
                "%s; check that it is up, and kafka.brokers and kafka.properties", error->message);
}

static bool check(struct invocation *call, GError **error)
{
    gboolean offline = FALSE;
    const GOptionEntry options[] = {
        {"offline", 0, 0, G_OPTION_ARG_NONE, &offline, "Check only what needs no server", NULL}, {0}};
    g_autoptr(Ruleset) rules = command_parse(call, options, error) ? command_load(call, SETTINGS_ALL, error) : NULL;
    g_autoptr(GPtrArray) targets =
        rules ? redis_targets_new(call->loop, rules, error) : NULL; /* it connects only once the loop runs */
    if (!targets)
        return false;
    struct findings f = {0};
    finding(&f, VERDICT_OK, "the settings, with %zu rule%s", rules->count, rules->count == 1 ? "" : "s");
    if (offline)
        return true;
    log_configure(LEVEL_SILENT, false); /* all of it comes as findings */
    g_autoptr(Catalog) catalog = check_mysql(&f, rules);
    for (guint i = 0; i < targets->len; i++)
        check_redis(&f, targets->pdata[i], catalog);
    if (rules->settings->kafka.brokers->len)
        check_kafka(&f, rules->settings);
    log_configure(rules->settings->log_level, rules->settings->log_json);
    unsigned problems = f.counts[VERDICT_PROBLEM] + f.counts[VERDICT_MISTAKE];
    return !problems || fail(error, f.counts[VERDICT_MISTAKE] ? ERROR_SETTINGS : ERROR_FAILED, "%u problem%s to fix",
                             problems, problems == 1 ? "" : "s");
}

const struct command CHECK_COMMAND = {"check", NULL,
                                      "Test the settings, the servers and each rule, and say how to fix what is wrong.",
                                      "unstale check -c unstale.yaml", check};
