#include "invalidator/engine/dues.h"

#include "base/clock.h"
#include "base/timer.h"

enum { MAX_WAITING_BYTES = 16 << 20, TOGETHER_MS = 250, TICK_MS = 5, ROOM_POLL_MS = 1 };
/* Keys shrink to a fraction, for less than it costs to read them from the log again. */
enum { PACK_FROM_BYTES = MAX_WAITING_BYTES / 4 };

struct due {
    struct parcel *parcel;
    uint64_t servers;
    int64_t first_ms, due_ms;
};

/* The parcels of one delay. Both kinds of queue are in order of age, so only their heads are looked at. */
struct track {
    int64_t delay_ms;
    GQueue unseen[MAX_REPLICAS + 1]; /* struct parcel, by server */
    GQueue seen;                     /* struct due */
};

struct dues {
    struct watch *watch;
    const struct dues_calls *calls;
    void *data;
    GPtrArray *tracks;
    struct timer *timer;
    size_t bytes, count;
    uint64_t serial;
    ZSTD_CCtx *packer;
};

static struct parcel *parcel_enqueue(struct dues *dues, struct parcel *parcel)
{
    if (parcel->queued++ == 0) {
        dues->bytes += parcel->bytes;
        dues->count += parcel->count;
    }
    return parcel_ref(parcel);
}

static void parcel_dequeue(struct dues *dues, struct parcel *parcel)
{
    if (--parcel->queued == 0) {
        dues->bytes -= parcel->bytes;
        dues->count -= parcel->count;
    }
    parcel_unref(parcel);
}

static struct due due_pop(struct track *track)
{
    g_autofree struct due *due = g_queue_pop_head(&track->seen);
    if (due->parcel->open_due == due)
        due->parcel->open_due = NULL;
    return *due;
}

static void due_add(struct dues *dues, struct track *track, struct parcel *parcel, unsigned server, int64_t due_ms)
{
    struct due *due = parcel->open_due;
    if (!due || due_ms - due->first_ms > TOGETHER_MS) {
        due = parcel->open_due = g_new(struct due, 1);
        *due = (struct due){.parcel = parcel_enqueue(dues, parcel), .first_ms = due_ms, .due_ms = due_ms};
        g_queue_push_tail(&track->seen, due);
        timer_within(dues->timer, due_ms - clock_ms());
    }
    due->servers |= (uint64_t)1 << server;
    due->due_ms = MAX(due->due_ms, due_ms);
}

static void on_timer(void *pointer)
{
    struct dues *dues = pointer;
    for (guint i = 0; i < dues->tracks->len; i++) {
        struct track *track = dues->tracks->pdata[i];
        for (const struct due *next; (next = g_queue_peek_head(&track->seen));) {
            if (next->due_ms > clock_ms()) {
                timer_within(dues->timer, MAX(next->due_ms - clock_ms(), TICK_MS));
                break;
            }
            if (!dues->calls->has_room(dues->data)) {
                timer_within(dues->timer, ROOM_POLL_MS);
                return;
            }
            struct due due = due_pop(track);
            dues->bytes -= due.parcel->bytes;
            parcel_unpack(due.parcel);
            dues->bytes += due.parcel->bytes;
            dues->calls->due(dues->data, due.parcel, due.servers, due.due_ms);
            parcel_dequeue(dues, due.parcel);
        }
    }
}

void dues_check(struct dues *dues)
{
    for (guint i = 0; i < dues->tracks->len; i++) {
        struct track *track = dues->tracks->pdata[i];
        for (unsigned server = 0; server < watch_count(dues->watch); server++) {
            for (struct parcel *parcel; (parcel = g_queue_peek_head(&track->unseen[server]));) {
                int64_t since_ms = watch_since_ms(dues->watch, server, parcel->hold->to);
                if (since_ms < 0) {
                    watch_hurry(dues->watch, server);
                    break;
                }
                due_add(dues, track, parcel, server, since_ms + track->delay_ms);
                parcel_dequeue(dues, g_queue_pop_head(&track->unseen[server]));
            }
        }
    }
}

