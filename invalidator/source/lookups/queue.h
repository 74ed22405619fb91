/*
 * The changes that a stream has left to its lookup thread. The stream's position is held back at the first that is not
 * done, so the checkpoint and the marks never pass a lookup. All calls are made with the stream's lock held.
 */
#pragma once

#include "base/task.h"
#include "cdc/source/server.h"
#include "cdc/stream/progress.h"
#include "invalidator/lookup/logged_rows.h"
#include "invalidator/source/source.h"

/* Some of the log, with the changes in it that need a lookup or must be remembered. */
struct chunk {
    struct forms *forms;
    unsigned needs;
    GArray *runs;
    size_t bytes;
    struct position *from, *to;           /* the latter is NULL while more may be added */
    struct transaction_start transaction; /* its first */
    bool breaks;                          /* it ends in changes whose rows are not known */
    bool taken, resolved;
    unsigned results; /* that the loop has not taken yet */
};

struct lookup_result {
    struct batch *batch;
    struct chunk *chunk;
};

struct lookup_queue {
    GMutex *lock;
    const struct progress *progress;
    const struct stream_options *options;
    GThreadFunc resolve; /* the lookup thread, which is started at the first need */
    GCond changed;

    /* The stream's. */
    struct task *task;
    struct forms *forms;
    uint64_t digest;
    unsigned possible, needs; /* of enum history_need: what the server has been seen not to log, and what that costs */
    GString *scratch;
    const struct address *address; /* that it reads from, or NULL */
    char *server_id;
    unsigned servers; /* grows when that is another */
    bool mariadb, connected, ending, unwoken;

    /* The lookup thread's. */
    GThread *thread;
    struct position *first; /* where the stream was when the thread started */
    struct position *shown; /* by every view, so no row before it need be remembered; or NULL */
    int64_t progressed_ms;
    bool preparing; /* it has yet to open its first snapshot */

    GQueue chunks; /* oldest first */
    size_t bytes;
    GQueue results;
    atomic_bool has_results;
};

void lookup_queue_init(struct lookup_queue *queue, GMutex *lock, const struct progress *progress,
                       const struct stream_options *options, GThreadFunc resolve);
void lookup_queue_clear(struct lookup_queue *queue);

/* For the stream's thread. `server` is NULL for files with no server. */
void lookup_queue_connect(struct lookup_queue *queue, struct task *task, const struct server *server,
                          const struct joins *joins);
void lookup_queue_set_joins(struct lookup_queue *queue, const struct joins *joins);
/* Rows have changed that are not known. */
void lookup_queue_break(struct lookup_queue *queue);
/* Whether these rows are to go through lookup_queue_add. It may wait for room, but not for a thread that is stuck. */
bool lookup_queue_takes(struct lookup_queue *queue, const struct logged_table *table, const struct rows *rows);
void lookup_queue_add(struct lookup_queue *queue, const struct logged_table *table, const struct rows *row,
                      bool deferred);
/* After a transaction, if `unwoken`. */
void lookup_queue_wake(struct lookup_queue *queue);
/* Without the lock. Returns once the thread has ended, and has resolved all unless the task was cancelled. */
void lookup_queue_finish(struct lookup_queue *queue);

/* For the lookup thread: the next chunk, or NULL. */
struct chunk *lookup_queue_take(struct lookup_queue *queue);
/* For the lookup thread and the loop: frees the chunks that are done, and returns the oldest that is not, or NULL. */
const struct chunk *lookup_queue_oldest(struct lookup_queue *queue);
/* For the loop. NULL if there is none. */
struct batch *lookup_queue_pop_result(struct lookup_queue *queue, struct transaction_start *transaction);
