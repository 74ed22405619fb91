#include "invalidator/sidecar/pipeline.h"

#include "base/log.h"
#include "cdc/schema/drift.h"
#include "invalidator/rules/planner.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/sidecar/head_start.h"

enum { TICK_MS = 1000, STARTING_TICK_MS = 10, MAX_WAIT_FOR_REDIS_MS = 3000, COMPLAINT_MS = 60000, SAMPLE_MS = 300000 };

static int64_t now_ms(const struct pipeline *p)
{
    return clock_now_ms(p->options.world.clock);
}

const struct stream_state *pipeline_read(const struct pipeline *p)
{
    return p->stream ? &p->stream->state : &p->last;
}

void pipeline_poll(struct pipeline *p)
{
    if (!p->stream)
        return;
    p->stream->poll(p->stream);
    read_lag_update(&p->read_lag, p->stream->state.seen, &p->monitor->report);
    read_lag_update(&p->lookup_lag, p->stream->state.done, &p->monitor->report);
}

int64_t pipeline_caught_up_ms(const struct pipeline *p)
{
    return p->read_lag.caught_up_ms ? p->read_lag.caught_up_ms : p->made_ms;
}

const struct position *pipeline_settled(const struct pipeline *p)
{
    return p->gap ? NULL : engine_settled(p->engine, pipeline_read(p)->done);
}

/* The one place where the checkpoint advances: to what has been read, with all that is unsettled written as owed. */
static void checkpoint_save(struct pipeline *p, enum save_order order)
{
    const struct stream_state *read = pipeline_read(p);
    struct store *store = p->options.world.store;
    if (read->done && read->catalog && !p->gap)
        store->save(store, (struct checkpoint){position_ref(read->done), engine_save(p->engine)}, read->catalog, order);
}

void pipeline_save(struct pipeline *p)
{
    checkpoint_save(p, SCHEMA_FIRST);
}

static void marks_renew(struct pipeline *p, bool all)
{
    if (pipeline_read(p)->done && !p->gap)
        engine_renew_marks(p->engine, pipeline_read(p), all);
}

static void stream_end(struct pipeline *p)
{
    if (!p->stream)
        return;
    position_assign(&p->last.done, p->stream->state.done);
    position_assign(&p->last.seen, p->stream->state.seen);
    catalog_assign(&p->last.catalog, p->stream->state.catalog);
    g_clear_pointer(&p->stream, activity_stop);
    p->monitor->tell(p->monitor, NULL, NULL, p->last.catalog);
}

static bool on_room(void *p, bool bulk)
{
    return engine_has_room(((struct pipeline *)p)->engine, bulk);
}

static void on_batch(void *pointer, struct batch *batch)
{
    struct pipeline *p = pointer;
    batch->commit_us = read_lag_commit_us(&p->lookup_lag, batch->commit_us, p->options.world.clock);
    engine_accept(p->engine, batch, ORIGIN_LIVE);
}

static void on_connected(void *pointer, const char *label)
{
    struct pipeline *p = pointer;
    g_autofree char *at = position_text(pipeline_read(p)->done);
    log_info("streaming from MySQL at %s, at %s", label, at);
    engine_follow_server(p->engine, label);
    p->unmonitored = true;
}

static void on_preflight(void *pointer, struct preflight *preflight, const GError *error);

static void preflight_begin(struct pipeline *p, enum preflight_mode mode)
{
    struct source *source = p->options.world.source;
    p->preflight = source->calls->preflight(source, p->rules, p->last.done, mode, on_preflight, p);
}

static void gap_open(struct pipeline *p, const char *reason)
{
    log_error("gap in the binlog: %s; going on from the present, and sweeping every rule", reason);
    p->gap = true;
    stream_end(p);
}

static void on_ended(void *pointer, const GError *error)
{
    struct pipeline *p = pointer;
    /* Saved first, since after a restart the same position may show no sign of the gap. */
    engine_doubt_log(p->engine, pipeline_read(p)->seen, pipeline_caught_up_ms(p));
    pipeline_save(p);
    gap_open(p, error ? error->message : "the stream ended");
    preflight_begin(p, PREFLIGHT_UNTIL_DONE);
}

