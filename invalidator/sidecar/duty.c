#include "invalidator/sidecar/duty.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "cdc/schema/drift.h"
#include "invalidator/rules/fit.h"
#include "invalidator/rules/planner.h"
#include "invalidator/sidecar/checkpoint.h"

enum { TICK_MS = 1000, STARTING_TICK_MS = 10, MAX_WAIT_FOR_REDIS_MS = 3000, COMPLAINT_MS = 60000 };

const struct feed_state *duty_read(const struct duty *duty)
{
    return duty->feed ? feed_state(duty->feed) : &duty->last;
}

const struct position *duty_settled(const struct duty *duty)
{
    for (guint i = 0; i < duty->marks->len; i++) /* a mark that is still unread may tell of a rollback */
        if (!marks_are_current(duty->marks->pdata[i]))
            return NULL;
    return duty->gap ? NULL : ledger_floor(&duty->engine->ledger, -1, duty_read(duty)->done);
}

static const struct catalog *catalog_get(void *pointer)
{
    const struct duty *duty = pointer;
    return duty->feed ? feed_state(duty->feed)->catalog : NULL;
}

/* The one place where the checkpoint advances: to what has been read, with all that is unsettled written as owed. */
static void checkpoint_save(struct duty *duty, enum save_order order)
{
    const struct feed_state *read = duty_read(duty);
    if (!read->done || !read->catalog || duty->gap)
        return;
    json_t *targets = json_object();
    for (guint i = 0; i < duty->marks->len; i++)
        json_object_set_new(targets, duty->rules->settings->targets[i].name,
                            json_pack("{so so}", "owed", ledger_to_json(&duty->engine->ledger, (int)i), "nodes",
                                      marks_nodes(duty->marks->pdata[i])));
    state_save(duty->order.state, checkpoint_format(read->done, targets), read->catalog, order);
}

void duty_save(struct duty *duty)
{
    checkpoint_save(duty, SCHEMA_FIRST);
}

static void marks_renew_all(struct duty *duty, bool all)
{
    for (guint i = 0; duty_read(duty)->done && !duty->gap && i < duty->marks->len; i++)
        marks_renew(duty->marks->pdata[i], duty_read(duty), all);
}

static void feed_end(struct duty *duty)
{
    if (!duty->feed)
        return;
    const struct feed_state *read = feed_state(duty->feed);
    position_assign(&duty->last.done, read->done);
    position_assign(&duty->last.reach, read->reach);
    catalog_assign(&duty->last.catalog, read->catalog);
    g_clear_pointer(&duty->feed, feed_stop);
    monitor_tell(duty->monitor, NULL, NULL, duty->last.catalog);
}

static bool on_room(void *duty)
{
    return engine_has_room(((struct duty *)duty)->engine, ORIGIN_LIVE);
}

static void on_batch(void *duty, struct batch *batch)
{
    engine_accept(((struct duty *)duty)->engine, batch, ORIGIN_LIVE, NULL);
}

static void on_connected(void *pointer, const char *label)
{
    struct duty *duty = pointer;
    g_autofree char *at = position_text(duty_read(duty)->done);
    log_info("streaming from MySQL at %s, at %s", label, at);
    watch_follow(duty->engine->watch, label);
}

static void on_surveyed(void *pointer, struct survey *survey, const GError *error);

static void gap_open(struct duty *duty, const char *reason)
{
    log_error("gap in the binlog: %s; going on from the present, and sweeping every rule", reason);
    duty->gap = true;
    feed_end(duty);
}

static void on_ended(void *pointer, const GError *error)
{
    struct duty *duty = pointer;
    /* Saved first, since after a restart the same position may show no sign of the gap. */
    engine_doubt_log(duty->engine, duty_read(duty)->reach);
    duty_save(duty);
    gap_open(duty, error ? error->message : "the stream ended");
    duty->survey = survey_start(duty->order.loop, duty->rules, duty->last.done, SURVEY_UNTIL_DONE, on_surveyed, duty);
}

