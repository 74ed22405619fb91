#include "base/log.h"
#include "cli/command.h"
#include "cli/status/http.h"
#include "cli/status/report.h"

static json_t *on_report(void *worker)
{
    return worker_report(worker);
}

static bool retry(struct invocation *call, GError **error)
{
    g_autoptr(Ruleset) rules = command_parse(call, NULL, error) ? command_load(call, SETTINGS_WORKER, error) : NULL;
    struct worker *worker = rules ? worker_new(call->loop, rules, false, error) : NULL;
    if (!worker)
        return false;
    /* A file that a sidecar uses too has given `http` to the sidecar. */
    const struct settings *settings = rules->settings;
    const GPtrArray *addresses =
        settings->retry_http->len || settings->mysql_node ? settings->retry_http : settings->http;
    if (!addresses->len && settings->http->len)
        log_info("http is the sidecar's listener; set retry_http for this worker's metrics");
    struct service service = {.loop = call->loop, .report = on_report, .data = worker};
    struct http *http = NULL;
    bool listening = http_start(&service, addresses, &http, error);
    if (listening)
        service_run(&service);
    g_clear_pointer(&http, http_stop);
    worker_free(worker);
    return listening;
}

const struct command RETRY_COMMAND = {"retry", NULL, "Finish the removals that failed, from the Kafka topic.",
                                      "unstale retry -c unstale.yaml", retry};
