#pragma once

/* A stream's thread, which turns the log into batches, and what it shares with stream_loop.c. */

#include "base/task.h"
#include "cdc/stream/progress.h"
#include "invalidator/rules/collector.h"
#include "invalidator/source/lookups/queue.h"
#include "invalidator/source/source.h"

/* The changes since the last one, if any, and where the stream then stood. */
struct stream_update {
    struct batch *batch;
    struct position *done, *seen;
    struct catalog *catalog;
    struct transaction_start transaction;
    char *label; /* of the server that it reads from, or NULL */
    unsigned connections;
    int64_t lookup_commit_us;
    bool preparing, ended;
};

struct stream_shared {
    struct stream_options options; /* never changed */

    GMutex lock;
    struct collector *collector;
    struct progress progress;
    struct catalog *catalog;
    int64_t commit_us; /* of the oldest change in the collector */
    char *label;
    unsigned connections;
    bool ended;
    GError *error;
    struct position *done, *seen; /* of the last update */
    uint64_t steps;
    struct lookup_queue lookups;

    /* Full batches have a lock of their own, so that the loop need not wait for the thread to look up from its rows. */
    GMutex full_lock;
    GCond taken;
    GQueue full; /* struct stream_update */

    atomic_bool armed; /* the loop wants to be woken for the next change */
    atomic_uint boundaries;

    void *loop_side;
};

/* With `lock` held. */
struct stream_update *update_make(struct stream_shared *shared);
void update_free(void *update);
void stream_thread_run(struct task *task, void *shared);
