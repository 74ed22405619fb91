#include "invalidator/engine/engine.h"

#include "base/clock.h"
#include "invalidator/engine/repair.h"

/* Re-reads stop sooner, so that live changes never queue behind much of theirs. */
enum { MAX_LIVE_BYTES = 2 << 20, MAX_REREAD_BYTES = 512 << 10, PARCEL_OVERHEAD = 900 };

const double LATENCY_BOUNDS_S[LATENCY_BUCKETS] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1,
                                                  0.25,   1,     2.5,    10,    60,   600};

/* One trip of a parcel to Redis. The reply may come after the engine has gone. */
struct delivery {
    GList link;
    struct engine *engine;
    struct parcel *parcel;
    struct ruleset *rules; /* they own the counters that the job writes */
    bool first;
};

static void latency_count(struct engine_counts *counts, int64_t commit_us)
{
    double seconds = (double)MAX(g_get_real_time() - commit_us, 0) / G_USEC_PER_SEC;
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && seconds > LATENCY_BOUNDS_S[bucket])
        bucket++;
    counts->latencies[bucket]++;
    counts->latency_sum_s += seconds;
}

static void delivery_settle(struct delivery *delivery, const struct job_result *result)
{
    struct engine *engine = delivery->engine;
    struct parcel *parcel = delivery->parcel;
    bool owed = job_owed(result) != OUTCOME_DONE, rejected = result->ops[OUTCOME_REJECTED];
    g_queue_unlink(&engine->deliveries, &delivery->link);
    engine->counts.failed += owed;
    engine->counts.rejected += rejected;
    engine->refused |= owed;
    if (owed)
        ledger_owe(parcel->hold, NO_GATE, 0, true);
    else if (delivery->first && parcel->origin == ORIGIN_LIVE && parcel->commit_us)
        latency_count(&engine->counts, parcel->commit_us);
    /* What a re-read fails at has been handed off once already, or could not be. */
    if ((owed || rejected) && parcel->origin == ORIGIN_LIVE && engine->handoff.send)
        engine->handoff.send(engine->handoff.data, engine->targets->pdata[parcel->hold->target], result);
    if (--parcel->trips == 0 && !parcel->has_sweeps)
        dues_rest(engine->dues, parcel);
}

static void on_job_done(void *pointer, const struct job_result *result)
{
    struct delivery *delivery = pointer;
    if (delivery->engine)
        delivery_settle(delivery, result);
    parcel_unref(delivery->parcel);
    ruleset_unref(delivery->rules);
    g_free(delivery);
}

static void ops_send(struct engine *engine, struct parcel *parcel, bool first)
{
    struct delivery *delivery = g_new(struct delivery, 1);
    *delivery =
        (struct delivery){{.data = delivery}, engine, parcel_ref(parcel), ruleset_ref(parcel->hold->rules), first};
    g_queue_push_tail_link(&engine->deliveries, &delivery->link);
    parcel->trips++;
    struct job *job = job_new(engine->targets->pdata[parcel->hold->target], on_job_done, delivery);
    for (guint i = 0; i < parcel->piles->len; i++) {
        const struct pile *pile = parcel->piles->pdata[i];
        if (pile->kind == PILE_SWEEPS)
            continue;
        engine->counts.sent += pile->count;
        job_add(job, text_from(pile->ops, 0), &pile->rule->counters->hits);
    }
    job_close(job);
}

/* With no servers, it is the first trip, which only delete_matching makes. */
static void sweeps_request(struct engine *engine, const struct parcel *parcel, uint64_t servers, int64_t due_ms)
{
    struct target *target = engine->targets->pdata[parcel->hold->target];
    bool repair = parcel->origin == ORIGIN_REPAIR, fits = true;
    bool handed = parcel->origin == ORIGIN_LIVE && engine->handoff.send && topology_health(target->topology).down;
    g_autoptr(GString) stranded = handed ? g_string_new(NULL) : NULL;
    for (guint i = 0; i < parcel->piles->len; i++) {
        const struct pile *pile = parcel->piles->pdata[i];
        struct op op;
        for (struct cursor c = cursor_over(text_from(pile->ops, 0)); pile->kind == PILE_SWEEPS && op_next(&c, &op);) {
            bool asked = op.kind == OP_MATCHING;
            if (asked ? servers && parcel->delay_ms == OFF : !servers)
                continue;
            struct sweep_request request = {op, parcel->hold, servers, repair ? clock_ms() : due_ms, asked || repair};
            fits &= sweeps_add(engine->sweeps->pdata[target->index], &request);
            if (handed)
                op_append(stranded, op);
        }
    }
    if (!fits)
        ledger_owe(parcel->hold, NO_GATE, 0, true);
    if (handed && stranded->len)
        engine->handoff.send(engine->handoff.data, target, &(struct job_result){.ops[OUTCOME_RETRY] = stranded});
}