static void stream_begin(struct pipeline *p)
{
    static const struct stream_calls calls = {on_room, on_batch, on_connected, on_ended};
    /* A failover can lose a transaction of which a part was acted on, and work would then wait for it for ever. */
    g_autoptr(Position) acted_on = engine_acted_on(p->engine, p->last.seen);
    struct stream_options options = {p->rules,
                                     p->last.catalog,
                                     p->last.done,
                                     .acted_on = acted_on,
                                     .selection = SELECT_ALL,
                                     .rate = p->rules->settings->rate,
                                     .counting = true,
                                     .patient = true};
    p->stream = p->options.world.source->calls->stream(p->options.world.source, &options, &calls, p);
}

static void on_preflight(void *pointer, struct preflight *preflight, const GError *error)
{
    struct pipeline *p = pointer;
    g_clear_pointer(&p->preflight, activity_stop);
    g_clear_pointer(&p->head_start, activity_stop);
    bool resumes = p->last.done && !p->gap;
    g_autoptr(Catalog) saved = p->last.catalog ? catalog_ref(p->last.catalog) : g_steal_pointer(&p->saved);
    g_autoptr(Catalog) fresh = error ? NULL : catalog_copy(preflight->catalog);
    g_autoptr(GError) rule_error = NULL;
    struct schema_adoption adoption = {saved, resumes ? SAVED_HOLDS : SAVED_IS_HISTORY, preflight->all_tables,
                                       .lenient = p->last.catalog || p->options.inherited};
    if (error || !rules_adopt_schema(p->rules, preflight->catalog, &adoption, &rule_error)) {
        if (preflight->skips && p->last.done && saved) { /* the start after the server's repair must sweep */
            catalog_assign(&p->last.catalog, saved);
            engine_doubt_log(p->engine, p->last.seen, pipeline_caught_up_ms(p));
        }
        p->options.failed(p->options.data, error ? error : rule_error);
        return;
    }
    catalog_assign(&p->last.catalog, preflight->catalog);
    if (!resumes) {
        position_assign(&p->last.done, preflight->present);
        position_assign(&p->last.seen, preflight->present);
    }
    if (p->gap)
        engine_bridge_gap(p->engine, preflight->present, pipeline_caught_up_ms(p));
    else
        engine_start_at(p->engine, p->last.done);
    p->gaps += p->gap;
    p->gap = false;
    stream_begin(p);
    schema_drift_take(p->schema_drift, fresh);
    pipeline_save(p);
    p->started_ms = now_ms(p);
    timer_set(p->timer, 0);
}

static void on_monitored(void *pointer, const char *reconnect)
{
    struct pipeline *p = pointer;
    const struct log_report *log = &p->monitor->report;
    p->unmonitored = false;
    if (!p->stream)
        return;
    pipeline_poll(p); /* so that a stream that has caught up is not shown as behind this report's head */
    if (log->skips)
        engine_doubt_log(p->engine, pipeline_read(p)->seen, pipeline_caught_up_ms(p));
    else if (log->head && engine_sweep_doubts(p->engine, pipeline_read(p)->seen))
        log_warning("the binlog is complete again; sweeping every rule for what it left out");
    if (!reconnect)
        return;
    log_warning("%s; connecting again", reconnect);
    stream_end(p);
    stream_begin(p);
}

static void monitor_begin(struct pipeline *p)
{
    struct source *source = p->options.world.source;
    activity_stop(p->monitor);
    p->monitor = source->calls->monitor(source, p->rules, on_monitored, p);
    p->monitor->tell(p->monitor, NULL, NULL, p->last.catalog);
}

static const struct stream_state *on_stream_asked(void *pointer)
{
    struct pipeline *p = pointer;
    pipeline_poll(p);
    return p->stream ? &p->stream->state : NULL;
}

/* The stream starts again with the new definitions. No range of the log stands for their sweep, so after a crash it
 * becomes a sweep of every rule. */
