#pragma once

/* What feed.c, on the loop, shares with feed_thread.c. */

#include "base/task.h"
#include "invalidator/engine/feed.h"

struct feed_shared {
    struct feed_order order; /* never changed */

    GMutex lock;
    GCond taken;
    struct collector *collector;
    struct progress progress;
    struct catalog *catalog;
    int64_t commit_us; /* of the oldest change in the collector */
    char *label;       /* of the server that it reads from, or NULL */
    unsigned connections;
    bool ended;
    GError *error;

    atomic_bool armed; /* the loop wants to be woken for the next change */
    atomic_uint boundaries;

    struct feed *feed; /* the loop's */
};

void feed_thread_run(struct task *task, void *shared);
