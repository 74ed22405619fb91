#include "invalidator/engine/sweeps.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"

/* A long pass must not keep a new pattern waiting, nor a stream of patterns start a pass each. */
enum { MAX_PASSES = 4, PASS_SPACING_MS = 1000, GATHER_MS = 2, TICK_MS = 100 };
enum { MAX_ENTRY_BYTES = 8 << 20, ENTRY_OVERHEAD = 300 };

struct entry {
    struct bytes id; /* the packed op, then the node's label */

    struct hold *hold; /* of the requests that wait for a pass; NULL if none do */
    uint64_t servers;
    bool urgent, failed;

    struct pass *pass;  /* under way */
    int64_t started_ms; /* of the latest pass that has not failed; else -1 */
    int64_t window_ms;  /* when its interval began */
    uint64_t swept;     /* the servers that have had their pass in it */
};

struct pass {
    struct sweeps *sweeps;
    struct scan *scan;
    GPtrArray *entries;
    struct hold *hold;
    int64_t started_ms;
    bool announced;
};

struct sweeps {
    struct target *target;
    GHashTable *entries;
    size_t bytes;
    GPtrArray *passes;
    struct timer *timer;
    struct sweep_counts counts;
    unsigned failures;
    int64_t retry_ms;
};

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;
    hold_release(entry->hold);
    g_free((void *)entry->id.data);
    g_free(entry);
}

static void pass_free(void *pointer)
{
    struct pass *pass = pointer;
    g_clear_pointer(&pass->scan, scan_cancel);
    hold_release(pass->hold);
    g_ptr_array_unref(pass->entries);
    g_free(pass);
}

static void pass_announce(const struct pass *pass, const struct sieve *sieve)
{
    uint64_t matched = 0;
    for (guint i = 0; i < sieve->patterns->len; i++)
        matched += g_array_index(sieve->patterns, struct pattern, i).matched;
    log_write(pass->announced ? LEVEL_INFO : LEVEL_DEBUG, "swept %lu keys of %u patterns from \"%s\" in %ld ms",
              matched, sieve->patterns->len, pass->sweeps->target->settings->name, clock_ms() - pass->started_ms);
}

static void on_pass_done(void *pointer, const struct sieve *sieve, enum outcome outcome G_GNUC_UNUSED,
                         const char *problem)
{
    struct pass *pass = pointer;
    struct sweeps *s = pass->sweeps;
    pass->scan = NULL;
    for (guint i = 0; i < pass->entries->len; i++) {
        struct entry *entry = pass->entries->pdata[i];
        entry->pass = NULL;
        if (problem) {
            entry->failed = !entry->hold;
            entry->urgent = true;
            entry->started_ms = -1;
            hold_join(&entry->hold, pass->hold);
        }
    }
    s->failures = problem ? s->failures + 1 : 0;
    if (problem) {
        s->retry_ms = clock_ms() + backoff_ms(s->failures, TICK_MS, 30000);
        log_error("a sweep of \"%s\" did not finish, and will be tried again: %s", s->target->settings->name, problem);
    } else {
        s->counts.passes++;
        pass_announce(pass, sieve);
    }
    g_ptr_array_remove(s->passes, pass);
    timer_within(s->timer, 0);
}

static bool entry_is_ready(const struct sweeps *s, const struct entry *entry, bool may_retry)
{
    if (!entry->hold || entry->pass)
        return false;
    if (entry->failed)
        return may_retry;
    return entry->urgent || entry->servers & ~entry->swept ||
           clock_ms() >= entry->window_ms + s->target->rules->settings->sweep_interval_ms;
}

static void entry_start(struct sweeps *s, struct entry *entry, struct pass *pass, GString *ops)
{
    struct cursor packed = cursor_over(entry->id);
    struct op op;
    op_next(&packed, &op);
    op_append(ops, op);
    pass->announced |= op.kind == OP_SWEEP;
    hold_join(&pass->hold, entry->hold);
    g_clear_pointer(&entry->hold, hold_release);
    if (pass->started_ms >= entry->window_ms + s->target->rules->settings->sweep_interval_ms || !entry->swept) {
        entry->window_ms = pass->started_ms;
        entry->swept = 0;
    }
    entry->swept |= entry->servers;
    entry->servers = 0;
    entry->urgent = entry->failed = false;
    entry->started_ms = pass->started_ms;
    entry->pass = pass;
    g_ptr_array_add(pass->entries, entry);
}

