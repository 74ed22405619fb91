#include "cli/command.h"
#include "cli/status/control.h"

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
    json_auto_t *answer = control_ask(state_dir, "wait", timeout_ms, error);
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
