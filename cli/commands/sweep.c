#include "base/clock.h"
#include "base/log.h"
#include "cli/inspect.h"
#include "cli/oneshot.h"
#include "cli/status/control.h"
#include "invalidator/rules/planner.h"
#include "invalidator/sidecar/state.h"

#include <unistd.h>

enum { SIDECAR_TIMEOUT_MS = 2000 };

/* A sweep needs only the columns' types, so it can do without MySQL. */
static struct catalog *catalog_get(const struct ruleset *rules, GError **error)
{
    g_auto(Preflight) preflight = {0};
    if (inspect_mysql(rules, NULL, &preflight, error))
        return g_steal_pointer(&preflight.catalog);
    struct catalog *saved = error_is(*error, ERROR_SETTINGS) ? NULL : state_read_catalog(rules->settings->state_dir);
    if (saved) {
        log_warning("%s; using the saved schema", (*error)->message);
        g_clear_error(error);
    }
    return saved;
}

static void on_patterns(void *data G_GNUC_UNUSED, const struct sweep_matcher *matcher)
{
    sweep_matcher_report(matcher);
}

static bool target_list(struct redis_target *target, const struct batch *batch, GError **error)
{
    g_autoptr(GString) sweeps = g_string_new(NULL);
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if (list->target == target->base.index && list->kind == LIST_SWEEPS)
            text_add(sweeps, text_from(list->ops, 0));
        else if (list->target == target->base.index)
            ops_print(NULL, text_from(list->ops, 0));
    }
    struct inspection listing = {ops_print, .patterns = on_patterns};
    if (sweeps->len && !inspect_scan(target, text_from(sweeps, 0), &listing, error))
        return false;
    if (sweeps->len)
        log_info("a sweep of \"%s\" would take %lu keys", target->settings->name, listing.counts.removed);
    return true;
}

static void on_show(void *pointer)
{
    struct engine_status status = engine_status(((struct oneshot *)pointer)->engine);
    if (status.sweep_progress > 0)
        fprintf(stderr, "%3.0f%%  %lu keys\033[K\r", 100 * status.sweep_progress, status.swept.removed);
}

static bool sweep(struct invocation *call, GError **error)
{
    gboolean dry_run = FALSE;
    g_autofree char *tables = NULL;
    const GOptionEntry options[] = {
        {"table", 0, 0, G_OPTION_ARG_STRING, &tables, "Only the rules of this table, or of this glob", "DB.TABLE"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &dry_run, "Print the keys, and remove none", NULL},
        {0}};
    g_autoptr(Ruleset) rules = command_parse(call, options, error) ? command_load(call, SETTINGS_ALL, error) : NULL;
    g_autoptr(Catalog) catalog = rules ? catalog_get(rules, error) : NULL;
    g_auto(Oneshot) oneshot = {
        .selection = {tables, .target = ALL_TARGETS}, .show = isatty(STDERR_FILENO) ? on_show : NULL, .data = &oneshot};
    if (!catalog || !command_check_tables(tables, rules, catalog, error) ||
        !oneshot_start(&oneshot, call->loop, rules, catalog, error))
        return false;
    g_autoptr(Batch) batch = batch_of_everything(rules, catalog, oneshot.selection);
    for (guint i = 0; dry_run && i < oneshot.targets->len; i++)
        if (!target_list(oneshot.targets->pdata[i], batch, error))
            return false;
    if (dry_run)
        return true;
    /* People sweep after changes that were not logged. A sidecar that is not running compares when it starts. */
    json_decref(control_ask(rules->settings->state_dir, "compare-schema", SIDECAR_TIMEOUT_MS, NULL));
    int64_t start_ms = clock_ms();
    batch->to = position_ref(catalog->since);
    engine_accept(oneshot.engine, batch, ORIGIN_RECOVERY);
    if (!oneshot_finish(&oneshot, error))
        return false;
    log_info("done in %.1f s: %lu keys swept, and %lu fixed keys sent", (double)(clock_ms() - start_ms) / 1000,
             engine_status(oneshot.engine).swept.removed, engine_status(oneshot.engine).sent);
    return true;
}

const struct command SWEEP_COMMAND = {"sweep", NULL, "Remove every key that the rules could have produced.",
                                      "unstale sweep --table shop.users --dry-run", sweep};
