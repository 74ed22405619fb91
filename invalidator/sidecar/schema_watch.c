#include "invalidator/sidecar/schema_watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/timer.h"
#include "cdc/schema/drift.h"
#include "invalidator/sidecar/survey.h"

/* The pause grows with the time that reading the schema takes, so that a large one costs MySQL no greater share. */
enum { MIN_PAUSE_MS = 10000, MAX_PAUSE_MS = 3600000, PAUSE_PER_READ = 200, POLL_MS = 50 };

struct schema_watch {
    struct event_base *loop;
    struct ruleset *rules;
    const struct schema_watch_calls *calls;
    void *data;
    struct timer *timer;
    struct task *survey;
    struct schema_comparison comparison; /* has a `fresh` while the stream has yet to reach where that was read */
    int64_t started_ms, pause_ms;
    bool asked;
};

static void comparison_end(struct schema_watch *w)
{
    g_clear_pointer(&w->survey, task_stop);
    catalog_assign(&w->comparison.before, NULL);
    catalog_assign(&w->comparison.fresh, NULL);
    w->asked = false;
    timer_set(w->timer, w->pause_ms);
}

static void comparison_finish(struct schema_watch *w)
{
    const struct feed_state *stream = w->calls->stream(w->data);
    g_autoptr(GPtrArray) tables = stream ? drift_find(&w->comparison, stream->catalog) : g_ptr_array_new();
    /* Another server's schema says nothing of this one's log. */
    bool moved = stream && stream->connected && !g_str_equal(stream->done->server, w->comparison.fresh->since->server);
    for (guint i = 0; i < tables->len && !moved; i++) {
        if (!stream->connected || !position_covers(stream->done, ((struct table *)tables->pdata[i])->since)) {
            timer_set(w->timer, MAX(POLL_MS, (w->pause_ms - MIN_PAUSE_MS) / PAUSE_PER_READ));
            return;
        }
    }
    comparison_end(w);
    if (tables->len && !moved)
        w->calls->drifted(w->data, tables);
}

static void on_surveyed(void *pointer, struct survey *survey, const GError *error)
{
    struct schema_watch *w = pointer;
    if (error) {
        log_warning("cannot compare the schema with the server's for now: %s", error->message);
        comparison_end(w);
        return;
    }
    g_clear_pointer(&w->survey, task_stop);
    w->pause_ms = CLAMP((clock_ms() - w->started_ms) * PAUSE_PER_READ, MIN_PAUSE_MS, MAX_PAUSE_MS);
    catalog_assign(&w->comparison.fresh, survey->catalog);
    comparison_finish(w);
}

/* False if there is no stream to compare with. */
static bool comparison_begin(struct schema_watch *w, const struct feed_state **stream)
{
    comparison_end(w);
    if (!(*stream = w->calls->stream(w->data)))
        return false;
    timer_clear(w->timer);
    w->comparison = (struct schema_comparison){catalog_ref((*stream)->catalog), NULL, ruleset_filter(w->rules)};
    w->started_ms = clock_ms();
    return true;
}

static void on_timer(void *pointer)
{
    struct schema_watch *w = pointer;
    const struct feed_state *stream = NULL;
    if (w->comparison.fresh)
        comparison_finish(w);
    else if (comparison_begin(w, &stream))
        w->survey = survey_start(w->loop, w->rules, stream->done, SURVEY_ONCE, on_surveyed, w);
}

void schema_watch_compare(struct schema_watch *w, const struct ruleset *rules)
{
    g_autoptr(Ruleset) old = w->rules;
    w->rules = ruleset_ref(rules);
    comparison_end(w);
    on_timer(w);
    w->asked = w->survey;
}

void schema_watch_take(struct schema_watch *w, const struct catalog *fresh)
{
    const struct feed_state *stream = NULL;
    if (!comparison_begin(w, &stream))
        return;
    catalog_assign(&w->comparison.fresh, fresh);
    comparison_finish(w);
}

bool schema_watch_is_busy(const struct schema_watch *w)
{
    return w->asked || w->comparison.fresh;
}

struct schema_watch *schema_watch_new(struct event_base *loop, const struct ruleset *rules,
                                      const struct schema_watch_calls *calls, void *data)
{
    struct schema_watch *w = g_new(struct schema_watch, 1);
    *w = (struct schema_watch){loop, ruleset_ref(rules),           calls,
                               data, timer_new(loop, on_timer, w), .pause_ms = MIN_PAUSE_MS};
    return w;
}

void schema_watch_free(struct schema_watch *w)
{
    comparison_end(w);
    timer_free(w->timer);
    ruleset_unref(w->rules);
    g_free(w);
}
