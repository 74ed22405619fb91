#include "invalidator/target/redis/pager.h"

#include "base/rate_limit.h"
#include "base/timer.h"

/* Redis serves no one else during a page. One takes as long as a round trip, within these bounds. */
enum { MIN_PAGE_US = 500, MAX_PAGE_US = 4000, MIN_PAGE_KEYS = 1000, MAX_PAGE_KEYS = 20000 };
enum { MIN_PACED_KEYS = 10, MIN_PACED_CYCLE_US = 20000 };
/* A reply that took longer than MAX_KEY_US for each key was held up by something else. */
enum { SCAN_US_A_SECOND = G_USEC_PER_SEC / 4, MAX_KEY_US = 10, PAGES_A_PING = 16 };
/* How long readers wait for one that shares their cursor and is still busy with the last page. */
enum { PATIENCE_US = 100000, MIN_ORDERED_PAGES = 16 };

struct pager {
    struct link *link;
    struct timer *timer;
    GPtrArray *readers;
    struct rate_limit limit;
    int64_t round_trip_us, page_keys;
    unsigned pages; /* since it was last idle */
    bool ping_due, last_paced;
    bool ordered; /* every cursor so far has followed the last in the order of cursor_rank */
    bool waiting; /* for the reply to: */
    int64_t sent_us, sent_keys;
    uint64_t sent_cursor;
};

static uint64_t cursor_number(const char *text)
{
    return g_ascii_strtoull(text, NULL, 10);
}

/* Redis counts a cursor up from its highest bit, so the reversed cursor is the share of the table behind it. */
static uint64_t cursor_rank(uint64_t cursor)
{
    uint64_t rank = 0;
    for (int bit = 0; bit < 64; bit++)
        rank = rank << 1 | (cursor >> bit & 1);
    return rank;
}

double scan_cursor_progress(const struct scan_cursor *cursor)
{
    uint64_t rank = cursor_rank(cursor_number(cursor->next)) - cursor_rank(cursor->joined);
    return cursor->ended ? 1 : (double)rank / (double)UINT64_MAX;
}

/* Where the order of the cursors is not certain, a reader that joined goes on to the end of the keys a second time. */
static void cursor_advance(const struct pager *pager, struct scan_cursor *cursor, const char *next)
{
    bool last = g_str_equal(next, "0"), certain = pager->ordered && pager->pages >= MIN_ORDERED_PAGES;
    bool round = certain && cursor->joined && cursor_rank(cursor_number(next)) >= cursor_rank(cursor->joined);
    g_strlcpy(cursor->next, next, sizeof cursor->next);
    cursor->ended = !cursor->wraps && (last || round);
    cursor->wraps &= !last;
}

void pager_leave(struct page_reader *reader)
{
    if (reader->pager)
        g_ptr_array_remove(g_steal_pointer(&reader->pager)->readers, reader);
    reader->state = READER_BUSY;
}

static struct page_reader *reader_asked(const struct pager *pager)
{
    for (guint i = 0; i < pager->readers->len; i++)
        if (((struct page_reader *)pager->readers->pdata[i])->state == READER_ASKED)
            return pager->readers->pdata[i];
    return NULL;
}

static void time_note(struct pager *pager, int64_t elapsed_us)
{
    pager->round_trip_us = MIN(pager->round_trip_us, elapsed_us);
    int64_t cost_us = CLAMP(elapsed_us - pager->round_trip_us, 1, pager->sent_keys * MAX_KEY_US);
    rate_limit_spend(&pager->limit, pager->sent_us, (uint64_t)cost_us, SCAN_US_A_SECOND);
    int64_t fitting = pager->sent_keys * CLAMP(pager->round_trip_us, MIN_PAGE_US, MAX_PAGE_US) / cost_us;
    if (pager->sent_keys == pager->page_keys)
        pager->page_keys =
            CLAMP((pager->page_keys + MIN(fitting, 2 * pager->page_keys)) / 2, MIN_PAGE_KEYS, MAX_PAGE_KEYS);
}

static void on_page(void *pointer, const redisReply *reply)
{
    struct pager *pager = pointer;
    bool good = reply_is_page(reply) && reply->element[0]->len < sizeof((struct scan_cursor){0}.next);
    int64_t now_us = g_get_monotonic_time();
    pager->waiting = false;
    pager->ping_due = ++pager->pages % PAGES_A_PING == 0;
    time_note(pager, now_us - pager->sent_us);
    uint64_t next = good ? cursor_number(reply->element[0]->str) : 0;
    pager->ordered &= !next || cursor_rank(next) > cursor_rank(pager->sent_cursor);
    for (struct page_reader *reader; (reader = reader_asked(pager));) {
        reader->state = READER_BUSY;
        reader->served_us = now_us;
        if (good)
            cursor_advance(pager, &reader->cursor, reply->element[0]->str);
        if (!good || reader->cursor.ended)
            pager_leave(reader);
        reader->page(reader, good || !reply_is_page(reply) ? reply : NULL);
    }
    timer_within(pager->timer, 0);
}

static void on_pong(void *pointer, const redisReply *reply G_GNUC_UNUSED)
{
    struct pager *pager = pointer;
    pager->waiting = pager->ping_due = false;
    pager->round_trip_us = MIN(pager->round_trip_us, g_get_monotonic_time() - pager->sent_us);
    timer_within(pager->timer, 0);
}

static bool is_paced(const struct page_reader *reader)
{
    return reader->rate > 0;
}

/* Whether `other` belongs on the next page of `reader`. */
static bool goes_with(const struct page_reader *reader, const struct page_reader *other)
{
    return other == reader || (!is_paced(reader) && !is_paced(other) &&
                               (!other->cursor.next[0] || g_str_equal(other->cursor.next, reader->cursor.next)));
}

