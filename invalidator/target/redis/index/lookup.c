/*
 * The keys that the index has now are deleted at once, as far as one page goes. But notices may still be on their way,
 * so the pass then waits for the index to catch up, and goes through it in full for the keys that it has not sent yet.
 */
#include "invalidator/target/redis/index/lookup.h"

#include "invalidator/target/redis/index/index.h"
#include "invalidator/target/redis/index/shapes.h"
#include "invalidator/target/redis/job.h"
#include "invalidator/target/redis/node_scan.h"

/* The loop does nothing else during a page. */
enum { PAGE_KEYS = 1024, PAGE_BYTES = 64 << 10 };

struct lookup {
    struct scan base;
    struct index_waiter waiter;
    struct scan_work work;
    uint64_t epoch;
    GPtrArray *starts;   /* GString: each key of a pattern begins with one of these */
    bool hasty;          /* the first page, which does not wait for the index, is still to come */
    struct key_set sent; /* on that page */
    GString *ops;
    atomic_uint_fast64_t hits;

    /* Where the next page begins. */
    guint node, start;
    GString *from;
};

static void lookup_free(void *pointer)
{
    struct lookup *lookup = pointer;
    sweep_matcher_free(lookup->work.matcher);
    timer_free(lookup->work.timer);
    g_ptr_array_unref(lookup->starts);
    key_set_clear(&lookup->sent);
    text_free(lookup->ops);
    text_free(lookup->from);
    g_free(lookup->work.problem);
    g_free(lookup);
}

/* Returns whether it has reached the end of the keys with the current start. */
static bool range_read(struct lookup *lookup, const struct key_set *keys, unsigned *budget, size_t *open)
{
    struct bytes start = text_from(lookup->starts->pdata[lookup->start], 0), key;
    struct key_walk walk = key_set_walk(keys, lookup->from->len ? text_from(lookup->from, 0) : start);
    lookup->from->len = 0;
    for (; key_walk_next(&walk, &key) && bytes_start_with(key, start); --*budget) {
        if (!*budget || lookup->ops->len > PAGE_BYTES) {
            text_add(lookup->from, key);
            return false;
        }
        if (!key_set_has(&lookup->sent, key) &&
            sweep_matcher_apply(lookup->work.matcher, target_keyspace(&lookup->work.target->base), key, lookup->ops,
                                open) &&
            lookup->hasty)
            key_set_add(&lookup->sent, key);
    }
    return true;
}

static void page_read(struct lookup *lookup)
{
    unsigned budget = PAGE_KEYS;
    size_t open = SIZE_MAX;
    lookup->ops->len = 0;
    for (const struct key_set *keys; (keys = key_index_keys(lookup->work.target->key_index, lookup->node));) {
        if (!range_read(lookup, keys, &budget, &open))
            return;
        lookup->start = (lookup->start + 1) % lookup->starts->len;
        lookup->node += !lookup->start;
    }
}

static void on_page_done(void *pointer, const struct ops_result *result)
{
    struct scan_work *work = pointer;
    if (!replies_take(&work->replies))
        return;
    scan_work_note(work, result);
    scan_work_release(work);
}

static void epoch_check(struct lookup *lookup)
{
    if (!lookup->epoch || key_index_epoch(lookup->work.target->key_index) != lookup->epoch)
        scan_work_fail(&lookup->work, OUTCOME_RETRY, "the key index was lost");
}

static void on_caught_up(struct index_waiter *waiter)
{
    struct lookup *lookup = (struct lookup *)((char *)waiter - offsetof(struct lookup, waiter));
    epoch_check(lookup);
    scan_work_release(&lookup->work);
}

/* The index also holds keys that have just gone, so only as many count as Redis found. */
static void lookup_end(struct lookup *lookup)
{
    struct scan_work *work = &lookup->work;
    uint64_t uncounted = lookup->hits;
    for (guint i = 0; i < work->matcher->patterns->len; i++) {
        struct pattern *pattern = &g_array_index(work->matcher->patterns, struct pattern, i);
        pattern->matched = MIN(pattern->matched, uncounted);
        uncounted -= pattern->matched;
    }
    work->options.counts->removed += lookup->hits;
    work->options.done(work->options.data,
                       &(struct scan_result){work->outcome, work->problem, lookup->hits, work->matcher});
    replies_close(&work->replies);
}

static void lookup_step(void *pointer)
{
    struct lookup *lookup = pointer;
    struct scan_work *work = &lookup->work;
    struct key_index *index = work->target->key_index;
    epoch_check(lookup);
    if (work->matcher->error)
        scan_work_fail(work, OUTCOME_DENIED, work->matcher->error->message);
    if (work->problem || !key_index_keys(index, lookup->node)) {
        lookup_end(lookup);
        return;
    }
    page_read(lookup);
    work->busy = 1 + lookup->hasty;
    replies_await(&work->replies);
    job_start(work->target, &(struct run_options){&(struct op_span){text_from(lookup->ops, 0), &lookup->hits}, 1, OFF,
                                                  .done = on_page_done, .data = work});
    if (lookup->hasty) {
        lookup->hasty = false;
        lookup->from->len = lookup->node = lookup->start = 0;
        key_index_await(index, &lookup->waiter);
    }
}

static void lookup_cancel(struct scan *base)
{
    struct lookup *lookup = (struct lookup *)base;
    key_index_withdraw(lookup->work.target->key_index, &lookup->waiter);
    timer_clear(lookup->work.timer);
    replies_close(&lookup->work.replies);
}

static struct bytes start_bytes(const void *start)
{
    return text_from(start, 0);
}

struct scan *lookup_start(struct redis_target *target, const struct scan_options *options)
{
    struct lookup *lookup = g_new(struct lookup, 1);
    *lookup = (struct lookup){.base = {.cancel = lookup_cancel},
                              .waiter = {on_caught_up},
                              .work = {target,
                                       {.free = lookup_free, .owner = lookup},
                                       *options,
                                       sweep_matcher_new(options->sweeps),
                                       .timer = timer_new(loop_clock(target->loop), lookup_step, lookup)},
                              .epoch = key_index_epoch(target->key_index),
                              .starts = g_ptr_array_new_with_free_func(text_free),
                              .hasty = true,
                              .ops = g_string_new(NULL),
                              .from = g_string_new(NULL)};
    key_set_init(&lookup->sent);
    const GArray *patterns = lookup->work.matcher->patterns;
    for (guint i = 0; i < patterns->len; i++)
        g_ptr_array_add(lookup->starts, glob_start(g_array_index(patterns, struct pattern, i).sweep.glob));
    prefixes_reduce(lookup->starts, start_bytes);
    timer_set(lookup->work.timer, 0);
    return &lookup->base;
}
