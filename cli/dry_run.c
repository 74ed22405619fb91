#include "cli/dry_run.h"

#include "base/log.h"
#include "cli/command.h"
#include "cli/service.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/source/mysql_source.h"

struct dry_run {
    struct event_base *loop;
    const struct ruleset *rules;
    struct source *source;
    struct activity *preflight;
    struct change_stream *stream;
    GError *error;
};

static bool dry_run_has_room(void *run G_GNUC_UNUSED, bool bulk G_GNUC_UNUSED)
{
    return true;
}

static void dry_run_end(void *pointer, const GError *error)
{
    struct dry_run *r = pointer;
    r->error = error ? g_error_copy(error) : NULL;
    event_base_loopbreak(r->loop);
}

static void dry_run_print(void *run, struct batch *batch)
{
    for (guint i = 0; i < batch->lists->len; i++)
        ops_print(NULL, text_from(((struct op_list *)batch->lists->pdata[i])->ops, 0));
    if (fflush(stdout) != 0)
        dry_run_end(run, NULL);
}

static void dry_run_connected(void *run G_GNUC_UNUSED, const char *label)
{
    log_info("ready: printing the keys of each change on %s, and removing none", label);
}

static void dry_run_begin(void *pointer, struct preflight *preflight, const GError *error)
{
    static const struct stream_calls calls = {dry_run_has_room, dry_run_print, dry_run_connected, dry_run_end};
    struct dry_run *r = pointer;
    g_autoptr(GError) rule_error = NULL;
    g_clear_pointer(&r->preflight, activity_stop);
    if (error || !rules_adopt_schema(r->rules, preflight->catalog,
                                     &(struct schema_adoption){.all_tables = preflight->all_tables}, &rule_error)) {
        dry_run_end(r, error ? error : rule_error);
        return;
    }
    struct stream_options options = {r->rules,    preflight->catalog, preflight->present, .selection = SELECT_ALL,
                                     .rate = OFF, .patient = true};
    r->stream = r->source->calls->stream(r->source, &options, &calls, r);
}

bool dry_run_follow(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    g_autoptr(MysqlSource) source = mysql_source_new(loop, rules->settings);
    struct dry_run r = {loop, rules, .source = source};
    r.preflight = source->calls->preflight(source, rules, NULL, PREFLIGHT_UNTIL_REFUSED, dry_run_begin, &r);
    service_run(&(struct service){.loop = loop});
    activity_stop(r.preflight);
    activity_stop(r.stream);
    if (r.error)
        g_propagate_error(error, r.error);
    return !r.error;
}