static void feed_begin(struct duty *duty)
{
    static const struct feed_calls calls = {on_room, on_batch, on_connected, on_ended};
    /* A failover can lose the half of a transaction that we have acted on, and work would wait for it for ever. */
    g_autoptr(Position) seen = ledger_reach(&duty->engine->ledger, duty->last.reach);
    struct feed_order order = {
        duty->rules,      duty->last.catalog, duty->last.done, .only_target = -1, .rate = duty->rules->settings->rate,
        .counting = true, .patient = true,    .seen = seen};
    duty->feed = feed_start(duty->order.loop, &order, &calls, duty);
}

static void on_surveyed(void *pointer, struct survey *survey, const GError *error)
{
    struct duty *duty = pointer;
    g_clear_pointer(&duty->survey, task_stop);
    g_autoptr(Catalog) saved =
        duty->last.catalog ? catalog_ref(duty->last.catalog) : state_read_catalog(duty->rules->settings->state_dir);
    g_autoptr(GError) misfit = NULL;
    bool running = duty->last.catalog || duty->order.inherited;
    if (error || !rules_accept(duty->rules, survey->catalog, saved, survey->all_tables, running ? NULL : &misfit)) {
        if (survey->skips && duty->last.done && saved) { /* the start after its repair must sweep */
            catalog_assign(&duty->last.catalog, saved);
            engine_doubt_log(duty->engine, duty->last.reach);
        }
        duty->order.failed(duty->order.data, error ? error : misfit);
        return;
    }
    bool resumes = duty->last.done && !duty->gap;
    g_autoptr(Catalog) fresh = catalog_copy(survey->catalog);
    if (saved)
        (resumes ? catalog_resume : catalog_succeed)(survey->catalog, saved);
    catalog_assign(&duty->last.catalog, survey->catalog);
    if (!resumes) {
        position_assign(&duty->last.done, survey->present);
        position_assign(&duty->last.reach, survey->present);
    }
    if (duty->gap)
        engine_bridge_gap(duty->engine, survey->present);
    else
        watch_start_at(duty->engine->watch, duty->last.done);
    duty->gap = false;
    feed_begin(duty);
    schema_watch_take(duty->schema_watch, fresh);
    duty_save(duty);
    duty->started_ms = clock_ms();
    timer_set(duty->timer, 0);
}

static void on_monitored(void *pointer, const char *reconnect)
{
    struct duty *duty = pointer;
    const struct log_report *log = monitor_report(duty->monitor);
    if (!duty->feed)
        return;
    if (log->skips) {
        engine_doubt_log(duty->engine, duty_read(duty)->reach);
    } else if (log->head && duty->engine->doubts->len) {
        log_warning("the binlog is complete again; sweeping every rule for what it left out");
        engine_sweep_doubts(duty->engine, duty_read(duty)->reach);
    }
    if (!reconnect)
        return;
    log_warning("%s; connecting again", reconnect);
    feed_end(duty);
    feed_begin(duty);
}

static const struct feed_state *on_stream_asked(void *pointer)
{
    struct duty *duty = pointer;
    if (duty->feed)
        feed_poll(duty->feed);
    return duty->feed ? feed_state(duty->feed) : NULL;
}

/* The stream starts again with the new definitions. No range of the log stands for the sweep, so a crash widens it to
 * every rule. */
static void on_drifted(void *pointer, const GPtrArray *tables)
{
    struct duty *duty = pointer;
    feed_end(duty);
    g_autoptr(Catalog) adopted = catalog_copy(duty->last.catalog);
    g_autoptr(GPtrArray) swept = g_ptr_array_new();
    for (guint i = 0; i < tables->len; i++) {
        struct table *table = tables->pdata[i];
        const struct table *old = catalog_find(duty->last.catalog, table->db, table->name);
        if (drift_leaves_stale_keys(old, table)) {
            table_report_unlogged(table);
            g_ptr_array_add(swept, (void *)old);
            g_ptr_array_add(swept, table);
        }
        catalog_put(adopted, table_ref(table));
    }
    catalog_seal(adopted);
    g_autoptr(Batch) batch = batch_of_tables(duty->rules, adopted, swept);
    batch->reach = position_ref(duty->last.reach);
    engine_accept(duty->engine, batch, ORIGIN_REPAIR, NULL);
    catalog_assign(&duty->last.catalog, adopted);
    feed_begin(duty);
    checkpoint_save(duty, CHECKPOINT_FIRST);
}

