#include "invalidator/engine/second_delete.h"

#include "base/clock.h"
#include "base/timer.h"

/* Servers on which a batch falls due within TOGETHER_MS of each other share one second delete. */
enum { TOGETHER_MS = 250, TICK_MS = 5, ROOM_POLL_MS = 1 };

struct due {
    struct target_batch *batch;
    uint64_t servers;
    int64_t first_ms, due_ms;
};

/* The batches of one delay. Both kinds of queue are in order of age, so only their heads are looked at. */
struct delay_group {
    int64_t delay_ms;
    GQueue invisible[MAX_REPLICAS + 1]; /* struct target_batch, by server */
    GQueue visible;                     /* struct due */
};

struct second_deletes {
    struct clock clock;
    size_t max_bytes;
    struct visibility *visibility;
    const struct second_delete_calls *calls;
    void *data;
    GPtrArray *groups;
    struct timer *timer;
    size_t bytes, count;
    unsigned with_sweeps; /* batches */
    uint64_t serial;
    ZSTD_CCtx *compressor;
};

static struct target_batch *batch_enqueue(struct second_deletes *queue, struct target_batch *batch)
{
    if (batch->queued++ == 0) {
        queue->bytes += batch->bytes;
        queue->count += batch->count;
        queue->with_sweeps += batch->has_whole_sweeps;
    }
    return target_batch_ref(batch);
}

static void batch_dequeue(struct second_deletes *queue, struct target_batch *batch)
{
    if (--batch->queued == 0) {
        queue->bytes -= batch->bytes;
        queue->count -= batch->count;
        queue->with_sweeps -= batch->has_whole_sweeps;
    }
    target_batch_unref(batch);
}

static struct due due_pop(struct delay_group *group)
{
    g_autofree struct due *due = g_queue_pop_head(&group->visible);
    if (due->batch->open_due == due)
        due->batch->open_due = NULL;
    return *due;
}

static void due_add(struct second_deletes *queue, struct delay_group *group, struct target_batch *batch,
                    unsigned server, int64_t due_ms)
{
    struct due *due = batch->open_due;
    if (!due || due_ms - due->first_ms > TOGETHER_MS) {
        due = batch->open_due = g_new(struct due, 1);
        *due = (struct due){.batch = batch_enqueue(queue, batch), .first_ms = due_ms, .due_ms = due_ms};
        g_queue_push_tail(&group->visible, due);
        timer_within(queue->timer, due_ms - clock_now_ms(queue->clock));
    }
    due->servers |= (uint64_t)1 << server;
    due->due_ms = MAX(due->due_ms, due_ms);
}

static void on_timer(void *pointer)
{
    struct second_deletes *queue = pointer;
    for (guint i = 0; i < queue->groups->len; i++) {
        struct delay_group *group = queue->groups->pdata[i];
        for (const struct due *next; (next = g_queue_peek_head(&group->visible));) {
            if (next->due_ms > clock_now_ms(queue->clock)) {
                timer_within(queue->timer, MAX(next->due_ms - clock_now_ms(queue->clock), TICK_MS));
                break;
            }
            if (!queue->calls->has_room(queue->data, clock_now_ms(queue->clock) - next->due_ms)) {
                timer_within(queue->timer, ROOM_POLL_MS);
                return;
            }
            struct due due = due_pop(group);
            queue->bytes -= due.batch->bytes;
            target_batch_decompress(due.batch);
            queue->bytes += due.batch->bytes;
            queue->calls->due(queue->data, due.batch, due.servers, due.due_ms);
            batch_dequeue(queue, due.batch);
        }
    }
}

void second_deletes_check(struct second_deletes *queue)
{
    for (guint i = 0; i < queue->groups->len; i++) {
        struct delay_group *group = queue->groups->pdata[i];
        for (unsigned server = 0; server < visibility_count(queue->visibility); server++) {
            for (struct target_batch *batch; (batch = g_queue_peek_head(&group->invisible[server]));) {
                int64_t since_ms = visibility_since_ms(queue->visibility, server, batch->range->to);
                if (since_ms < 0) {
                    visibility_hurry(queue->visibility, server);
                    break;
                }
                due_add(queue, group, batch, server, since_ms + group->delay_ms);
                batch_dequeue(queue, g_queue_pop_head(&group->invisible[server]));
            }
        }
    }
}

