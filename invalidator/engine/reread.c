#include "invalidator/engine/reread.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/timer.h"
#include "invalidator/rules/planner.h"

enum { TICK_MS = 50, MAX_REREADS = 4, PARTIAL_SPACING_MS = 1000, FIRST_RETRY_MS = 100, MAX_RETRY_MS = 2000 };
/* Each try also deletes the range's keys on the nodes that work, so a range that keeps failing is tried seldom. */
enum { SLOW_RETRY_MS = 60000, QUICK_TRIES = 15 };

struct reread {
    struct rereads *all;
    struct reread_range owed;
    struct change_stream *stream;
};

/* When one target's owed work was last tried. */
struct attempts {
    unsigned failures;
    uint64_t recoveries;
    int64_t last_ms, next_ms;
};

struct target_pacing {
    struct attempts attempts;
    int64_t second_delete_ms; /* when a range was last read for its second deletes */
    int64_t gap_swept_ms;     /* 0: never */
};

struct rereads {
    struct reread_options options;
    struct timer *timer;
    GPtrArray *running;           /* struct reread */
    struct target_pacing *pacing; /* by target */
};

static void reread_free(void *pointer)
{
    struct reread *reread = pointer;
    activity_stop(reread->stream);
    pending_range_release(reread->owed.range);
    g_free(reread);
}

static struct target *target_of(const struct rereads *all, const struct reread_range *owed)
{
    return all->options.targets->pdata[owed->range->target];
}

static void range_advance(struct reread *reread)
{
    const struct stream_state *state = &reread->stream->state;
    if (!reread->owed.range->unverified)
        position_assign(&reread->owed.range->from, state->done);
    int64_t commit_us = state->lookup_commit_us ? state->lookup_commit_us : state->transaction.commit_us;
    if (reread->owed.since_ms && commit_us)
        reread->owed.since_ms = MAX(reread->owed.since_ms, clock_ms_of_wall(reread->all->options.clock, commit_us));
}

/* Ends the re-read, and owes what is left of its range. */
static void reread_suspend(struct reread *reread)
{
    const struct reread_range *owed = &reread->owed;
    range_advance(reread);
    if (owed->range->unverified || !position_covers(owed->range->from, owed->range->to))
        ledger_owe(*owed);
    g_ptr_array_remove(reread->all->running, reread);
}

static bool on_room(void *pointer, bool bulk G_GNUC_UNUSED)
{
    const struct reread *reread = pointer;
    return reread->all->options.has_room(reread->all->options.data, reread->owed.range->target);
}

static void on_batch(void *pointer, struct batch *batch)
{
    struct reread *reread = pointer;
    const struct reread_options *options = &reread->all->options;
    batch->since_ms = reread->owed.since_ms;
    options->accept(options->data, batch,
                    reread->owed.awaited_server == NO_SERVER ? ORIGIN_RECOVERY : ORIGIN_SECOND_DELETE, NULL);
    range_advance(reread);
}

static void on_connected(void *pointer, const char *label G_GNUC_UNUSED)
{
    struct reread *reread = pointer;
    reread->owed.range->unverified = false;
    if (reread->owed.awaited_server == NO_SERVER)
        ledger_absorb(&reread->owed);
}

static void on_ended(void *pointer, const GError *error)
{
    struct reread *reread = pointer;
    struct pending_range *range = reread->owed.range;
    range->unverified = false;
    if (!error) {
        reread_suspend(reread);
        return;
    }
    log_error("cannot read again what \"%s\" is owed: %s; sweeping every rule there",
              target_of(reread->all, &reread->owed)->name, error->message);
    position_assign(&range->from, NULL);
    range->gap = true;
    ledger_owe((struct reread_range){range, NO_SERVER, .since_ms = reread->owed.since_ms});
    g_ptr_array_remove(reread->all->running, reread);
}

/* Takes `owed`. */
static void owed_start(struct rereads *all, struct reread_range owed, const struct catalog *catalog,
                       const struct position *limit)
{
    static const struct stream_calls calls = {on_room, on_batch, on_connected, on_ended};
    const struct reread_options *options = &all->options;
    struct pending_range *range = owed.range;
    struct selection selection = options->selection;
    selection.target = range->target;
    if (!range->from) {
        g_autoptr(Batch) batch = batch_of_everything(range->rules, catalog, selection);
        batch->to = position_ref(range->to);
        batch->since_ms = owed.since_ms;
        options->accept(options->data, batch, ORIGIN_RECOVERY, range->node);
        if (range->gap)
            all->pacing[range->target].gap_swept_ms = clock_now_ms(options->clock);
        pending_range_release(range);
        return;
    }
    g_autofree char *from = position_text(range->from);
    log_debug("reading again from %s for \"%s\"", from, target_of(all, &owed)->name);
    struct stream_options stream = {.rules = range->rules,
                                    .catalog = catalog,
                                    .from = range->from,
                                    .until = range->to,
                                    .limit = limit,
                                    .selection = selection,
                                    .rate = options->rate ? options->rate : range->rules->settings->rate,
                                    .patient = true};
    struct reread *reread = g_new(struct reread, 1);
    *reread = (struct reread){all, owed, options->source->calls->stream(options->source, &stream, &calls, reread)};
    g_ptr_array_add(all->running, reread);
}