static bool on_room(void *engine)
{
    return engine_has_room(engine, ORIGIN_LIVE);
}

static void on_due(void *pointer, struct parcel *parcel, uint64_t servers, int64_t due_ms)
{
    if (parcel->has_others && parcel->delay_ms != OFF)
        ops_send(pointer, parcel, false);
    if (parcel->has_sweeps)
        sweeps_request(pointer, parcel, servers, due_ms);
}

static void parcel_launch(struct engine *engine, struct parcel *parcel)
{
    /* Whatever is due by now needs no second delete, since the first is still to be sent. */
    int64_t due_ms = 0;
    uint64_t ripe = parcel->delay_ms != OFF || parcel->has_sweeps ? dues_add(engine->dues, parcel, &due_ms) : 0;
    if (parcel->has_others)
        ops_send(engine, parcel, true);
    if (parcel->has_sweeps)
        sweeps_request(engine, parcel, 0, clock_ms());
    if (parcel->has_sweeps && ripe)
        sweeps_request(engine, parcel, ripe, due_ms);
}

static struct parcel *parcel_for(struct engine *engine, GPtrArray *parcels, const struct batch *batch,
                                 const struct pile *pile)
{
    int64_t delay_ms = pile->rule->settings->second_delete_ms;
    for (guint i = 0; i < parcels->len; i++) {
        struct parcel *parcel = parcels->pdata[i];
        if (parcel->hold->target == pile->target && parcel->delay_ms == delay_ms)
            return parcel;
    }
    struct parcel *parcel = g_new(struct parcel, 1);
    *parcel = (struct parcel){1,
                              hold_new(&engine->ledger, pile->target, batch->from, batch->reach, batch->rules),
                              .delay_ms = delay_ms,
                              .commit_us = batch->commit_us,
                              .piles = g_ptr_array_new_with_free_func(pile_free),
                              .bytes = PARCEL_OVERHEAD};
    g_ptr_array_add(parcels, parcel);
    return parcel;
}

void engine_accept(struct engine *engine, struct batch *batch, enum origin origin, const char *node)
{
    g_autoptr(GPtrArray) parcels = g_ptr_array_new();
    gsize count = 0;
    g_autofree struct pile **piles = (struct pile **)g_ptr_array_steal(batch->piles, &count);
    for (gsize i = 0; i < count; i++) {
        struct parcel *parcel = parcel_for(engine, parcels, batch, piles[i]);
        g_ptr_array_add(parcel->piles, piles[i]);
        parcel->bytes += piles[i]->ops->allocated_len;
        parcel->count += piles[i]->count;
        parcel->has_sweeps |= piles[i]->count && piles[i]->kind == PILE_SWEEPS;
        parcel->has_others |= piles[i]->count && piles[i]->kind != PILE_SWEEPS;
    }
    for (guint i = 0; i < parcels->len; i++) {
        struct parcel *parcel = parcels->pdata[i];
        parcel->origin = origin;
        parcel->hold->node = g_strdup(node);
        parcel_launch(engine, parcel);
        parcel_unref(parcel);
    }
}

bool engine_has_room(const struct engine *engine, enum origin origin)
{
    for (guint i = 0; i < engine->targets->len; i++) {
        if (target_backlog_bytes(engine->targets->pdata[i]) >
            (origin == ORIGIN_LIVE ? MAX_LIVE_BYTES : MAX_REREAD_BYTES))
            return false;
    }
    return !engine->handoff.has_room || engine->handoff.has_room(engine->handoff.data);
}

bool engine_is_sending(const struct engine *engine, enum origin origin)
{
    for (const GList *link = engine->deliveries.head; link; link = link->next)
        if (((struct delivery *)link->data)->parcel->origin == origin)
            return true;
    return false;
}

