#pragma once

/*
 * A stream on a thread of its own, whose changes reach the loop as batches. The thread fills one batch and the loop
 * takes it whenever it is free to, so a lone change leaves at once and a busy stream in large batches.
 */

#include "cdc/stream/reader.h"
#include "invalidator/batch.h"

#include <event2/event.h>

struct feed_order {
    const struct ruleset *rules;
    const struct catalog *catalog; /* it must hold at `from` */
    const struct position *from, *until, *limit;
    int64_t since_s, until_s;
    char *const *files;
    bool offline;                /* with files: there is no server to ask */
    const char *tables;          /* only those that this db.table glob takes, or NULL */
    int only_target;             /* or -1 */
    int64_t rate;                /* keys a second, or OFF */
    bool counting;               /* into the rules' counters */
    bool patient;                /* it waits for MySQL for ever, not for a few tries */
    const struct position *seen; /* or NULL: what was acted on beyond `from` */
    const char *key; /* only this key, or NULL; it must outlast the process. No batch then has two transactions. */
};

/* Called on the loop. Only `ended` may stop the feed. */
struct feed_calls {
    bool (*has_room)(void *data);
    void (*batch)(void *data, struct batch *batch);   /* it may steal the piles */
    void (*connected)(void *data, const char *label); /* may be NULL; the log has been found to continue */
    void (*ended)(void *data, const GError *error);
};

/* All of it has been handed over in batches. */
struct feed_state {
    struct position *done, *reach;
    struct catalog *catalog;
    struct transaction_start transaction; /* the latest */
    bool connected;
    int64_t heard_ms; /* when the server last sent anything */
};

struct feed;

/* It keeps what it needs of the order. */
struct feed *feed_start(struct event_base *loop, const struct feed_order *order, const struct feed_calls *calls,
                        void *data);
void feed_stop(struct feed *feed);
/* Brings the state up to date, if there is room for a batch. Changes that yield no keys do not wake the loop. */
void feed_poll(struct feed *feed);
const struct feed_state *feed_state(const struct feed *feed);
