/*
 * The SCAN commands of one node. It sends one at a time, sizes each by the time that it takes, and pauses so that they
 * take a quarter of the node's time at most. A new reader joins those that are under way, at their cursor, and goes
 * round from there, so one page serves them all.
 */
#pragma once

#include "invalidator/target/redis/link.h"

/* How far a reader has come. Start it zeroed. */
struct scan_cursor {
    char next[48]; /* as Redis gave it; empty before the first page */
    bool wraps;    /* it joined others, and goes on from 0 when the keys end */
    bool ended;
    uint64_t joined; /* the cursor at which it joined; else 0 */
};

struct page_reader {
    struct scan_cursor cursor;
    struct bytes match; /* a page may also hold keys that this glob does not take */
    /* If positive, the reader removes this many keys a second. It then has pages of its own, which are sized by
     * `taken`: how many keys of the last one it removed. */
    int64_t rate;
    size_t taken;
    /* `reply` is a page, with `cursor` past it already; or an error; or NULL if the connection broke. */
    void (*page)(struct page_reader *reader, const redisReply *reply);

    struct pager *pager;
    enum { READER_BUSY, READER_READY, READER_ASKED } state;
    int64_t served_us, page_keys;
};

struct pager *pager_new(struct event_base *loop, struct link *link);
/* After the link has been freed. */
void pager_free(struct pager *pager);
/* For each new connection, and each that breaks: all readers leave. `plain` if the node keeps its keys in one table. */
void pager_reset(struct pager *pager, bool plain);

/* Asks for the reader's next page. The handler is called once, and not before this returns. */
void pager_ask(struct pager *pager, struct page_reader *reader);
/* No call follows. A reader that has ended or failed has left already. */
void pager_leave(struct page_reader *reader);
/* From 0 to 1. Only an estimate on a Cluster of Redis 7.4 or later. */
double scan_cursor_progress(const struct scan_cursor *cursor);
