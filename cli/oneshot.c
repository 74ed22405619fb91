#include "cli/oneshot.h"

#include "base/clock.h"
#include "base/timer.h"
#include "invalidator/source/lookups/judge.h"
#include "invalidator/target/redis/redis.h"

/* Long enough for a Redis failover. */
enum { SHOW_MS = 100, MAX_STUCK_MS = 20000 };

/* One that is down must not keep the work from the others. */
static GPtrArray *targets_connect(struct event_base *loop, const struct ruleset *rules, GError **error)
{
    g_autoptr(GPtrArray) targets = redis_targets_new(loop, rules, error);
    g_autoptr(GError) down = NULL;
    uint64_t used = 0;
    unsigned up = 0;
    for (size_t i = 0; i < rules->count; i++)
        for (guint j = 0; j < rules->rules[i].targets->len; j++)
            used |= (uint64_t)1 << g_array_index(rules->rules[i].targets, int, j);
    for (; targets && used; used &= used - 1) {
        struct redis_target *target = targets->pdata[__builtin_ctzll(used)];
        router_await(target, down ? NULL : &down);
        up += topology_health(target->topology).up;
    }
    if (down && !up)
        g_propagate_error(error, g_steal_pointer(&down));
    return up ? g_steal_pointer(&targets) : NULL;
}

static const struct catalog *on_catalog_asked(void *oneshot)
{
    return ((struct oneshot *)oneshot)->catalog;
}

bool oneshot_start(struct oneshot *oneshot, struct event_base *loop, const struct ruleset *rules,
                   const struct catalog *catalog, GError **error)
{
    if (!(oneshot->targets = targets_connect(loop, rules, error)))
        return false;
    targets_set_judge(oneshot->targets, oneshot->judge = judge_new(loop, rules));
    oneshot->loop = loop;
    oneshot->catalog = catalog;
    oneshot->engine = engine_new(&(struct engine_options){loop_clock(loop), oneshot->source, oneshot->targets,
                                                          .selection = oneshot->selection, .rate = oneshot->rate,
                                                          .catalog = on_catalog_asked, .data = oneshot});
    return true;
}

/* Why the work is not getting done, or NULL. */
static char *trouble_find(const struct oneshot *oneshot, const struct engine_status *status)
{
    for (uint64_t pending = status->pending_targets; pending; pending &= pending - 1) {
        const struct target *target = oneshot->targets->pdata[__builtin_ctzll(pending)];
        struct target_health health = target_health(target);
        if (health.down)
            return g_strdup_printf("Redis target \"%s\" at %s is down: %s", target->name, health.where, health.problem);
    }
    for (unsigned i = 0; i < status->server_count; i++)
        if (status->servers[i].problem || status->servers[i].behind_ms > SHOW_MS)
            return g_strdup_printf("%s does not show these changes yet, so their second deletes are not done",
                                   status->servers[i].label);
    return status->refusal ? g_strconcat("Redis has refused some of the work: ", status->refusal, NULL) : NULL;
}

struct progress_check {
    struct oneshot *oneshot;
    struct timer *timer;
    int64_t troubled_ms, calm_ms;
    uint64_t scanned;
    char *trouble;
};

static void on_timer(void *pointer)
{
    struct progress_check *check = pointer;
    struct engine_status status = engine_status(check->oneshot->engine);
    g_autofree char *trouble = trouble_find(check->oneshot, &status);
    /* A replica that is behind, or a sweep that fails, can seem fine for a moment, so trouble is over only after a
     * calm. */
    check->calm_ms = trouble ? 0 : check->calm_ms + SHOW_MS;
    uint64_t scanned = status.swept.scanned;
    bool working = check->oneshot->reading || scanned != check->scanned;
    check->scanned = scanned;
    check->troubled_ms = working || check->calm_ms > MAX_STUCK_MS / 10 ? 0 : check->troubled_ms + SHOW_MS;
    if (trouble && (check->troubled_ms > MAX_STUCK_MS ||
                    (!check->oneshot->source && status.pending_ranges == status.owed_ranges && !working)))
        check->trouble = g_steal_pointer(&trouble);
    if (check->oneshot->show)
        check->oneshot->show(check->oneshot->data);
    timer_set(check->timer, SHOW_MS);
}

bool oneshot_finish(struct oneshot *oneshot, GError **error)
{
    struct engine *engine = oneshot->engine;
    struct progress_check progress_check = {oneshot,
                                            .timer = timer_new(loop_clock(oneshot->loop), on_timer, &progress_check)};
    timer_set(progress_check.timer, SHOW_MS);
    while ((oneshot->reading || !engine_is_idle(engine)) && !progress_check.trouble)
        event_base_loop(oneshot->loop, EVLOOP_ONCE);
    timer_free(progress_check.timer);
    g_autofree char *trouble = progress_check.trouble;
    if (trouble)
        return fail(error, ERROR_FAILED, "not finished: %s; run this again once that is fixed", trouble);
    return !engine_status(engine).rejected ||
           fail(error, ERROR_FAILED, "Redis rejected some actions for good; see above");
}

void oneshot_clear(struct oneshot *oneshot)
{
    g_clear_pointer(&oneshot->engine, engine_close);
    g_clear_pointer(&oneshot->judge, judge_free);
    g_clear_pointer(&oneshot->targets, g_ptr_array_unref);
}
