#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "cli/meter.h"
#include "cli/oneshot.h"
#include "cli/replay_range.h"
#include "invalidator/source/mysql_source.h"
#include "retry/worker.h"

#include <unistd.h>

enum { MAX_DEAD_LETTER_WAIT_MS = 20000, TICK_MS = 100 };

struct replay {
    const struct replay_options *options;
    struct oneshot oneshot;
    struct meter meter;
    struct change_stream *stream;
    struct timer *timer;
    uint64_t keys, sweeps;
    GError *error;
};

static bool on_room(void *pointer, bool bulk)
{
    const struct replay *r = pointer;
    return !r->oneshot.engine || engine_has_room(r->oneshot.engine, bulk);
}

static void transaction_print(const struct replay *r, const struct batch *batch)
{
    const struct stream_state *state = &r->stream->state;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(batch->commit_us / G_USEC_PER_SEC);
    g_autofree char *when = time ? g_date_time_format(time, "%F %T%z") : NULL, *end = position_text(batch->to);
    g_autofree char *gtid = state->transaction.gtid.number ? gtid_text(&state->transaction.gtid) : NULL;
    g_autofree char *key = text_printable(bytes_of_string(r->options->key));
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if (list->count)
            printf("%s\t%s\t%s\t%s\t%s%s\n", key, when ? when : "-", gtid ? gtid : "-", end, list->rule->name,
                   list->kind == LIST_SWEEPS ? "\tby a sweep" : "");
    }
}

static void on_batch(void *pointer, struct batch *batch)
{
    struct replay *r = pointer;
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        *(list->kind == LIST_SWEEPS ? &r->sweeps : &r->keys) += list->count;
        if (r->options->dry_run && !r->options->key)
            ops_print(NULL, text_from(list->ops, 0));
    }
    if (r->options->key)
        transaction_print(r, batch);
    if (r->oneshot.engine)
        engine_accept(r->oneshot.engine, batch, ORIGIN_RECOVERY);
    else if (ferror(stdout)) /* such as `| head` having had enough */
        r->oneshot.reading = false;
}

static void on_ended(void *pointer, const GError *error)
{
    struct replay *r = pointer;
    if (error && !r->error)
        r->error = g_error_copy(error);
    r->oneshot.reading = false;
}

static void on_timer(void *pointer)
{
    struct replay *r = pointer;
    if (r->oneshot.reading)
        r->stream->poll(r->stream);
    meter_show(&r->meter, r->stream->state.done, r->keys);
    timer_set(r->timer, TICK_MS);
}

static bool range_replay(struct event_base *loop, const struct replay_options *o, const struct ruleset *rules,
                         int64_t rate, GError **error)
{
    static const struct stream_calls calls = {on_room, on_batch, NULL, on_ended};
    int64_t start_ms = clock_ms();
    g_auto(ReplayRange) range = {0};
    g_autoptr(MysqlSource) source = mysql_source_new(loop, rules->settings);
    struct selection selection = {o->tables, o->key, ALL_TARGETS};
    struct replay r = {o, .oneshot = {o->files ? NULL : source, selection, rate, .reading = true}};
    if (!replay_range_find(o, rules, &range, error) ||
        (!o->dry_run && !oneshot_start(&r.oneshot, loop, rules, range.catalog, error)))
        return false;
    if (r.oneshot.engine)
        engine_follow_server(r.oneshot.engine, range.label);
    if (!(o->dry_run && isatty(STDOUT_FILENO)))
        meter_start(&r.meter, g_steal_pointer(&range.files), o->files ? NULL : range.from, range.until);
    struct stream_options options = {.rules = rules,
                                     .catalog = range.catalog,
                                     .from = range.from,
                                     .until = range.until,
                                     .since_s = range.since_s,
                                     .until_s = range.until_s,
                                     .files = o->files,
                                     .offline = !range.label,
                                     .selection = selection,
                                     .rate = rate};
    r.stream = source->calls->stream(source, &options, &calls, &r);
    r.timer = timer_new(loop_clock(loop), on_timer, &r);
    timer_set(r.timer, TICK_MS);
    while (o->dry_run && r.oneshot.reading)
        event_base_loop(loop, EVLOOP_ONCE);
    bool settled = o->dry_run || oneshot_finish(&r.oneshot, r.error ? NULL : &r.error);
    if (!o->dry_run && !r.error && engine_status(r.oneshot.engine).swept.left_untyped)
        fail(&r.error, ERROR_FAILED,
             "not finished: a sweep left keys that may be stale, because a column's type is not known; "
             "run this again with MySQL up or with the saved schema, or add the sweep: line shown above to the rule");
    meter_clear(&r.meter);
    g_autofree char *end = position_text(r.stream->state.done);
    log_info("replayed up to %s in %.1f s: %lu keys and %lu sweeps%s", end, (double)(clock_ms() - start_ms) / 1000,
             r.keys, r.sweeps, o->dry_run ? ", none of them done" : "");
    timer_free(r.timer);
    activity_stop(r.stream);
    oneshot_clear(&r.oneshot);
    if (r.error)
        g_propagate_error(error, r.error);
    return settled && !r.error;
}