/* Takes the oldest entry off its queue. Unless it is dropped, its range is read again when its server shows it. */
static bool oldest_evict(struct second_deletes *queue, bool drop)
{
    struct delay_group *group = NULL;
    GQueue *oldest = NULL;
    uint64_t serial = UINT64_MAX;
    for (guint i = 0; i < queue->groups->len; i++) {
        struct delay_group *each = queue->groups->pdata[i];
        for (unsigned server = 0; server <= visibility_count(queue->visibility); server++) {
            GQueue *other = server < visibility_count(queue->visibility) ? &each->invisible[server] : &each->visible;
            void *head = g_queue_peek_head(other);
            const struct target_batch *batch = head && other == &each->visible ? ((struct due *)head)->batch : head;
            if (batch && batch->serial < serial) {
                serial = batch->serial;
                group = each;
                oldest = other;
            }
        }
    }
    if (!oldest)
        return false;
    struct due due = oldest == &group->visible ? due_pop(group)
                                               : (struct due){g_queue_pop_head(oldest),
                                                              .servers = (uint64_t)1 << (oldest - group->invisible)};
    for (; due.servers && !drop; due.servers &= due.servers - 1)
        ledger_owe((struct reread_range){due.batch->range, __builtin_ctzll(due.servers), group->delay_ms,
                                         .since_ms = due.batch->sweep_since_ms});
    batch_dequeue(queue, due.batch);
    return true;
}

static struct delay_group *group_get(struct second_deletes *queue, int64_t delay_ms)
{
    for (guint i = 0; i < queue->groups->len; i++)
        if (((struct delay_group *)queue->groups->pdata[i])->delay_ms == delay_ms)
            return queue->groups->pdata[i];
    struct delay_group *group = g_new0(struct delay_group, 1);
    group->delay_ms = delay_ms;
    g_ptr_array_add(queue->groups, group);
    return group;
}

uint64_t second_deletes_add(struct second_deletes *queue, struct target_batch *batch, int64_t *due_ms)
{
    struct delay_group *group = group_get(queue, MAX(batch->delay_ms, 0));
    int64_t now = clock_now_ms(queue->clock);
    uint64_t due_now = !queue->visibility;
    *due_ms = queue->visibility ? 0 : now;
    batch->serial = queue->serial++;
    for (unsigned server = 0; server < visibility_count(queue->visibility); server++) {
        int64_t since_ms = visibility_since_ms(queue->visibility, server, batch->range->to);
        if (since_ms < 0) {
            g_queue_push_tail(&group->invisible[server], batch_enqueue(queue, batch));
            visibility_hurry(queue->visibility, server);
        } else if (since_ms + group->delay_ms > now) {
            due_add(queue, group, batch, server, since_ms + group->delay_ms);
        } else {
            due_now |= (uint64_t)1 << server;
            *due_ms = MAX(*due_ms, since_ms + group->delay_ms);
        }
    }
    while (queue->bytes > queue->max_bytes && oldest_evict(queue, false))
        continue;
    return due_now;
}

void second_deletes_compress(struct second_deletes *queue, struct target_batch *batch)
{
    if (!batch->queued || queue->bytes < queue->max_bytes / 4)
        return;
    queue->bytes -= batch->bytes;
    /* Keys shrink to a fraction, for less than it costs to read them from the log again. */
    if (queue->compressor || (queue->compressor = ZSTD_createCCtx()))
        target_batch_compress(batch, queue->compressor);
    queue->bytes += batch->bytes;
}

void second_deletes_drop_all(struct second_deletes *queue)
{
    while (oldest_evict(queue, true))
        continue;
}

void second_deletes_visit(const struct second_deletes *queue, unfinished_visitor *visit, void *data)
{
    for (guint i = 0; i < queue->groups->len; i++) {
        const struct delay_group *group = queue->groups->pdata[i];
        for (const GList *entry = group->invisible[0].head; entry; entry = entry->next)
            target_batch_visit(entry->data, true, "wait for a sweep, which starts once MySQL shows the change", visit,
                               data);
        for (const GList *entry = group->visible.head; entry; entry = entry->next)
            target_batch_visit(((struct due *)entry->data)->batch, true,
                               "wait for a sweep, which starts after second_delete", visit, data);
    }
}

bool second_deletes_have_sweeps(const struct second_deletes *queue)
{
    return queue->with_sweeps;
}

size_t second_deletes_count(const struct second_deletes *queue)
{
    return queue->count;
}

struct second_deletes *second_deletes_new(struct clock clock, struct visibility *visibility, size_t max_bytes,
                                          const struct second_delete_calls *calls, void *data)
{
    struct second_deletes *queue = g_new(struct second_deletes, 1);
    *queue = (struct second_deletes){.clock = clock,
                                     .max_bytes = max_bytes,
                                     .visibility = visibility,
                                     .calls = calls,
                                     .data = data,
                                     .groups = g_ptr_array_new_with_free_func(g_free),
                                     .timer = timer_new(clock, on_timer, queue)};
    return queue;
}

void second_deletes_free(struct second_deletes *queue)
{
    second_deletes_drop_all(queue);
    g_ptr_array_unref(queue->groups);
    timer_free(queue->timer);
    ZSTD_freeCCtx(queue->compressor);
    g_free(queue);
}