bool engine_is_refused(const struct engine *engine)
{
    repair_take_stock(engine->repair);
    return engine->refused || engine_sweep_counts(engine).failing;
}

uint64_t engine_rejections(const struct engine *engine)
{
    return engine->counts.rejected + engine_sweep_counts(engine).keys.rejected;
}

void engine_owe(struct engine *engine, int target, const struct position *from, const struct position *to,
                const char *node)
{
    struct hold *hold =
        hold_new(&engine->ledger, target, from, to, ((struct target *)engine->targets->pdata[target])->rules);
    hold->node = g_strdup(node);
    hold->suspect = from;
    ledger_owe(hold, NO_GATE, 0, false);
    hold_release(hold);
}

void engine_doubt_log(struct engine *engine, const struct position *at)
{
    for (guint i = engine->doubts->len; i < engine->targets->len; i++) {
        struct hold *hold =
            hold_new(&engine->ledger, (int)i, NULL, at, ((struct target *)engine->targets->pdata[i])->rules);
        hold->gap = true;
        g_ptr_array_add(engine->doubts, hold);
    }
}

void engine_sweep_doubts(struct engine *engine, const struct position *present)
{
    for (guint i = 0; i < engine->doubts->len; i++) {
        struct hold *hold = engine->doubts->pdata[i];
        position_assign(&hold->to, present);
        ledger_owe(hold, NO_GATE, 0, false);
    }
    g_ptr_array_set_size(engine->doubts, 0);
}

void engine_bridge_gap(struct engine *engine, const struct position *present)
{
    g_ptr_array_set_size(engine->doubts, 0);
    ledger_forget(&engine->ledger);
    repair_cancel(engine->repair);
    dues_drop_all(engine->dues);
    if (engine->watch)
        watch_forget(engine->watch);
    engine_doubt_log(engine, present);
    engine_sweep_doubts(engine, present);
}

struct sweep_counts engine_sweep_counts(const struct engine *engine)
{
    struct sweep_counts counts = {0};
    for (guint i = 0; i < engine->sweeps->len; i++)
        sweeps_count(engine->sweeps->pdata[i], &counts);
    return counts;
}

static void on_owed(void *engine)
{
    repair_wake(((struct engine *)engine)->repair);
}

static void on_visible(void *engine)
{
    dues_check(((struct engine *)engine)->dues);
}

static void on_lacking(void *pointer, unsigned server, const struct position *visible, const struct position *head)
{
    struct engine *engine = pointer;
    for (guint i = 0; i < engine->targets->len; i++) {
        const struct ruleset *rules = ((struct target *)engine->targets->pdata[i])->rules;
        struct hold *hold = hold_new(&engine->ledger, (int)i, visible, head, rules);
        ledger_owe(hold, (int)server, MAX(rules->settings->second_delete_ms, 0), false);
        hold_release(hold);
    }
}

struct engine *engine_new(struct event_base *loop, GPtrArray *targets, bool watching, struct handoff handoff)
{
    static const struct watch_calls calls = {on_visible, on_lacking};
    static const struct dues_calls dues_calls = {on_room, on_due};
    struct engine *engine = g_new(struct engine, 1);
    *engine = (struct engine){loop, targets, .handoff = handoff};
    ledger_init(&engine->ledger, on_owed, engine);
    engine->watch = watching ? watch_new(loop, ((struct target *)targets->pdata[0])->owner, &calls, engine) : NULL;
    engine->dues = dues_new(loop, engine->watch, &dues_calls, engine);
    engine->sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)sweeps_free);
    for (guint i = 0; i < targets->len; i++)
        g_ptr_array_add(engine->sweeps, sweeps_new(targets->pdata[i]));
    engine->repair = repair_new(engine);
    engine->doubts = g_ptr_array_new_with_free_func((GDestroyNotify)hold_release);
    return engine;
}

void engine_free(struct engine *engine)
{
    g_ptr_array_unref(engine->doubts);
    repair_free(engine->repair);
    dues_free(engine->dues);
    g_ptr_array_unref(engine->sweeps);
    g_clear_pointer(&engine->watch, watch_free);
    for (const GList *link = engine->deliveries.head; link; link = link->next) {
        struct delivery *delivery = link->data;
        delivery->engine = NULL;
        g_clear_pointer(&delivery->parcel->hold, hold_release);
    }
    ledger_clear(&engine->ledger);
    g_free(engine);
}
