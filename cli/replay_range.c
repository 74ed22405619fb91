#include "cli/replay_range.h"

#include "base/log.h"
#include "cdc/binlog/file.h"
#include "cdc/source/choose.h"
#include "cdc/stream/seek.h"
#include "cli/bounds.h"
#include "cli/inspect.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/sidecar/state.h"

#include <sys/stat.h>

/* The positions get their server's id once that is known. */
static bool bounds_parse(const struct replay_options *o, struct replay_range *range, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    if (o->from_position && !(range->from = file_position_parse(o->from_position, "")))
        return fail(error, ERROR_SETTINGS, "--from-position takes FILE:POS, such as binlog.000042:4");
    if (o->from_gtid && !(range->from = gtid_position_parse(o->from_gtid, "")))
        return fail(error, ERROR_SETTINGS,
                    "--from-gtid takes the set of transactions to leave out, as in gtid_executed or gtid_binlog_pos");
    if (o->since && !time_parse(o->since, now, &range->since_s, error))
        return false;
    if (range->since_s > g_date_time_to_unix(now))
        return fail(error, ERROR_SETTINGS, "--since %s is in the future; times are local unless they name a zone",
                    o->since);
    /* A time first: 2027-01-02 could also be one of MariaDB's GTIDs. */
    if (o->until && !time_parse(o->until, now, &range->until_s, NULL) &&
        !(range->until = file_position_parse(o->until, "")) &&
        !(o->until[0] && (range->until = gtid_position_parse(o->until, ""))))
        return fail(error, ERROR_SETTINGS,
                    "--until takes a time such as '2027-01-31 09:30', FILE:POS or a GTID set; not \"%s\"", o->until);
    bool backwards = (range->until_s && range->until_s < range->since_s) ||
                     (range->until && range->from && !position_covers(range->until, range->from) &&
                      position_covers(range->from, range->until));
    return !backwards || fail(error, ERROR_SETTINGS, "--until lies before the start");
}

static void position_adopt(struct position *position, const char *server)
{
    if (position)
        position_set_file(position, server, position->file, position->offset);
}

static bool server_range_find(const struct ruleset *rules, struct replay_range *range, GError **error)
{
    const struct mysql_settings *settings = &rules->settings->mysql;
    g_autoptr(Server) server = NULL;
    g_auto(Preflight) preflight = {0};
    if (!inspect_mysql(rules, &server, &preflight, error) || !(range->files = server_logs(server, error)))
        return false;
    if (!server->gtids && ((range->from && !range->from->file) || (range->until && !range->until->file)))
        return fail(error, ERROR_FAILED, "this server has no GTIDs; give FILE:POS or a time");
    range->catalog = g_steal_pointer(&preflight.catalog);
    range->label = g_strdup(server->connection->address->label);
    position_adopt(range->from, server->id);
    position_adopt(range->until, server->id);
    if (range->from ? !seek_check(settings, server, range->from, error)
                    : !(range->from = seek_time(settings, server, range->since_s, error)))
        return false;
    if (!position_covers(range->catalog->since, range->until))
        position_assign(&range->until, range->catalog->since);
    return true;
}

static void log_file_clear(void *file)
{
    g_free(((struct log_file *)file)->name);
}

static bool file_range_find(char *const *paths, const struct ruleset *rules, struct replay_range *range, GError **error)
{
    range->files = g_array_new(FALSE, FALSE, sizeof(struct log_file));
    g_array_set_clear_func(range->files, log_file_clear);
    bool measured = true;
    for (struct stat facts = {0}; *paths; paths++) {
        if (!g_str_equal(*paths, "-") && stat(*paths, &facts) != 0)
            return fail(error, ERROR_FAILED, "cannot read %s: %s", *paths, g_strerror(errno));
        measured &= !g_str_equal(*paths, "-") && !g_str_has_suffix(*paths, ".gz");
        g_array_append_vals(range->files, &(struct log_file){binlog_file_name(*paths), (uint64_t)facts.st_size}, 1);
    }
    if (!measured)
        g_clear_pointer(&range->files, g_array_unref);
    /* The tables of old files need not exist any more, so the rules are not held to the server's schema. */
    g_autoptr(GError) unreachable = NULL;
    g_autoptr(Server) server =
        server_choose(&rules->settings->mysql, ruleset_filter(rules), NULL, NULL, NULL, &unreachable);
    g_autoptr(Catalog) saved = state_read_catalog(rules->settings->state_dir);
    g_auto(Preflight) preflight = {0};
    if (server && preflight_run(server, rules, &preflight, &unreachable)) {
        range->label = g_strdup(server->connection->address->label);
        range->catalog = g_steal_pointer(&preflight.catalog);
        rules_adopt_schema(rules, range->catalog, &(struct schema_adoption){saved, SAVED_HOLDS, .lenient = true}, NULL);
    } else {
        log_info("%s; columns must come from the log or the saved schema", unreachable->message);
        if (!saved)
            log_warning("there is no saved schema, so foreign keys are not followed; if any cascade into ruled tables, "
                        "run `unstale sweep` too");
        g_autoptr(Position) nowhere = position_new("", "", 0);
        range->catalog = saved ? catalog_ref(saved) : catalog_new(false, "SYSTEM", nowhere);
    }
    range->from = position_new(range->catalog->since->server, "", 0);
    position_adopt(range->until, range->from->server);
    return true;
}

bool replay_range_find(const struct replay_options *options, const struct ruleset *rules, struct replay_range *range,
                       GError **error)
{
    return bounds_parse(options, range, error) &&
           (options->files ? file_range_find(options->files, rules, range, error)
                           : server_range_find(rules, range, error)) &&
           command_check_tables(options->tables, rules, range->catalog, error);
}

void replay_range_clear(struct replay_range *range)
{
    position_unref(range->from);
    position_unref(range->until);
    catalog_unref(range->catalog);
    g_clear_pointer(&range->files, g_array_unref);
    g_free(range->label);
}