/* A new reader waits to be taken along, and one that is under way waits for those that share its cursor. */
static bool may_lead(const struct pager *pager, const struct page_reader *reader, int64_t now_us)
{
    for (guint i = 0; i < pager->readers->len; i++) {
        const struct page_reader *other = pager->readers->pdata[i];
        bool expected = other->state == READER_BUSY && now_us - other->served_us < PATIENCE_US;
        if (other != reader && other->cursor.next[0] && goes_with(other, reader) &&
            (expected || (other->state == READER_READY && !reader->cursor.next[0])))
            return false;
    }
    return reader->state == READER_READY;
}

/* Paced readers and the others take turns. Among its kind, the one that has waited longest goes first. */
static struct page_reader *leader_choose(const struct pager *pager, int64_t now_us)
{
    struct page_reader *best[2] = {NULL, NULL};
    for (guint i = 0; i < pager->readers->len; i++) {
        struct page_reader *reader = pager->readers->pdata[i], **kind = &best[is_paced(reader)];
        if ((!*kind || reader->served_us < (*kind)->served_us) && may_lead(pager, reader, now_us))
            *kind = reader;
    }
    return best[!pager->last_paced] ? best[!pager->last_paced] : best[pager->last_paced];
}

/* So many that the page yields what the reader may remove until its next one. */
static int64_t paced_page_keys(const struct pager *pager, struct page_reader *reader)
{
    int64_t wanted = reader->rate * MAX(3 * pager->round_trip_us, MIN_PACED_CYCLE_US) / G_USEC_PER_SEC;
    int64_t last = reader->page_keys,
            keys = last ? MIN(last * wanted / (int64_t)MAX(reader->taken, 1), 2 * last) : wanted;
    return reader->page_keys = CLAMP(keys, MIN_PACED_KEYS, pager->page_keys);
}

static void match_widen(GString *match, struct bytes other)
{
    if (bytes_equal(text_from(match, 0), other))
        return;
    size_t same = 0;
    while (same < MIN(match->len, other.size) && (uint8_t)match->str[same] == other.data[same] &&
           !strchr("*?[\\", other.data[same]))
        same++;
    match->len = same;
    text_add_char(match, '*');
}

static void page_send(struct pager *pager, struct page_reader *leader)
{
    g_autoptr(GString) match = g_string_new_len((const char *)leader->match.data, (gssize)leader->match.size);
    if (!leader->cursor.next[0])
        g_strlcpy(leader->cursor.next, "0", sizeof leader->cursor.next);
    pager->sent_cursor = cursor_number(leader->cursor.next);
    for (guint i = 0; i < pager->readers->len; i++) {
        struct page_reader *reader = pager->readers->pdata[i];
        if (reader->state != READER_READY || !goes_with(leader, reader))
            continue;
        if (!reader->cursor.next[0]) {
            reader->cursor = leader->cursor;
            reader->cursor.joined = pager->sent_cursor;
            reader->cursor.wraps = !g_str_equal(leader->cursor.next, "0");
        }
        reader->state = READER_ASKED;
        match_widen(match, reader->match);
    }
    pager->last_paced = is_paced(leader);
    pager->sent_keys = is_paced(leader) ? paced_page_keys(pager, leader) : pager->page_keys;
    g_autofree char *count = g_strdup_printf("%ld", pager->sent_keys);
    link_ask(pager->link, on_page, pager, "SCAN",
             ARGS(TEXT(leader->cursor.next), TEXT("MATCH"), text_from(match, 0), TEXT("COUNT"), TEXT(count)));
}

static void on_timer(void *pointer)
{
    struct pager *pager = pointer;
    if (pager->waiting || !pager->readers->len || !link_is_open(pager->link))
        return;
    int64_t now_us = g_get_monotonic_time(), pause_ms = rate_limit_wait_us(&pager->limit, now_us) / 1000;
    struct page_reader *leader = pause_ms ? NULL : leader_choose(pager, now_us);
    if (!leader) {
        timer_within(pager->timer, pause_ms ? pause_ms : PATIENCE_US / 1000);
        return;
    }
    pager->waiting = true;
    pager->sent_us = now_us;
    if (pager->ping_due)
        link_ask(pager->link, on_pong, pager, "PING", NULL);
    else
        page_send(pager, leader);
}

void pager_ask(struct pager *pager, struct page_reader *reader)
{
    if (!pager->readers->len && !pager->waiting) {
        pager->round_trip_us = G_USEC_PER_SEC;
        pager->pages = 0;
        pager->ping_due = true;
    }
    if (!reader->pager)
        g_ptr_array_add(pager->readers, reader);
    reader->pager = pager;
    reader->state = READER_READY;
    timer_within(pager->timer, 0);
}

void pager_reset(struct pager *pager, bool plain)
{
    pager->ordered = plain;
    while (pager->readers->len) {
        struct page_reader *reader = pager->readers->pdata[0];
        bool waits = reader->state != READER_BUSY;
        pager_leave(reader);
        if (waits)
            reader->page(reader, NULL);
    }
}

struct pager *pager_new(struct event_base *loop, struct link *link)
{
    struct pager *pager = g_new(struct pager, 1);
    *pager = (struct pager){link, timer_new(loop_clock(loop), on_timer, pager), g_ptr_array_new(),
                            .page_keys = MIN_PAGE_KEYS};
    return pager;
}

void pager_free(struct pager *pager)
{
    pager_reset(pager, false);
    g_ptr_array_unref(pager->readers);
    timer_free(pager->timer);
    g_free(pager);
}
