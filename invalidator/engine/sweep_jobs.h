/* The requests that a target's sweeps have accepted, and the patterns that they wait for. For sweeps.c and its parts.
 */
#pragma once

#include "base/replies.h"
#include "base/timer.h"
#include "invalidator/engine/sweep_request.h"

enum { SWEEP_TICK_MS = 100, SWEEP_OVERHEAD_BYTES = 300 };

/* One sweep op on one node or on all. It outlives its passes for as long as it paces the next. */
struct paced_sweep {
    struct bytes id; /* the op, then the node's label */
    char *node;
    GPtrArray *waiting,
        *scanning;    /* struct job: those that need its next pass, and those that need the one under way */
    uint64_t servers; /* that the waiting ones are for */
    bool urgent, failed, running;
    int64_t started_ms; /* of the latest pass that has not failed; else -1 */
    int64_t window_ms;  /* when its interval began */
    uint64_t swept;     /* the servers that have had their pass in that interval */

    json_t *bookmark; /* of a pass that was cut short, and that will do for all the waiting jobs; or NULL */
    bool inherited;   /* that pass, or the one under way, will also do for any repeated request */

    bool queued;    /* for a lookup in the key index */
    bool looked_up; /* its latest pass was such a lookup */
};

/* A request that has been accepted. Equal requests share one, until the first of its passes starts. */
struct job {
    struct bytes id; /* the request's ops, kinds and node */
    GList entry;
    struct sweeps *sweeps;
    struct pending_range *range;
    struct ruleset *rules; /* keeps `rule` alive */
    const struct rule *rule;
    int64_t since_ms;
    bool live, started;
    bool shareable; /* it is in that table. Its id can be long, and is not to be hashed again for each of its sweeps. */
    void (*done)(void *data, enum outcome outcome, const char *problem);
    void *data;
    unsigned remaining;  /* sweeps that it waits for */
    GString *follow_ups; /* sweep ops, or NULL */
    GString *actions;    /* those, while they are being sent */
    enum outcome outcome;
    char *problem;
};

struct sweeps {
    struct replies replies;
    struct clock clock;
    struct target *target;
    GHashTable *by_id;     /* struct paced_sweep */
    GHashTable *shareable; /* struct job */
    GQueue jobs;
    size_t bytes, max_bytes;
    GPtrArray *passes, *lookups; /* under way */
    GPtrArray *queued;           /* struct paced_sweep */
    GHashTable *bookmarks;       /* from the checkpoint and not yet claimed, by a digest of the sweep's id */
    struct timer *timer, *lookup_timer;
    struct sweep_counts counts;
    struct latencies *latencies;
    unsigned failures;
    char *problem; /* of the last failure */
    int64_t retry_ms;
};

static inline int64_t sweeps_interval_ms(const struct sweeps *s)
{
    return s->target->rules->settings->sweep_interval_ms;
}

static inline bool sweeps_are_full(const struct sweeps *s)
{
    return s->bytes > s->max_bytes;
}

/* Failed sweeps are tried again after a backoff. */
void sweeps_note_failure(struct sweeps *s, const char *problem);

/* It is made if need be. */
struct paced_sweep *paced_sweep_get(struct sweeps *s, struct op op, const char *node);
void paced_sweep_free(void *sweep);
struct op paced_sweep_op(const struct paced_sweep *sweep);
/* Its next pass starts from the beginning. */
void paced_sweep_drop_bookmark(struct paced_sweep *sweep);

struct job *sweep_job_new(struct sweeps *s, const GString *id, const struct sweep_request *request);
void sweep_job_free(struct job *job);
void sweep_job_wait(struct job *job, GPtrArray *list);
/* Later requests get a job of their own. */
void sweep_job_unshare(struct job *job);
void sweep_job_fail(struct job *job, enum outcome outcome, const char *problem);
/* If it waits for no sweep any more, sends its follow-ups or ends it. */
void sweep_job_advance(struct job *job);
