#include "cli/errand.h"

#include "base/clock.h"
#include "base/timer.h"

/* Long enough for a Redis failover. */
enum { SHOW_MS = 100, MAX_STUCK_MS = 20000 };

/* One that is down must not keep the work from the others. */
static GPtrArray *targets_connect(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    g_autoptr(GPtrArray) targets = targets_new(loop, rules, error);
    g_autoptr(GError) down = NULL;
    uint64_t used = 0;
    unsigned up = 0;
    for (size_t i = 0; i < rules->count; i++)
        for (guint j = 0; j < rules->rules[i].targets->len; j++)
            used |= (uint64_t)1 << g_array_index(rules->rules[i].targets, int, j);
    for (; targets && used; used &= used - 1) {
        struct target *target = targets->pdata[__builtin_ctzll(used)];
        target_await(target, down ? NULL : &down);
        up += topology_health(target->topology).up;
    }
    if (down && !up)
        g_propagate_error(error, g_steal_pointer(&down));
    return up ? g_steal_pointer(&targets) : NULL;
}

static const struct catalog *catalog_get(void *pointer)
{
    const struct errand *errand = pointer;
    return errand->engine->watch ? errand->catalog : NULL;
}

bool errand_start(struct errand *errand, struct event_base *loop, const struct ruleset *rules,
                  const struct catalog *catalog, bool watching, GError **error)
{
    if (!(errand->targets = targets_connect(loop, rules, error)))
        return false;
    errand->catalog = catalog;
    errand->engine = engine_new(loop, errand->targets, watching, (struct handoff){0});
    errand->engine->catalog = catalog_get;
    errand->engine->data = errand;
    return true;
}

/* Why the work is not getting done, or NULL. */
static char *trouble_find(const struct engine *engine)
{
    for (const GList *link = engine->ledger.holds.head; link; link = link->next) {
        const struct target *target = engine->targets->pdata[((struct hold *)link->data)->target];
        struct health health = topology_health(target->topology);
        if (health.down)
            return g_strdup_printf("Redis target \"%s\" at %s is down: %s", target->settings->name, health.where,
                                   health.problem);
    }
    for (unsigned i = 0; i < watch_count(engine->watch); i++) {
        struct watched server = watch_describe(engine->watch, i);
        if (server.problem || server.behind_ms > SHOW_MS)
            return g_strdup_printf("%s does not show these changes yet, so their second deletes are not done",
                                   server.label);
    }
    return engine_is_refused(engine) ? g_strdup("Redis has refused some of the work") : NULL;
}

struct watchman {
    struct errand *errand;
    struct timer *timer;
    int64_t troubled_ms, calm_ms;
    uint64_t scanned;
    char *trouble;
};

static void on_timer(void *pointer)
{
    struct watchman *w = pointer;
    const struct engine *engine = w->errand->engine;
    g_autofree char *trouble = trouble_find(engine);
    /* A replica that is behind, or a sweep that fails, can seem fine for a moment, so trouble is over only after a
     * calm. */
    w->calm_ms = trouble ? 0 : w->calm_ms + SHOW_MS;
    uint64_t scanned = engine_sweep_counts(engine).keys.scanned;
    bool working = w->errand->reading || scanned != w->scanned;
    w->scanned = scanned;
    w->troubled_ms = working || w->calm_ms > MAX_STUCK_MS / 10 ? 0 : w->troubled_ms + SHOW_MS;
    if (trouble && (w->troubled_ms > MAX_STUCK_MS ||
                    (!engine->watch && engine->ledger.holds.length == engine->ledger.debts->len && !working)))
        w->trouble = g_steal_pointer(&trouble);
    if (w->errand->show)
        w->errand->show(w->errand->data);
    timer_set(w->timer, SHOW_MS);
}

bool errand_finish(struct errand *errand, GError **error)
{
    struct engine *engine = errand->engine;
    struct watchman watchman = {errand, .timer = timer_new(engine->loop, on_timer, &watchman)};
    timer_set(watchman.timer, SHOW_MS);
    while ((errand->reading || engine->ledger.holds.length) && !watchman.trouble)
        event_base_loop(engine->loop, EVLOOP_ONCE);
    timer_free(watchman.timer);
    g_autofree char *trouble = watchman.trouble;
    if (trouble)
        return fail(error, ERROR_FAILED, "not finished: %s; run this again once that is fixed", trouble);
    return !engine_rejections(engine) || fail(error, ERROR_FAILED, "Redis rejected some actions for good; see above");
}

void errand_clear(struct errand *errand)
{
    g_clear_pointer(&errand->engine, engine_free);
    g_clear_pointer(&errand->targets, g_ptr_array_unref);
}