static void on_drifted(void *pointer, const GPtrArray *tables)
{
    struct pipeline *p = pointer;
    stream_end(p);
    g_autoptr(Catalog) adopted = catalog_copy(p->last.catalog);
    g_autoptr(GPtrArray) swept = g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++) {
        struct table *table = tables->pdata[i];
        const struct table *old = catalog_find(p->last.catalog, table->db, table->name);
        if (drift_leaves_stale_keys(old, table)) {
            table_report_unlogged(table);
            g_ptr_array_add(swept, (void *)old);
            g_ptr_array_add(swept, table);
        }
        catalog_put(adopted, table_ref(table));
    }
    catalog_seal(adopted);
    g_autoptr(Batch) batch = batch_of_tables(p->rules, adopted, swept);
    batch->to = position_ref(p->last.seen);
    engine_accept(p->engine, batch, ORIGIN_RECOVERY);
    catalog_assign(&p->last.catalog, adopted);
    stream_begin(p);
    checkpoint_save(p, CHECKPOINT_FIRST);
}

bool pipeline_reload(struct pipeline *p, const struct ruleset *rules, struct preflight *preflight, GError **error)
{
    struct schema_adoption adoption = {pipeline_read(p)->catalog, SAVED_HOLDS, .all_tables = preflight->all_tables};
    if (!rules_adopt_schema(rules, preflight->catalog, &adoption, error))
        return false;
    stream_end(p);
    catalog_assign(&p->last.catalog, preflight->catalog);
    ruleset_unref(p->rules);
    p->rules = ruleset_ref(rules);
    g_clear_pointer(&p->checked, joins_unref);
    g_clear_pointer(&p->rule_errors, g_array_unref);
    p->sampled_ms = 0;
    monitor_begin(p);
    stream_begin(p);
    schema_drift_compare(p->schema_drift, rules);
    return true;
}

static void rule_errors_report(struct pipeline *p, const struct catalog *catalog)
{
    if (!p->checked) {
        p->checked = joins_new(p->rules, catalog);
        p->rule_errors = rules_check_schema(p->rules, catalog, NULL);
    } else if (catalog != p->checked->catalog) {
        g_autoptr(Joins) earlier = p->checked;
        g_autoptr(GArray) errors = p->rule_errors;
        p->checked = joins_follow(earlier, catalog);
        p->rule_errors = rules_recheck_schema(p->checked, earlier, errors);
    } else if (now_ms(p) - p->complained_ms < COMPLAINT_MS) {
        return;
    }
    p->complained_ms = now_ms(p);
    for (guint i = 0; i < p->rule_errors->len; i++)
        log_error("%s (the schema has changed; until the rule is fixed, what it cannot name is swept)",
                  g_array_index(p->rule_errors, struct rule_error, i).text);
}

/* Ready includes the first marks, so that even a snapshot taken at once tells what came after it. It also includes the
 * monitor's first look, so that `status` is never healthy for lack of one. */
static bool is_ready(const struct pipeline *p)
{
    const GPtrArray *targets = p->options.world.targets;
    if (!pipeline_read(p)->connected || !p->options.world.store->saved)
        return false;
    struct engine_status engine = engine_status(p->engine);
    bool marked =
        engine.marks_current && !engine.sending_marks && p->monitor->report.head && !pipeline_read(p)->preparing;
    for (guint i = 0; i < targets->len; i++) {
        struct target_health health = target_health(targets->pdata[i]);
        marked &= health.tried || !health.down;
    }
    return marked || now_ms(p) - p->started_ms > MAX_WAIT_FOR_REDIS_MS;
}

static void on_timer(void *pointer)
{
    struct pipeline *p = pointer;
    pipeline_poll(p);
    const struct stream_state *read = pipeline_read(p);
    bool turned_ready = !p->ready && is_ready(p),
         due = turned_ready || now_ms(p) - p->renewed_ms >= TICK_MS - STARTING_TICK_MS;
    p->ready |= turned_ready;
    marks_renew(p, due);
    if (due && p->stream) {
        p->renewed_ms = now_ms(p);
        pipeline_save(p);
        p->monitor->tell(p->monitor, read->connected ? read->done : NULL, pipeline_settled(p), read->catalog);
        rule_errors_report(p, read->catalog);
    }
    const struct environment *world = &p->options.world;
    if (world->sample && p->stream && (!p->sampled_ms || now_ms(p) - p->sampled_ms >= SAMPLE_MS)) {
        p->sampled_ms = now_ms(p);
        world->sample(((struct target *)world->targets->pdata[0])->judge, p->rules, read->catalog);
    }
    bool starting = !p->ready && p->stream && now_ms(p) - p->started_ms < 2 * MAX_WAIT_FOR_REDIS_MS;
    timer_set(p->timer, starting ? STARTING_TICK_MS : TICK_MS);
    if (turned_ready)
        p->options.ready(p->options.data);
}

