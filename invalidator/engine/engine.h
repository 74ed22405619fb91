/*
 * Takes batches and sees them settled. It reaches the world only through a clock, a source and its targets, and this
 * is the only header of the folder that others include.
 *
 *   batch --> target ------------------------------ failed --> owed (and the retry sink)
 *     '--> waits to be visible --> target again, and sweeps      '--> read again --> batch
 *             '-- no room --> owed
 */
#pragma once

#include "invalidator/engine/lag.h"
#include "invalidator/engine/origin.h"
#include "invalidator/source/visibility.h"
#include "invalidator/target/target.h"

/* A second way for failed ops, which needs neither this process nor the binlog. */
struct retry_sink {
    void (*send)(void *data, const struct target *target, const struct ops_result *result);
    bool (*has_room)(void *data);
    void *data;
};

struct engine_options {
    struct clock clock;
    struct source *source; /* with NULL, nothing is deleted twice or read again */
    GPtrArray *targets;    /* struct target; they and the source must outlast the engine */
    struct retry_sink retry_sink;
    /* What is read again is narrowed and paced as the first reading was. A rate of 0 is that of the settings. */
    struct selection selection;
    int64_t rate;
    size_t max_waiting_bytes; /* for second deletes, and half as much for sweeps; 0 for 16 MB */
    /* One that holds up to the end of all that was accepted, or NULL for now. May be NULL without a source. */
    const struct catalog *(*catalog)(void *data);
    void *data;
};

struct engine *engine_new(const struct engine_options *options);
/* Work that is not settled is dropped. */
void engine_close(struct engine *engine);

/* Bulk work gets less, so that live changes never queue behind much of it. */
bool engine_has_room(const struct engine *engine, bool bulk);
/* Steals the batch's lists. */
void engine_accept(struct engine *engine, struct batch *batch, enum origin origin);
/* Tries these sweep ops once, for a caller that keeps its own account. `done` is called exactly once, perhaps at once.
 */
void engine_sweep(struct engine *engine, int target, struct bytes ops,
                  void (*done)(void *data, enum outcome outcome, const char *problem), void *data);
/* The sweeps that wait for sweep_interval wait no longer. */
void engine_hurry_sweeps(struct engine *engine);

/* The live stream has connected to this host. */
void engine_follow_server(struct engine *engine, const char *label);
/* The live stream begins here, and an earlier process settled all before. */
void engine_start_at(struct engine *engine, const struct position *start);
/* The log lacks changes. Every target needs a sweep, which the checkpoint records, but which waits for the next call.
 * `since_ms` is when the oldest of those changes may have been committed.
 */
void engine_doubt_log(struct engine *engine, const struct position *at, int64_t since_ms);
/* The log is complete again from `present` on. Returns whether there was such a doubt. */
bool engine_sweep_doubts(struct engine *engine, const struct position *present);
/* The log cannot be continued: drops what waits for it, and owes every target a sweep. */
void engine_bridge_gap(struct engine *engine, const struct position *present, int64_t since_ms);

/*
 * Takes on what an earlier process left, and keeps marks and key indexes from now on. `saved` is from engine_save, or
 * NULL. `owner` names the marks. With `inherited`, another instance has been at work since. False if a saved range
 * cannot be read.
 */
bool engine_restore(struct engine *engine, const json_t *saved, const char *owner, bool inherited);
json_t *engine_save(struct engine *engine);
/* Checks and rewrites the marks; with `all` false, only those of nodes that have just come up. */
void engine_renew_marks(struct engine *engine, const struct stream_state *live, bool all);

/* Nothing is pending. */
bool engine_is_idle(const struct engine *engine);
/* The position before which all is settled, if the live stream stands at `read`; or NULL. */
const struct position *engine_settled(const struct engine *engine, const struct position *read);
/* A position that covers all that has been acted on, and `seen`. */
struct position *engine_acted_on(const struct engine *engine, const struct position *seen);

/* Calls `visit` for all work with a first removal that is not done. */
void engine_visit_unfinished(const struct engine *engine, unfinished_visitor *visit, void *data);

struct engine_status {
    uint64_t sent;             /* keys and other ops, second deletes included */
    uint64_t failed, rejected; /* batches that a target did not take; and those with an action that can never succeed */
    struct latencies latencies; /* from a commit to the first removal */

    size_t second_deletes;
    unsigned pending_ranges, owed_ranges;
    uint64_t pending_targets; /* a bit for each that has any */
    /* Why a target has not taken some work, if no try since has made that good. It lasts until the loop runs. */
    const char *refusal;
    bool sending_ops, sending_marks; /* a reply is awaited */
    bool marks_current;              /* every node that is up has had its mark read */
    struct scan_counts swept;
    uint64_t sweep_passes, index_lookups;
    unsigned sweeps_pending;
    double sweep_progress;

    struct server_status servers[MAX_REPLICAS + 1];
    unsigned server_count;
};

struct engine_status engine_status(const struct engine *engine);