static void pass_start(struct sweeps *s, bool may_retry)
{
    g_autoptr(GString) ops = g_string_new(NULL);
    struct pass *pass = NULL;
    GHashTableIter iter;
    void *pointer = NULL;
    for (g_hash_table_iter_init(&iter, s->entries); g_hash_table_iter_next(&iter, &pointer, NULL);) {
        struct entry *entry = pointer;
        if (!entry_is_ready(s, entry, may_retry) || (pass && g_strcmp0(pass->hold->node, entry->hold->node) != 0))
            continue;
        if (!pass)
            g_ptr_array_add(s->passes,
                            pass = g_memdup2(&(struct pass){s, .entries = g_ptr_array_new(), .started_ms = clock_ms()},
                                             sizeof *pass));
        entry_start(s, entry, pass, ops);
    }
    if (pass)
        pass->scan = scan_start(&(struct scan_order){.target = s->target,
                                                     .sweeps = text_from(ops, 0),
                                                     .node = pass->hold->node,
                                                     .counts = &s->counts.keys,
                                                     .done = on_pass_done,
                                                     .data = pass});
}

/* An entry that no one waits for is kept while it paces its pattern, or until its room is needed. */
static gboolean entry_is_spent(void *pointer, void *value G_GNUC_UNUSED, void *sweeps)
{
    const struct entry *entry = pointer;
    struct sweeps *s = sweeps;
    bool spent = !entry->hold && !entry->pass &&
                 (s->bytes > MAX_ENTRY_BYTES / 2 ||
                  clock_ms() >= entry->window_ms + s->target->rules->settings->sweep_interval_ms);
    s->bytes -= spent ? entry->id.size + ENTRY_OVERHEAD : 0;
    s->counts.pending += entry->hold || entry->pass;
    return spent;
}

static void on_timer(void *pointer)
{
    struct sweeps *s = pointer;
    struct health health = topology_health(s->target->topology);
    const struct pass *newest = s->passes->len ? s->passes->pdata[s->passes->len - 1] : NULL;
    if (health.down) /* the wait is for the node, and is over when that is back */
        s->retry_ms = s->failures = 0;
    if (health.up && (!newest || (s->passes->len < MAX_PASSES && clock_ms() - newest->started_ms >= PASS_SPACING_MS)))
        pass_start(s, !health.down && clock_ms() >= s->retry_ms);
    s->counts.pending = 0;
    g_hash_table_foreach_remove(s->entries, entry_is_spent, s);
    if (g_hash_table_size(s->entries))
        timer_within(s->timer, s->counts.pending ? TICK_MS : 10 * TICK_MS);
}

bool sweeps_add(struct sweeps *s, const struct sweep_request *request)
{
    g_autoptr(GString) id = g_string_new(NULL);
    op_append(id, request->sweep);
    text_add(id, bytes_of_string(request->hold->node ? request->hold->node : ""));
    struct entry *entry = g_hash_table_lookup(s->entries, &(struct bytes){(const uint8_t *)id->str, id->len});
    if (!entry && s->bytes > MAX_ENTRY_BYTES && request->hold->from) /* the schema bounds a sweep of everything */
        return false;
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){bytes_of(g_memdup2(id->str, id->len), id->len), .started_ms = -1};
        s->bytes += id->len + ENTRY_OVERHEAD;
        g_hash_table_add(s->entries, entry);
    }
    if (entry->started_ms > request->due_ms) {
        if (entry->pass)
            hold_join(&entry->pass->hold, request->hold);
        return true;
    }
    s->counts.pending += !entry->hold && !entry->pass;
    hold_join(&entry->hold, request->hold);
    entry->servers |= request->servers;
    entry->urgent |= request->urgent;
    entry->failed = false;
    timer_within(s->timer, s->passes->len ? TICK_MS : GATHER_MS);
    return true;
}

void sweeps_count(const struct sweeps *s, struct sweep_counts *counts)
{
    counts->keys.scanned += s->counts.keys.scanned;
    counts->keys.removed += s->counts.keys.removed;
    counts->keys.left += s->counts.keys.left;
    counts->keys.rejected += s->counts.keys.rejected;
    counts->passes += s->counts.passes;
    counts->pending += s->counts.pending;
    counts->failing |= s->failures > 1;
    if (s->passes->len)
        counts->progress = scan_progress(((struct pass *)s->passes->pdata[0])->scan);
}

struct sweeps *sweeps_new(struct target *target)
{
    struct sweeps *s = g_new(struct sweeps, 1);
    *s = (struct sweeps){target, g_hash_table_new_full(bytes_table_hash, bytes_table_equal, entry_free, NULL),
                         .passes = g_ptr_array_new_with_free_func(pass_free),
                         .timer = timer_new(target->loop, on_timer, s)};
    return s;
}

void sweeps_free(struct sweeps *s)
{
    g_ptr_array_unref(s->passes);
    g_hash_table_unref(s->entries);
    timer_free(s->timer);
    g_free(s);
}
