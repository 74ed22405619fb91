#include "cli/command.h"
#include "cli/status/control.h"

#include <unistd.h>

enum { STATUS_TIMEOUT_MS = 500 };

static void progress_show(const char *state_dir)
{
    json_auto_t *report = control_ask(state_dir, "status", STATUS_TIMEOUT_MS, NULL);
    double lag_s = 0, progress = 0, pending = 0, removed = 0, second_deletes = 0;
    if (json_unpack(report, "{sF sF s{sF sF sF}}", "lag_seconds", &lag_s, "second_deletes_pending", &second_deletes,
                    "sweeps", "progress", &progress, "pending", &pending, "keys_removed", &removed) != 0)
        return;
    if (pending > 0)
        fprintf(stderr, "sweeping: %.0f%%, %.0f patterns pending, %.0f keys removed\033[K\r", 100 * progress, pending,
                removed);
    else
        fprintf(stderr, "lag %.1f s, %.0f second deletes pending\033[K\r", lag_s, second_deletes);
}

static bool wait_until_settled(struct invocation *call, GError **error)
{
    g_autofree char *given = NULL;
    const GOptionEntry options[] = {
        {"timeout", 0, 0, G_OPTION_ARG_STRING, &given, "Give up after this long (default: 30s)", "DURATION"}, {0}};
    g_autofree char *state_dir = command_parse(call, options, error) ? settings_state_dir(call->path, error) : NULL;
    const char *timeout = given ? given : "30s";
    int64_t timeout_ms = 0;
    if (!state_dir)
        return false;
    if (!duration_parse(timeout, &timeout_ms))
        return fail(error, ERROR_SETTINGS, "--timeout takes a number with a unit, such as 500ms, 30s or 5m; not \"%s\"",
                    timeout);
    bool terminal = isatty(STDERR_FILENO);
    json_auto_t *answer = control_ask_showing(state_dir, "wait", timeout_ms, terminal ? progress_show : NULL, error);
    if (terminal)
        fputs("\033[K", stderr);
    const char *refusal = json_string_value(json_object_get(answer, "refusal"));
    if (error_is(*error, ERROR_DOWN)) {
        g_clear_error(error);
        return fail(error, ERROR_FAILED, "some keys are still not removed after %s; `unstale status` tells why",
                    timeout);
    }
    return answer && (!refusal || fail(error, ERROR_FAILED, "%s", refusal));
}

const struct command WAIT_COMMAND = {"wait", NULL,
                                     "Return once the keys of all that is committed by now have been removed.",
                                     "mysql < migration.sql && unstale wait --timeout 1m", wait_until_settled};