static void on_target_changed(void *p)
{
    marks_renew(p, false);
}

static void targets_observe(struct pipeline *p, void (*changed)(void *data))
{
    for (guint i = 0; i < p->options.world.targets->len; i++) {
        struct target *target = p->options.world.targets->pdata[i];
        target->changed = changed;
        target->changed_data = p;
    }
}

static bool checkpoint_restore(struct pipeline *p, GError **error)
{
    struct store *store = p->options.world.store;
    struct checkpoint checkpoint = {0};
    g_autoptr(GError) problem = NULL;
    if (!p->options.inherited && !store->read_checkpoint(store, &checkpoint, &problem)) {
        if (!error_is(problem, ERROR_DAMAGED)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        gap_open(p, problem->message);
    }
    p->last.done = position_ref(checkpoint.position);
    p->last.seen = position_ref(checkpoint.position);
    const char *group = p->rules->settings->ha_group;
    bool inherited = p->options.inherited || (!checkpoint.position && store->has_catalog(store));
    if (!engine_restore(p->engine, checkpoint.targets, group ? group : store->id, inherited))
        gap_open(p, "the checkpoint has a range that cannot be read");
    checkpoint_clear(&checkpoint);
    return true;
}

static const struct catalog *on_catalog_asked(void *pointer)
{
    const struct pipeline *p = pointer;
    return p->stream ? p->stream->state.catalog : NULL;
}

struct pipeline *pipeline_new(const struct pipeline_options *options, const struct ruleset *rules, GError **error)
{
    static const struct schema_drift_calls schema_calls = {on_stream_asked, on_drifted};
    const struct environment *world = &options->world;
    struct pipeline *p = g_new(struct pipeline, 1);
    struct engine_options engine = {world->clock,
                                    world->source,
                                    world->targets,
                                    world->retry_sink,
                                    SELECT_ALL,
                                    .max_waiting_bytes = world->max_waiting_bytes,
                                    .catalog = on_catalog_asked,
                                    .data = p};
    *p = (struct pipeline){.options = *options,
                           .rules = ruleset_ref(rules),
                           .engine = engine_new(&engine),
                           .schema_drift = schema_drift_new(world->clock, world->source, rules, &schema_calls, p),
                           .timer = timer_new(world->clock, on_timer, p),
                           .made_ms = clock_now_ms(world->clock)};
    monitor_begin(p);
    if (!checkpoint_restore(p, error)) {
        pipeline_free(p);
        return NULL;
    }
    targets_observe(p, on_target_changed);
    preflight_begin(p, options->inherited ? PREFLIGHT_UNTIL_DONE : PREFLIGHT_UNTIL_REFUSED);
    p->saved = world->store->read_catalog(world->store);
    p->head_start = head_start_begin(world->source, world->targets, rules, p->saved, p->last.done);
    return p;
}

void pipeline_wind_down(struct pipeline *p)
{
    g_clear_pointer(&p->preflight, activity_stop);
    g_clear_pointer(&p->head_start, activity_stop);
    pipeline_poll(p);
    stream_end(p);
    timer_clear(p->timer);
    marks_renew(p, true);
}

bool pipeline_is_idle(const struct pipeline *p)
{
    struct engine_status engine = engine_status(p->engine);
    return !engine.sending_ops && !engine.sending_marks;
}

void pipeline_free(struct pipeline *p)
{
    targets_observe(p, NULL);
    activity_stop(p->preflight);
    activity_stop(p->head_start);
    catalog_unref(p->saved);
    stream_end(p);
    schema_drift_free(p->schema_drift);
    activity_stop(p->monitor);
    engine_close(p->engine);
    timer_free(p->timer);
    g_clear_pointer(&p->rule_errors, g_array_unref);
    joins_unref(p->checked);
    position_unref(p->read_lag.ahead);
    position_unref(p->lookup_lag.ahead);
    stream_state_clear(&p->last);
    ruleset_unref(p->rules);
    g_free(p);
}