bool duty_reload(struct duty *duty, const struct ruleset *rules, struct survey *survey)
{
    if (!duty->feed)
        return false;
    feed_end(duty);
    catalog_resume(survey->catalog, duty->last.catalog);
    catalog_assign(&duty->last.catalog, survey->catalog);
    ruleset_unref(duty->rules);
    duty->rules = ruleset_ref(rules);
    monitor_stop(duty->monitor);
    duty->monitor = monitor_start(duty->order.loop, rules, on_monitored, duty);
    monitor_tell(duty->monitor, NULL, NULL, duty->last.catalog);
    feed_begin(duty);
    schema_watch_compare(duty->schema_watch, rules);
    return true;
}

static void misfits_report(struct duty *duty, const struct catalog *catalog)
{
    if (catalog != duty->fitted) {
        catalog_assign(&duty->fitted, catalog);
        g_clear_pointer(&duty->misfits, g_array_unref);
        duty->misfits = rules_misfits(duty->rules, catalog, NULL);
    } else if (clock_ms() - duty->complained_ms < COMPLAINT_MS) {
        return;
    }
    duty->complained_ms = clock_ms();
    for (guint i = 0; i < duty->misfits->len; i++)
        log_error("%s (the schema has changed; until the rule is fixed, what it cannot name is swept)",
                  g_array_index(duty->misfits, struct misfit, i).text);
}

/* With the marks down too, so that even a snapshot taken at once tells what came after it. */
static bool is_ready(const struct duty *duty)
{
    bool marked = true;
    for (guint i = 0; i < duty->marks->len; i++) {
        struct health health = topology_health(((struct target *)duty->order.targets->pdata[i])->topology);
        marked &= (health.tried || !health.down) && marks_are_current(duty->marks->pdata[i]) &&
                  marks_are_idle(duty->marks->pdata[i]);
    }
    /* The monitor has had its first look, so that `status` is never healthy for lack of one. */
    marked &= monitor_report(duty->monitor)->known;
    return duty_read(duty)->connected && state_is_saved(duty->order.state) &&
           (marked || clock_ms() - duty->started_ms > MAX_WAIT_FOR_REDIS_MS);
}

static void on_timer(void *pointer)
{
    struct duty *duty = pointer;
    if (duty->feed)
        feed_poll(duty->feed);
    const struct feed_state *read = duty_read(duty);
    bool turned_ready = !duty->ready && is_ready(duty),
         due = turned_ready || clock_ms() - duty->renewed_ms >= TICK_MS - STARTING_TICK_MS;
    duty->ready |= turned_ready;
    marks_renew_all(duty, due);
    if (due && duty->feed) {
        duty->renewed_ms = clock_ms();
        duty_save(duty);
        monitor_tell(duty->monitor, read->connected ? read->done : NULL, duty_settled(duty), read->catalog);
        misfits_report(duty, read->catalog);
    }
    timer_set(duty->timer, !duty->ready && duty->feed && clock_ms() - duty->started_ms < 2 * MAX_WAIT_FOR_REDIS_MS
                               ? STARTING_TICK_MS
                               : TICK_MS);
    if (turned_ready)
        duty->order.ready(duty->order.data);
}

static void on_target_changed(void *duty)
{
    marks_renew_all(duty, false);
}

/* A target that the checkpoint lacks may be one of its others renamed, so it takes on what those leave. */
static json_t *stored_target(json_t *targets, const struct settings *settings, const char *name)
{
    json_t *heir = json_incref(json_object_get(targets, name)), *stored = NULL;
    const char *former = NULL;
    if (heir)
        return heir;
    json_object_foreach(targets, former, stored)
    {
        if (settings_find_target(settings, former) >= 0)
            continue;
        heir = heir ? heir : json_pack("{s[] s[]}", "owed", "nodes");
        json_array_extend(json_object_get(heir, "owed"), json_object_get(stored, "owed"));
        json_array_extend(json_object_get(heir, "nodes"), json_object_get(stored, "nodes"));
    }
    return heir;
}

