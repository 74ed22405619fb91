#include "cli/command.h"
#include "cli/monitor/control.h"
#include "cli/monitor/http.h"
#include "cli/monitor/report.h"
#include "cli/rehearsal.h"

struct running {
    struct sidecar *sidecar;
    struct producer *producer;
};

static void on_reload(void *running)
{
    sidecar_reload(((struct running *)running)->sidecar);
}

static json_t *on_report(void *pointer)
{
    struct running *running = pointer;
    return sidecar_report(running->sidecar, running->producer);
}

static bool sidecar_serve(struct event_base *loop, const struct ruleset *rules, struct running *running, GError **error)
{
    struct service service = {loop, on_reload, on_report, running};
    struct evhttp *http = NULL;
    struct control *control = control_start(&service, running->sidecar, error);
    bool served = control && http_start(&service, rules->settings->http, &http, error);
    if (served && !running->sidecar->error)
        service_run(&service);
    g_clear_pointer(&http, evhttp_free);
    g_clear_pointer(&control, control_stop);
    if (!served || !running->sidecar->error)
        return served;
    g_propagate_error(error, g_steal_pointer(&running->sidecar->error));
    return false;
}

static bool sidecar_run(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    struct running running = {0};
    if (rules->settings->kafka.brokers->len && !(running.producer = producer_new(loop, &rules->settings->kafka, error)))
        return false;
    running.sidecar =
        sidecar_new(loop, rules, running.producer ? producer_handoff(running.producer) : (struct handoff){0}, error);
    bool ran = running.sidecar && sidecar_serve(loop, rules, &running, error);
    g_clear_pointer(&running.sidecar, sidecar_free);
    g_clear_pointer(&running.producer, producer_free);
    return ran;
}

static bool run(struct invocation *call, GError **error)
{
    gboolean dry_run = FALSE;
    const GOptionEntry options[] = {
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Print the keys; touch neither Redis nor the checkpoint", NULL},
        {0}};
    g_autoptr(Ruleset) rules = command_parse(call, options, error) ? command_load(call, SETTINGS_ALL, error) : NULL;
    return rules && (dry_run ? rehearsal_run : sidecar_run)(call->loop, rules, error);
}

const struct command RUN_COMMAND = {"run", NULL, "Follow the binlog, and remove the keys of each changed row.",
                                    "unstale run -c unstale.yaml", run};
