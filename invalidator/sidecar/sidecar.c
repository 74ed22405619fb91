#include "invalidator/sidecar/sidecar.h"

#include "base/log.h"
#include "invalidator/rules/schema_check.h"
#include "invalidator/sidecar/reload.h"

enum { MAX_STOP_STEP_MS = 300 };
/* How long a holder without MySQL keeps the lock: longer than most failovers, since a takeover during one costs a
 * sweep. */
enum { MAX_CUT_OFF_MS = 30000 };

static void on_failed(void *pointer, const GError *error)
{
    struct sidecar *s = pointer;
    s->calls->failed(s->data, error);
}

static void on_ready(void *pointer)
{
    struct sidecar *s = pointer;
    log_info(s->ready ? "active: no later commit can be missed" : "ready: no later commit can be missed");
    s->ready = true;
}

static void rules_swap(struct sidecar *s, const struct ruleset *rules)
{
    g_autoptr(Ruleset) old = s->rules;
    s->rules = ruleset_ref(rules);
    for (guint i = 0; i < s->world.targets->len; i++)
        target_set_rules(s->world.targets->pdata[i], rules);
    s->calls->reloaded(s->data, rules->settings);
    reload_announce(old, rules);
}

/* A standby keeps a schema too, which tells it after a restart which rules once fitted. */
static bool standby_adopt(struct sidecar *s, const struct ruleset *rules, struct preflight *preflight, GError **error)
{
    struct store *store = s->world.store;
    g_autoptr(Catalog) saved = store->read_catalog(store);
    if (!rules_adopt_schema(rules, preflight->catalog,
                            &(struct schema_adoption){saved, SAVED_IS_HISTORY, .all_tables = preflight->all_tables},
                            error))
        return false;
    if (s->stood_by)
        store->save(store, (struct checkpoint){0}, preflight->catalog, SCHEMA_FIRST);
    return true;
}

static void rules_propose(struct sidecar *s, const struct ruleset *rules);

static void on_preflight(void *pointer, struct preflight *preflight, const GError *error)
{
    struct sidecar *s = pointer;
    g_clear_pointer(&s->preflight, activity_stop);
    g_autoptr(Ruleset) rules = g_steal_pointer(&s->proposed);
    g_autoptr(GError) problem = error ? g_error_copy(error) : NULL;
    if (rules == s->rules) { /* a standby's first look, so that a mistake shows now and not at a takeover */
        if (!s->pipeline && (problem || !standby_adopt(s, rules, preflight, &problem)))
            on_failed(s, problem);
    } else if (!problem && s->pipeline && !s->pipeline->stream) { /* the stream is only just starting */
        rules_propose(s, rules);
    } else if (!problem && (s->pipeline ? pipeline_reload(s->pipeline, rules, preflight, &problem)
                                        : standby_adopt(s, rules, preflight, &problem))) {
        rules_swap(s, rules);
    } else {
        log_error("the old rules stay: %s", problem->message);
    }
}

static void rules_propose(struct sidecar *s, const struct ruleset *rules)
{
    const struct position *read = s->pipeline && s->pipeline->stream ? pipeline_read(s->pipeline)->done : NULL;
    activity_stop(s->preflight);
    ruleset_unref(s->proposed);
    s->proposed = ruleset_ref(rules);
    s->preflight =
        s->world.source->calls->preflight(s->world.source, rules, read, PREFLIGHT_UNTIL_REFUSED, on_preflight, s);
}

void sidecar_reload(struct sidecar *s, const struct ruleset *rules)
{
    const char *obstacle = reload_find_obstacle(s->rules->settings, rules->settings);
    if (obstacle) {
        log_error("the old rules stay: %s: a change to \"%s\" needs a restart", rules->settings->path, obstacle);
        return;
    }
    rules_propose(s, rules);
    if (s->pipeline && !pipeline_read(s->pipeline)->connected)
        log_warning("the new rules wait until MySQL is back, to be checked against its schema");
}

bool sidecar_compare_schema(struct sidecar *s)
{
    if (s->pipeline)
        schema_drift_compare(s->pipeline->schema_drift, s->rules);
    return s->pipeline;
}

static bool is_able(void *pointer)
{
    struct sidecar *s = pointer;
    if (s->pipeline && pipeline_read(s->pipeline)->connected)
        s->connected_ms = clock_now_ms(s->world.clock);
    return clock_now_ms(s->world.clock) - s->connected_ms < MAX_CUT_OFF_MS;
}

static void on_decided(void *pointer, bool active)
{
    struct sidecar *s = pointer;
    if (active) {
        s->connected_ms = clock_now_ms(s->world.clock);
        g_autoptr(GError) error = NULL;
        if (!(s->pipeline = pipeline_new(&(struct pipeline_options){s->world, s->stood_by, on_ready, on_failed, s},
                                         s->rules, &error)))
            on_failed(s, error);
        return;
    }
    /* The checkpoint goes. What we had not settled lies beyond the marks that we left, and the other instance reads
     * those. */
    if (s->pipeline && pipeline_read(s->pipeline)->catalog)
        s->world.store->save(s->world.store, (struct checkpoint){0}, pipeline_read(s->pipeline)->catalog, SCHEMA_FIRST);
    g_clear_pointer(&s->pipeline, pipeline_free);
    log_info(s->ready ? "standing by: another instance of %s has the lock"
                      : "ready: standing by, as another instance of %s has the lock",
             s->rules->settings->ha_group);
    if (!s->ready && !s->preflight)
        rules_propose(s, s->rules);
    s->ready = s->stood_by = true;
}

struct sidecar *sidecar_new(const struct environment *world, const struct ruleset *rules,
                            const struct sidecar_calls *calls, void *data)
{
    static const struct election_calls election_calls = {on_decided, is_able};
    struct sidecar *s = g_new(struct sidecar, 1);
    *s = (struct sidecar){*world, calls, data, .rules = ruleset_ref(rules)};
    if (rules->settings->ha_group)
        s->election = election_new(world->clock, world->targets->pdata[0], rules->settings->ha_group, world->store->id,
                                   &election_calls, s);
    else
        on_decided(s, true);
    return s;
}

static void loop_run_while(struct sidecar *s, bool (*busy)(const struct sidecar *s))
{
    for (int64_t deadline = clock_now_ms(s->world.clock) + MAX_STOP_STEP_MS;
         busy(s) && clock_now_ms(s->world.clock) < deadline;)
        s->calls->run_loop(s->data);
}

static bool pipeline_is_busy(const struct sidecar *s)
{
    return s->pipeline && !pipeline_is_idle(s->pipeline);
}

static bool election_is_busy(const struct sidecar *s)
{
    return !election_is_idle(s->election);
}

void sidecar_stop(struct sidecar *s)
{
    g_clear_pointer(&s->preflight, activity_stop);
    if (s->pipeline)
        pipeline_wind_down(s->pipeline);
    loop_run_while(s, pipeline_is_busy);
    if (s->pipeline)
        pipeline_save(s->pipeline);
    g_clear_pointer(&s->pipeline, pipeline_free);
    if (s->election) {
        election_resign(s->election);
        loop_run_while(s, election_is_busy);
    }
}

void sidecar_free(struct sidecar *s)
{
    g_clear_pointer(&s->pipeline, pipeline_free);
    g_clear_pointer(&s->election, election_close);
    activity_stop(s->preflight);
    ruleset_unref(s->proposed);
    ruleset_unref(s->rules);
    g_free(s);
}
