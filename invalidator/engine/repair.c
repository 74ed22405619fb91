#include "invalidator/engine/repair.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "invalidator/engine/feed.h"
#include "invalidator/rules/planner.h"

enum { TICK_MS = 50, MAX_REREADS = 4, LATE_SPACING_MS = 1000, FIRST_RETRY_MS = 100, MAX_RETRY_MS = 2000 };
/* Each try deletes the range's keys on the nodes that work as well, so what goes on failing is tried seldom. */
enum { SLOW_RETRY_MS = 60000, QUICK_TRIES = 15 };

struct reread {
    struct repair *repair;
    struct debt debt;
    struct feed *feed;
};

struct attempts {
    unsigned failures;
    uint64_t recoveries;
    int64_t last_ms, next_ms, last_late_ms;
};

struct repair {
    struct engine *engine;
    struct timer *timer;
    GPtrArray *rereads;
    struct attempts attempts[MAX_TARGETS];
    int64_t gap_swept_ms[MAX_TARGETS]; /* 0: never */
};

static void reread_free(void *pointer)
{
    struct reread *reread = pointer;
    feed_stop(reread->feed);
    hold_release(reread->debt.hold);
    g_free(reread);
}

static struct target *target_of(const struct repair *repair, const struct debt *debt)
{
    return repair->engine->targets->pdata[debt->hold->target];
}

/* What has been handed over has holds of its own. */
static void hold_advance(struct reread *reread)
{
    if (!reread->debt.hold->suspect)
        position_assign(&reread->debt.hold->from, feed_state(reread->feed)->done);
}

static void reread_suspend(struct reread *reread)
{
    const struct debt *debt = &reread->debt;
    hold_advance(reread);
    if (debt->hold->suspect || !position_covers(debt->hold->from, debt->hold->to))
        ledger_owe(debt->hold, debt->gate, debt->delay_ms, debt->failed);
    g_ptr_array_remove(reread->repair->rereads, reread);
}

static bool on_room(void *reread)
{
    return engine_has_room(((struct reread *)reread)->repair->engine, ORIGIN_REPAIR);
}

static void on_batch(void *pointer, struct batch *batch)
{
    struct reread *reread = pointer;
    engine_accept(reread->repair->engine, batch, reread->debt.gate == NO_GATE ? ORIGIN_REPAIR : ORIGIN_LATE, NULL);
    hold_advance(reread);
}

static void on_connected(void *pointer, const char *label G_GNUC_UNUSED)
{
    struct reread *reread = pointer;
    reread->debt.hold->suspect = false;
    if (reread->debt.gate == NO_GATE)
        ledger_absorb(reread->debt.hold);
}

static void on_ended(void *pointer, const GError *error)
{
    struct reread *reread = pointer;
    struct hold *hold = reread->debt.hold;
    if (!error) {
        hold->suspect = false;
        reread_suspend(reread);
        return;
    }
    log_error("cannot read again what \"%s\" is owed: %s; sweeping every rule there",
              target_of(reread->repair, &reread->debt)->settings->name, error->message);
    position_assign(&hold->from, NULL);
    hold->suspect = false;
    hold->gap = true;
    ledger_owe(hold, NO_GATE, 0, false);
    g_ptr_array_remove(reread->repair->rereads, reread);
}

static void debt_repay(struct repair *repair, struct debt debt, const struct catalog *catalog,
                       const struct position *limit)
{
    static const struct feed_calls calls = {on_room, on_batch, on_connected, on_ended};
    struct engine *engine = repair->engine;
    struct hold *hold = debt.hold;
    if (!hold->from) {
        g_autoptr(Batch) batch = batch_of_everything(hold->rules, engine->tables, catalog, hold->target);
        batch->reach = position_ref(hold->to);
        engine_accept(engine, batch, ORIGIN_REPAIR, hold->node);
        if (hold->gap)
            repair->gap_swept_ms[hold->target] = clock_ms();
        hold_release(hold);
        return;
    }
    g_autofree char *from = position_text(hold->from);
    log_debug("reading again from %s for \"%s\"", from, target_of(repair, &debt)->settings->name);
    struct feed_order order = {.rules = hold->rules,
                               .catalog = catalog,
                               .from = hold->from,
                               .until = hold->to,
                               .limit = limit,
                               .tables = engine->tables,
                               .only_target = hold->target,
                               .rate = hold->rules->settings->rate,
                               .patient = true};
    struct reread *reread = g_new(struct reread, 1);
    *reread = (struct reread){repair, debt, feed_start(engine->loop, &order, &calls, reread)};
    g_ptr_array_add(repair->rereads, reread);
}

static bool has_free_turn(const struct repair *repair, const struct debt *debt)
{
    unsigned alike = 0;
    for (guint i = 0; i < repair->rereads->len; i++) {
        const struct debt *other = &((struct reread *)repair->rereads->pdata[i])->debt;
        if (other->hold->target == debt->hold->target && other->gate == debt->gate)
            return false;
        alike += (other->gate == NO_GATE) == (debt->gate == NO_GATE);
    }
    return alike < MAX_REREADS;
}

