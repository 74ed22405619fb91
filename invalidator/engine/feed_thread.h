#pragma once

/* What feed.c, on the loop, shares with feed_thread.c. */

#include "base/task.h"
#include "invalidator/engine/feed.h"

/* The changes since the last one, if any, and where the stream then stood. */
struct handover {
    struct batch *batch;
    struct position *done, *reach;
    struct catalog *catalog;
    struct transaction_start transaction;
    char *label; /* of the server that it reads from, or NULL */
    unsigned connections;
    bool ended;
};

struct feed_shared {
    struct feed_order order; /* never changed */

    GMutex lock;
    struct collector *collector;
    struct progress progress;
    struct catalog *catalog;
    int64_t commit_us; /* of the oldest change in the collector */
    char *label;
    unsigned connections;
    bool ended;
    GError *error;
    struct position *done, *reach; /* of the last handover */
    uint64_t steps;

    /* Full batches have a lock of their own, so that the loop need not wait for the thread to look up from its rows. */
    GMutex full_lock;
    GCond taken;
    GQueue full; /* struct handover */

    atomic_bool armed; /* the loop wants to be woken for the next change */
    atomic_uint boundaries;

    struct feed *feed; /* the loop's */
};

/* With `lock` held. */
struct handover *handover_make(struct feed_shared *shared);
void handover_free(void *handover);
void feed_thread_run(struct task *task, void *shared);
