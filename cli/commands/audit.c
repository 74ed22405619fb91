#include "cli/audit/report.h"
#include "cli/command.h"

#include <unistd.h>

enum { SEARCH_MS = 3000, THOROUGH_SEARCH_MS = 600000 };

static bool audit(struct invocation *call, GError **error)
{
    gboolean all = FALSE, fix = FALSE, as_json = FALSE, keys = FALSE;
    g_autofree char *tables = NULL;
    const GOptionEntry options[] = {
        {"table", 0, 0, G_OPTION_ARG_STRING, &tables, "Only the keys of this table, or of this glob", "DB.TABLE"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "Check every key, not a sample", NULL},
        {"fix", 0, 0, G_OPTION_ARG_NONE, &fix, "Remove the stale keys that a rule names", NULL},
        {"keys", 0, 0, G_OPTION_ARG_NONE, &keys, "List the stale keys", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print the findings as JSON", NULL},
        {0}};
    g_autoptr(Ruleset) rules = command_parse(call, options, error) ? command_load(call, SETTINGS_ALL, error) : NULL;
    if (!rules)
        return false;
    struct audit_options chosen = {tables, .all = all, .fix = fix, .search_ms = all ? THOROUGH_SEARCH_MS : SEARCH_MS,
                                   .progress = isatty(STDERR_FILENO) ? audit_progress_show : NULL};
    g_auto(Audit) result = {0};
    bool done = audit_run(&result, call->loop, rules, &chosen, error);
    if (chosen.progress)
        audit_progress_show(NULL, 0);
    if (!done)
        return false;
    json_auto_t *json = as_json ? audit_to_json(&result, keys) : NULL;
    if (json && json_dumpf(json, stdout, JSON_INDENT(2)) == 0)
        putchar('\n');
    else
        audit_print(&result, keys);
    return !result.families->len || ((struct family *)result.families->pdata[0])->verdict >= FAMILY_OK;
}

const struct command AUDIT_COMMAND = {
    "audit", NULL, "Compare cached values with their rows: find stale keys, wrong rules and missing ones.",
    "unstale audit --table shop.products", audit};