/* Takes the oldest entry off its queue. Unless it is dropped, its range is read again when its server shows it. */
static bool oldest_evict(struct dues *dues, bool drop)
{
    struct track *track = NULL;
    GQueue *queue = NULL;
    uint64_t serial = UINT64_MAX;
    for (guint i = 0; i < dues->tracks->len; i++) {
        struct track *each = dues->tracks->pdata[i];
        for (unsigned server = 0; server <= watch_count(dues->watch); server++) {
            GQueue *other = server < watch_count(dues->watch) ? &each->unseen[server] : &each->seen;
            void *head = g_queue_peek_head(other);
            const struct parcel *parcel = head && other == &each->seen ? ((struct due *)head)->parcel : head;
            if (parcel && parcel->serial < serial) {
                serial = parcel->serial;
                track = each;
                queue = other;
            }
        }
    }
    if (!queue)
        return false;
    struct due due = queue == &track->seen
                         ? due_pop(track)
                         : (struct due){g_queue_pop_head(queue), .servers = (uint64_t)1 << (queue - track->unseen)};
    for (; due.servers && !drop; due.servers &= due.servers - 1)
        ledger_owe(due.parcel->hold, __builtin_ctzll(due.servers), track->delay_ms, false);
    parcel_dequeue(dues, due.parcel);
    return true;
}

static struct track *track_get(struct dues *dues, int64_t delay_ms)
{
    for (guint i = 0; i < dues->tracks->len; i++)
        if (((struct track *)dues->tracks->pdata[i])->delay_ms == delay_ms)
            return dues->tracks->pdata[i];
    struct track *track = g_new0(struct track, 1);
    track->delay_ms = delay_ms;
    g_ptr_array_add(dues->tracks, track);
    return track;
}

uint64_t dues_add(struct dues *dues, struct parcel *parcel, int64_t *due_ms)
{
    struct track *track = track_get(dues, MAX(parcel->delay_ms, 0));
    int64_t now = clock_ms();
    uint64_t ripe = !dues->watch;
    *due_ms = dues->watch ? 0 : now;
    parcel->serial = dues->serial++;
    for (unsigned server = 0; server < watch_count(dues->watch); server++) {
        int64_t since_ms = watch_since_ms(dues->watch, server, parcel->hold->to);
        if (since_ms < 0) {
            g_queue_push_tail(&track->unseen[server], parcel_enqueue(dues, parcel));
            watch_hurry(dues->watch, server);
        } else if (since_ms + track->delay_ms > now) {
            due_add(dues, track, parcel, server, since_ms + track->delay_ms);
        } else {
            ripe |= (uint64_t)1 << server;
            *due_ms = MAX(*due_ms, since_ms + track->delay_ms);
        }
    }
    while (dues->bytes > MAX_WAITING_BYTES && oldest_evict(dues, false))
        continue;
    return ripe;
}

void dues_rest(struct dues *dues, struct parcel *parcel)
{
    if (!parcel->queued || dues->bytes < PACK_FROM_BYTES)
        return;
    dues->bytes -= parcel->bytes;
    parcel_pack(parcel, dues->packer);
    dues->bytes += parcel->bytes;
}

void dues_drop_all(struct dues *dues)
{
    while (oldest_evict(dues, true))
        continue;
}

size_t dues_count(const struct dues *dues)
{
    return dues->count;
}

struct dues *dues_new(struct event_base *loop, struct watch *watch, const struct dues_calls *calls, void *data)
{
    struct dues *dues = g_new(struct dues, 1);
    *dues = (struct dues){.watch = watch,
                          .calls = calls,
                          .data = data,
                          .tracks = g_ptr_array_new_with_free_func(g_free),
                          .timer = timer_new(loop, on_timer, dues),
                          .packer = ZSTD_createCCtx()};
    return dues;
}

void dues_free(struct dues *dues)
{
    dues_drop_all(dues);
    g_ptr_array_unref(dues->tracks);
    timer_free(dues->timer);
    ZSTD_freeCCtx(dues->packer);
    g_free(dues);
}