static bool dead_letters_replay(struct event_base *loop, const struct ruleset *rules, bool dry_run, GError **error)
{
    struct worker *worker = worker_new(loop, rules, true, error);
    if (!worker)
        return false;
    const struct worker_context *context = &worker->context;
    worker->context.list = dry_run ? ops_print : NULL;
    uint64_t progress = 0;
    for (int64_t moved_ms = clock_ms();
         !consumer_is_done(worker->consumers->pdata[0]) && clock_ms() - moved_ms < MAX_DEAD_LETTER_WAIT_MS;) {
        event_base_loop(loop, EVLOOP_ONCE);
        moved_ms = progress == context->done + engine_status(context->engine).swept.scanned ? moved_ms : clock_ms();
        progress = context->done + engine_status(context->engine).swept.scanned;
    }
    log_info("tried %lu dead letters, with %lu keys", context->done, context->keys);
    bool done =
        consumer_is_done(worker->consumers->pdata[0])
            ? !context->dead ||
                  fail(error, ERROR_FAILED, "%lu failed again, and are back in the dead-letter topic", context->dead)
            : fail(error, ERROR_FAILED, "not finished: Redis or Kafka does not answer; run this again once it does");
    worker_free(worker);
    return done;
}

static bool options_run(struct invocation *call, struct replay_options *o, GError **error)
{
    /* So that a shell's glob can follow --file. */
    guint named = o->files ? g_strv_length(o->files) : 0;
    if (call->argc && !named)
        return fail(error, ERROR_SETTINGS,
                    "unexpected argument \"%s\"; put quotes around a time, and --file before binlog files",
                    call->argv[0]);
    if (named) {
        o->files = g_renew(char *, o->files, named + (guint)call->argc + 1);
        for (int i = 0; i <= call->argc; i++)
            o->files[named + (guint)i] = i < call->argc ? g_strdup(call->argv[i]) : NULL;
    }
    if (!!o->from_position + !!o->from_gtid + (o->since || o->files) + o->dead_letters != 1)
        return fail(error, ERROR_SETTINGS,
                    "give one start: --from-position, --from-gtid, --since, --file or --dead-letters");
    if (o->dead_letters && (o->until || o->tables || o->key || o->rate))
        return fail(error, ERROR_SETTINGS, "--dead-letters goes only with --dry-run");
    g_autoptr(Ruleset) rules = command_load(call, o->dead_letters ? SETTINGS_WORKER : SETTINGS_ALL, error);
    int64_t rate = rules && !o->dry_run ? rules->settings->rate : OFF;
    if (!rules || (o->rate && !g_ascii_string_to_signed(o->rate, 10, 1, INT32_MAX, &rate, NULL)))
        return rules && fail(error, ERROR_SETTINGS, "--rate takes keys a second, such as 5000");
    return o->dead_letters ? dead_letters_replay(call->loop, rules, o->dry_run, error)
                           : range_replay(call->loop, o, rules, rate, error);
}

static bool replay(struct invocation *call, GError **error)
{
    struct replay_options o = {0};
    const GOptionEntry options[] = {
        {"from-position", 0, 0, G_OPTION_ARG_STRING, &o.from_position, "Start here", "FILE:POS"},
        {"from-gtid", 0, 0, G_OPTION_ARG_STRING, &o.from_gtid, "Start after these transactions", "SET"},
        {"since", 0, 0, G_OPTION_ARG_STRING, &o.since, "Start at a time: 2h, 09:30, '2027-01-31 09:30'", "TIME"},
        {"file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &o.files,
         "Read these binlog files, plain or gzip, or - for standard input; MySQL need not be up", "BINLOG..."},
        {"dead-letters", 0, 0, G_OPTION_ARG_NONE, &o.dead_letters, "Try Kafka's dead letters again", NULL},
        {"until", 0, 0, G_OPTION_ARG_STRING, &o.until, "End at a time, FILE:POS or GTID set (default: now)", "END"},
        {"table", 0, 0, G_OPTION_ARG_STRING, &o.tables, "Only the rules of this table, or of this glob", "DB.TABLE"},
        {"key", 0, 0, G_OPTION_ARG_STRING, &o.key, "Only this key; print when, and by which transaction", "KEY"},
        {"rate", 0, 0, G_OPTION_ARG_STRING, &o.rate, "At most this many keys a second", "N"},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &o.dry_run, "Print the keys, and remove none", NULL},
        {0}};
    bool done = command_parse(call, options, error) && options_run(call, &o, error);
    options_free(options);
    return done;
}

const struct command REPLAY_COMMAND = {"replay", "", "Remove the keys of past changes again, beside a running sidecar.",
                                       "unstale replay --since 2h --table shop.users", replay};
