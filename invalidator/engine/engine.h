#pragma once

/*
 * Takes batches and sees them settled.
 *
 *   batch -> parcels -> Redis ------------------ failed -> debt (and the hand-off)
 *               '-> dues -> Redis again, and sweeps          '-> repair re-reads it -> batch
 *                     '-- no room -> debt
 */

#include "invalidator/engine/dues.h"
#include "invalidator/engine/sweeps.h"

/* A second way for failed ops, which does not need this process or the binlog. */
struct handoff {
    void (*send)(void *data, const struct target *target, const struct job_result *result);
    bool (*has_room)(void *data);
    void *data;
};

enum { LATENCY_BUCKETS = 13 };
extern const double LATENCY_BOUNDS_S[LATENCY_BUCKETS];

struct engine_counts {
    uint64_t sent, failed, rejected; /* keys and other ops, second deletes included; the last two count parcels */
    uint64_t latencies[LATENCY_BUCKETS + 1];
    double latency_sum_s;
};

struct engine {
    struct event_base *loop;
    GPtrArray *targets;
    struct ledger ledger;
    struct watch *watch; /* NULL if there is no MySQL to ask */
    struct dues *dues;
    GPtrArray *sweeps; /* by target */
    struct repair *repair;
    GPtrArray *doubts; /* struct hold, by target, while the log is known to lack changes */
    struct handoff handoff;
    struct engine_counts counts;
    /* Since when first deletes have been owed without a break, or 0; and whether Redis has failed some meanwhile. */
    int64_t owing_since_ms;
    bool refused;

    /* For the owner to set. */
    const struct catalog *(*catalog)(void *data); /* one that holds up to every debt's end, or NULL for now */
    void *data;
    const char *tables; /* re-reads take only these */

    GQueue deliveries;
};

/* The targets must outlast it. */
struct engine *engine_new(struct event_base *loop, GPtrArray *targets, bool watching, struct handoff handoff);
void engine_free(struct engine *engine);
bool engine_has_room(const struct engine *engine, enum origin origin);
/* Steals the batch's piles. `node` narrows its sweeps, and may be NULL. */
void engine_accept(struct engine *engine, struct batch *batch, enum origin origin, const char *node);
/* Whether a reply is awaited for work of this origin. */
bool engine_is_sending(const struct engine *engine, enum origin origin);
/* Redis has not taken some work, and no try since has made that good. */
bool engine_is_refused(const struct engine *engine);
/* Parcels and pages of sweeps with an action that can never succeed. */
uint64_t engine_rejections(const struct engine *engine);
/* Owes a target the range, or with no `from` a sweep of every rule. `node` may be NULL. */
void engine_owe(struct engine *engine, int target, const struct position *from, const struct position *to,
                const char *node);
/* The log lacks changes. Every target needs a sweep, which the checkpoint records, but which waits for the next call.
 */
void engine_doubt_log(struct engine *engine, const struct position *at);
/* The log is complete again from `present` on. It does nothing unless there was such a doubt. */
void engine_sweep_doubts(struct engine *engine, const struct position *present);
/* The log cannot be continued: drops what waits for it, and owes every target a sweep. */
void engine_bridge_gap(struct engine *engine, const struct position *present);
struct sweep_counts engine_sweep_counts(const struct engine *engine);