/* One at a time for each target and server. First and second deletes each have a few streams of their own. */
static bool has_free_stream(const struct rereads *all, const struct reread_range *owed)
{
    unsigned alike = 0;
    for (guint i = 0; i < all->running->len; i++) {
        const struct reread_range *other = &((struct reread *)all->running->pdata[i])->owed;
        if (other->range->target == owed->range->target && other->awaited_server == owed->awaited_server)
            return false;
        alike += (other->awaited_server == NO_SERVER) == (owed->awaited_server == NO_SERVER);
    }
    return alike < MAX_REREADS;
}

static bool retry_is_due(struct attempts *attempts, const struct target *target, int64_t now)
{
    if (attempts->recoveries != target->recoveries || now - attempts->next_ms > SLOW_RETRY_MS)
        *attempts = (struct attempts){.recoveries = target->recoveries, .last_ms = now, .next_ms = now};
    if (target_health(target).down && now - attempts->last_ms < SLOW_RETRY_MS) {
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

/* For second deletes of which only the first part is due, *limit is the end of that part. */
static bool is_due(struct rereads *all, const struct reread_range *owed, const struct position **limit)
{
    const struct pending_range *range = owed->range;
    const struct target *target = target_of(all, owed);
    struct target_pacing *pacing = &all->pacing[range->target];
    int64_t now = clock_now_ms(all->options.clock);
    if (!target_health(target).up || (range->from && (!all->options.source || !has_free_stream(all, owed))))
        return false;
    if (range->gap && pacing->gap_swept_ms && now - pacing->gap_swept_ms < target->rules->settings->sweep_interval_ms)
        return false;
    if (owed->awaited_server == NO_SERVER)
        return !owed->failed || retry_is_due(&pacing->attempts, target, now);
    visibility_hurry(all->options.visibility, (unsigned)owed->awaited_server);
    *limit = visibility_shown_for(all->options.visibility, (unsigned)owed->awaited_server, owed->delay_ms);
    bool whole = position_shows(*limit, range->to),
         some = *limit && range->from && !position_shows(range->from, *limit);
    if (!whole && !(some && now - pacing->second_delete_ms >= PARTIAL_SPACING_MS))
        return false;
    pacing->second_delete_ms = now;
    *limit = whole ? NULL : *limit;
    return true;
}

static void on_timer(void *pointer)
{
    struct rereads *all = pointer;
    for (guint i = all->running->len; i-- > 0;) {
        struct reread *reread = all->running->pdata[i];
        reread->stream->poll(reread->stream);
        range_advance(reread);
        if (!target_health(target_of(all, &reread->owed)).up)
            reread_suspend(reread);
    }
    const struct catalog *catalog = all->options.catalog(all->options.data);
    GPtrArray *owed = all->options.ledger->owed;
    /* The newest first: after an outage that is the mark's range, which takes in the others. */
    for (guint i = owed->len; catalog && i-- > 0;) {
        const struct position *limit = NULL;
        if (i < owed->len && is_due(all, owed->pdata[i], &limit))
            owed_start(all, ledger_take(all->options.ledger, i), catalog, limit);
    }
    if (owed->len || all->running->len)
        timer_set(all->timer, TICK_MS);
}

struct rereads *rereads_new(const struct reread_options *options)
{
    struct rereads *all = g_new(struct rereads, 1);
    *all = (struct rereads){*options, timer_new(options->clock, on_timer, all),
                            g_ptr_array_new_with_free_func(reread_free),
                            g_new0(struct target_pacing, options->targets->len)};
    return all;
}

void rereads_free(struct rereads *all)
{
    g_ptr_array_unref(all->running);
    timer_free(all->timer);
    g_free(all->pacing);
    g_free(all);
}

void rereads_wake(struct rereads *all)
{
    timer_within(all->timer, TICK_MS / 5);
}

void rereads_hurry(struct rereads *all)
{
    const GPtrArray *owed = all->options.ledger->owed;
    for (guint i = 0; i < owed->len; i++) {
        const struct pending_range *range = ((struct reread_range *)owed->pdata[i])->range;
        if (range->gap)
            all->pacing[range->target].gap_swept_ms = 0;
    }
}

void rereads_cancel(struct rereads *all)
{
    g_ptr_array_set_size(all->running, 0);
}

GPtrArray *rereads_list(const struct rereads *all)
{
    GPtrArray *list = g_ptr_array_new();
    g_ptr_array_extend(list, all->options.ledger->owed, NULL, NULL);
    for (guint i = 0; i < all->running->len; i++)
        g_ptr_array_add(list, &((struct reread *)all->running->pdata[i])->owed);
    return list;
}
