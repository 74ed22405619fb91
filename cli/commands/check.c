#include "base/log.h"
#include "cli/check/findings.h"
#include "invalidator/source/lookups/judge.h"

/* A file with a kafka section and no mysql section is a retry worker's. */
static enum settings_scope scope_of(const char *path)
{
    g_autoptr(Settings) settings = settings_load(path, SETTINGS_WORKER, NULL);
    return settings && !settings->mysql_node ? SETTINGS_WORKER : SETTINGS_ALL;
}

static bool findings_conclude(const struct findings *f, GError **error)
{
    unsigned problems = f->counts[VERDICT_PROBLEM] + f->counts[VERDICT_MISTAKE];
    return !problems || fail(error, f->counts[VERDICT_MISTAKE] ? ERROR_SETTINGS : ERROR_FAILED, "%u problem%s to fix",
                             problems, problems == 1 ? "" : "s");
}

static bool check(struct invocation *call, GError **error)
{
    gboolean offline = FALSE;
    const GOptionEntry options[] = {
        {"offline", 0, 0, G_OPTION_ARG_NONE, &offline, "Check only what needs no server", NULL}, {0}};
    g_autoptr(Ruleset) rules =
        command_parse(call, options, error) ? command_load(call, scope_of(call->path), error) : NULL;
    g_autoptr(GPtrArray) targets =
        rules ? redis_targets_new(call->loop, rules, error) : NULL; /* it connects only once the loop runs */
    if (!targets)
        return false;
    struct findings f = {0};
    finding(&f, VERDICT_OK, "the settings, with %zu rule%s", rules->count, rules->count == 1 ? "" : "s");
    if (!rules->settings->mysql_node)
        finding(&f, VERDICT_NOTE,
                "there is no mysql section, so these settings serve `unstale retry` but not `unstale run`");
    check_templates(&f, rules);
    if (offline)
        return findings_conclude(&f, error);
    log_configure(LEVEL_SILENT, false); /* all of it comes as findings */
    g_autoptr(Catalog) catalog = rules->settings->mysql_node ? check_mysql(&f, rules) : NULL;
    struct key_judge *judge = judge_new(call->loop, rules);
    targets_set_judge(targets, judge);
    for (guint i = 0; i < targets->len; i++)
        check_redis(&f, targets->pdata[i], catalog);
    judge_free(judge);
    if (catalog && !f.counts[VERDICT_PROBLEM] && !f.counts[VERDICT_MISTAKE])
        check_values(&f, call->loop, rules);
    if (rules->settings->kafka.brokers->len)
        check_kafka(&f, rules->settings);
    log_configure(rules->settings->log_level, rules->settings->log_json);
    return findings_conclude(&f, error);
}

const struct command CHECK_COMMAND = {"check", NULL,
                                      "Test the settings, the servers and each rule, and say how to fix what is wrong.",
                                      "unstale check -c unstale.yaml", check};