static bool retry_is_due(struct attempts *attempts, const struct target *target, struct health health)
{
    int64_t now = clock_ms();
    if (attempts->recoveries != target->recoveries || now - attempts->next_ms > SLOW_RETRY_MS)
        *attempts = (struct attempts){
            .recoveries = target->recoveries, .last_ms = now, .next_ms = now, .last_late_ms = attempts->last_late_ms};
    if (health.down && now - attempts->last_ms < SLOW_RETRY_MS) {
        attempts->next_ms = now;
        return false;
    }
    if (now < attempts->next_ms)
        return false;
    attempts->last_ms = now;
    attempts->next_ms = now + backoff_ms(attempts->failures, FIRST_RETRY_MS,
                                         attempts->failures < QUICK_TRIES ? MAX_RETRY_MS : SLOW_RETRY_MS);
    attempts->failures++;
    return true;
}

/* For second deletes, *limit is how far they are due. */
static bool debt_is_due(struct repair *repair, const struct debt *debt, const struct position **limit)
{
    const struct hold *hold = debt->hold;
    const struct target *target = target_of(repair, debt);
    struct attempts *attempts = &repair->attempts[hold->target];
    struct health health = topology_health(target->topology);
    if (!health.up || (hold->from && !has_free_turn(repair, debt)))
        return false;
    int64_t swept_ms = repair->gap_swept_ms[hold->target];
    if (hold->gap && swept_ms && clock_ms() - swept_ms < target->rules->settings->sweep_interval_ms)
        return false;
    if (debt->gate == NO_GATE)
        return !debt->failed || retry_is_due(attempts, target, health);
    watch_hurry(repair->engine->watch, (unsigned)debt->gate);
    *limit = watch_ripe(repair->engine->watch, (unsigned)debt->gate, debt->delay_ms);
    bool whole = position_shows(*limit, hold->to), some = *limit && hold->from && !position_shows(hold->from, *limit);
    if (!whole && !(some && clock_ms() - attempts->last_late_ms >= LATE_SPACING_MS))
        return false;
    attempts->last_late_ms = clock_ms();
    *limit = whole ? NULL : *limit;
    return true;
}

/* A range that is being tried again is no debt, but is not repaid either until Redis has answered. */
void repair_take_stock(const struct repair *repair)
{
    struct engine *engine = repair->engine;
    bool owing = engine->owing_since_ms && engine_is_sending(engine, ORIGIN_REPAIR);
    for (guint i = 0; i < engine->ledger.debts->len; i++)
        owing |= ((struct debt *)engine->ledger.debts->pdata[i])->gate == NO_GATE;
    for (guint i = 0; i < repair->rereads->len; i++)
        owing |= ((struct reread *)repair->rereads->pdata[i])->debt.gate == NO_GATE;
    engine->owing_since_ms = !owing ? 0 : engine->owing_since_ms ? engine->owing_since_ms : clock_ms();
    engine->refused &= owing;
}

static void on_timer(void *pointer)
{
    struct repair *repair = pointer;
    struct engine *engine = repair->engine;
    for (guint i = repair->rereads->len; i-- > 0;) {
        struct reread *reread = repair->rereads->pdata[i];
        feed_poll(reread->feed);
        hold_advance(reread);
        if (!topology_health(target_of(repair, &reread->debt)->topology).up)
            reread_suspend(reread);
    }
    const struct catalog *catalog = engine->catalog(engine->data);
    GPtrArray *debts = engine->ledger.debts;
    /* The newest first: after an outage that is the mark's range, which takes in the others. */
    for (guint i = debts->len; catalog && i-- > 0;) {
        const struct position *limit = NULL;
        if (i < debts->len && debt_is_due(repair, debts->pdata[i], &limit))
            debt_repay(repair, ledger_take(&engine->ledger, i), catalog, limit);
    }
    repair_take_stock(repair);
    if (debts->len || repair->rereads->len || engine->owing_since_ms)
        timer_set(repair->timer, TICK_MS);
}

struct repair *repair_new(struct engine *engine)
{
    struct repair *repair = g_new(struct repair, 1);
    *repair = (struct repair){engine, timer_new(engine->loop, on_timer, repair),
                              .rereads = g_ptr_array_new_with_free_func(reread_free)};
    return repair;
}

void repair_free(struct repair *repair)
{
    g_ptr_array_unref(repair->rereads);
    timer_free(repair->timer);
    g_free(repair);
}

void repair_wake(struct repair *repair)
{
    timer_within(repair->timer, TICK_MS / 5);
}

void repair_cancel(struct repair *repair)
{
    g_ptr_array_set_size(repair->rereads, 0);
}

unsigned repair_count(const struct repair *repair)
{
    return repair->rereads->len;
}