static bool checkpoint_restore(struct duty *duty, GError **error)
{
    const struct duty_order *order = &duty->order;
    json_auto_t *targets = NULL;
    g_autoptr(GError) problem = NULL;
    if (!order->inherited && !state_read_checkpoint(order->state, &duty->last.done, &targets, &problem)) {
        if (!error_is(problem, ERROR_DAMAGED)) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        gap_open(duty, problem->message);
    }
    duty->last.reach = position_ref(duty->last.done);
    const char *group = duty->rules->settings->ha_group;
    bool inherited = order->inherited || (!duty->last.done && state_has_catalog(order->state));
    for (guint i = 0; i < order->targets->len; i++) {
        struct target *target = order->targets->pdata[i];
        json_auto_t *stored = stored_target(targets, duty->rules->settings, target->settings->name);
        if (!ledger_from_json(&duty->engine->ledger, (int)i, json_object_get(stored, "owed"), duty->rules))
            gap_open(duty, "the checkpoint has a range that cannot be read");
        g_ptr_array_add(duty->marks, marks_new(duty->engine, target, group ? group : state_id(order->state),
                                               json_object_get(stored, "nodes"), inherited));
        target->changed = on_target_changed;
        target->changed_data = duty;
    }
    return true;
}

struct duty *duty_new(const struct duty_order *order, const struct ruleset *rules, GError **error)
{
    static const struct schema_watch_calls schema_calls = {on_stream_asked, on_drifted};
    struct duty *duty = g_new(struct duty, 1);
    *duty = (struct duty){.order = *order,
                          .rules = ruleset_ref(rules),
                          .engine = engine_new(order->loop, order->targets, true, order->handoff),
                          .marks = g_ptr_array_new_with_free_func((GDestroyNotify)marks_free),
                          .monitor = monitor_start(order->loop, rules, on_monitored, duty),
                          .schema_watch = schema_watch_new(order->loop, rules, &schema_calls, duty),
                          .timer = timer_new(order->loop, on_timer, duty)};
    duty->engine->catalog = catalog_get;
    duty->engine->data = duty;
    if (!checkpoint_restore(duty, error)) {
        duty_free(duty);
        return NULL;
    }
    duty->survey = survey_start(order->loop, rules, duty->last.done,
                                order->inherited ? SURVEY_UNTIL_DONE : SURVEY_UNTIL_REFUSED, on_surveyed, duty);
    return duty;
}

void duty_wind_down(struct duty *duty)
{
    g_clear_pointer(&duty->survey, task_stop);
    if (duty->feed)
        feed_poll(duty->feed);
    feed_end(duty);
    timer_clear(duty->timer);
    marks_renew_all(duty, true);
}

bool duty_is_idle(const struct duty *duty)
{
    bool idle = duty->engine->deliveries.length == 0;
    for (guint i = 0; i < duty->marks->len; i++)
        idle &= marks_are_idle(duty->marks->pdata[i]);
    return idle;
}

void duty_free(struct duty *duty)
{
    for (guint i = 0; i < duty->order.targets->len; i++)
        ((struct target *)duty->order.targets->pdata[i])->changed = NULL;
    task_stop(duty->survey);
    feed_end(duty);
    schema_watch_free(duty->schema_watch);
    monitor_stop(duty->monitor);
    g_ptr_array_unref(duty->marks);
    engine_free(duty->engine);
    timer_free(duty->timer);
    g_clear_pointer(&duty->misfits, g_array_unref);
    catalog_unref(duty->fitted);
    position_unref(duty->last.done);
    position_unref(duty->last.reach);
    catalog_unref(duty->last.catalog);
    ruleset_unref(duty->rules);
    g_free(duty);
}
