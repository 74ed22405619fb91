#include "invalidator/sidecar/schema_drift.h"

#include "base/log.h"
#include "base/timer.h"
#include "cdc/schema/drift.h"

/* The pause grows with the time that reading the schema takes, so that a large one costs MySQL no greater share. */
enum { MIN_PAUSE_MS = 10000, MAX_PAUSE_MS = 3600000, PAUSE_PER_READ = 200, POLL_MS = 50 };

struct schema_drift {
    struct source *source;
    struct ruleset *rules;
    const struct schema_drift_calls *calls;
    void *data;
    struct timer *timer;
    struct activity *preflight;
    struct schema_comparison comparison; /* has a `fresh` while the stream has yet to reach where that was read */
    int64_t last_read_ms, pause_ms;
    bool asked;
};

static void comparison_end(struct schema_drift *drift)
{
    g_clear_pointer(&drift->preflight, activity_stop);
    catalog_assign(&drift->comparison.before, NULL);
    catalog_assign(&drift->comparison.fresh, NULL);
    drift->asked = false;
    timer_set(drift->timer, drift->pause_ms);
}

static void comparison_finish(struct schema_drift *drift)
{
    const struct stream_state *stream = drift->calls->stream(drift->data);
    g_autoptr(GPtrArray) tables = stream ? drift_find(&drift->comparison, stream->catalog) : g_ptr_array_new();
    /* Another server's schema says nothing of this one's log. */
    bool moved =
        stream && stream->connected && !g_str_equal(stream->done->server, drift->comparison.fresh->since->server);
    for (guint i = 0; stream && i < tables->len && !moved; i++) {
        if (!stream->connected || !position_covers(stream->done, ((struct table *)tables->pdata[i])->since)) {
            timer_set(drift->timer, MAX(POLL_MS, (drift->pause_ms - MIN_PAUSE_MS) / PAUSE_PER_READ));
            return;
        }
    }
    comparison_end(drift);
    if (tables->len && !moved)
        drift->calls->drifted(drift->data, tables);
}

static void on_preflight(void *pointer, struct preflight *preflight, const GError *error)
{
    struct schema_drift *drift = pointer;
    if (error) {
        log_warning("cannot compare the schema with the server's for now: %s", error->message);
        comparison_end(drift);
        return;
    }
    g_clear_pointer(&drift->preflight, activity_stop);
    /* The shorter of the last two, so that one read that waited for a lock does not cause a long pause. */
    int64_t read_ms = MIN(preflight->read_ms, drift->last_read_ms);
    drift->last_read_ms = preflight->read_ms;
    drift->pause_ms = CLAMP(read_ms * PAUSE_PER_READ, MIN_PAUSE_MS, MAX_PAUSE_MS);
    catalog_assign(&drift->comparison.fresh, preflight->catalog);
    comparison_finish(drift);
}

/* False if there is no stream to compare with. */
static bool comparison_begin(struct schema_drift *drift, const struct stream_state **stream)
{
    comparison_end(drift);
    if (!(*stream = drift->calls->stream(drift->data)))
        return false;
    timer_clear(drift->timer);
    drift->comparison = (struct schema_comparison){catalog_ref((*stream)->catalog), NULL, ruleset_filter(drift->rules)};
    return true;
}

static void on_timer(void *pointer)
{
    struct schema_drift *drift = pointer;
    const struct stream_state *stream = NULL;
    if (drift->comparison.fresh)
        comparison_finish(drift);
    else if (comparison_begin(drift, &stream))
        drift->preflight = drift->source->calls->preflight(drift->source, drift->rules, stream->done, PREFLIGHT_ONCE,
                                                           on_preflight, drift);
}

void schema_drift_compare(struct schema_drift *drift, const struct ruleset *rules)
{
    g_autoptr(Ruleset) old = drift->rules;
    drift->rules = ruleset_ref(rules);
    comparison_end(drift);
    on_timer(drift);
    drift->asked = drift->preflight;
}

void schema_drift_take(struct schema_drift *drift, const struct catalog *fresh)
{
    const struct stream_state *stream = NULL;
    if (!comparison_begin(drift, &stream))
        return;
    catalog_assign(&drift->comparison.fresh, fresh);
    comparison_finish(drift);
}

bool schema_drift_is_busy(const struct schema_drift *drift)
{
    return drift->asked || drift->comparison.fresh;
}

struct schema_drift *schema_drift_new(struct clock clock, struct source *source, const struct ruleset *rules,
                                      const struct schema_drift_calls *calls, void *data)
{
    struct schema_drift *drift = g_new(struct schema_drift, 1);
    *drift = (struct schema_drift){
        source, ruleset_ref(rules), calls, data, timer_new(clock, on_timer, drift), .pause_ms = MIN_PAUSE_MS};
    return drift;
}

void schema_drift_free(struct schema_drift *drift)
{
    comparison_end(drift);
    timer_free(drift->timer);
    ruleset_unref(drift->rules);
    g_free(drift);
}
