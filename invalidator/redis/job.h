#pragma once

/* Carries out some ops on one target, all pipelined, and tells which of them are not done. Sweeps are not its work. */

#include "invalidator/op.h"
#include "invalidator/redis/target.h"

struct job_result {
    /* The ops that ended in each outcome but the first, and why; NULL if there are none. */
    GString *ops[OUTCOME_REJECTED + 1];
    char *reasons[OUTCOME_REJECTED + 1];
};

/* Why some of it that can still be done is not, or OUTCOME_DONE. */
static inline enum outcome job_owed(const struct job_result *result)
{
    return result->ops[OUTCOME_RETRY] ? OUTCOME_RETRY : result->ops[OUTCOME_DENIED] ? OUTCOME_DENIED : OUTCOME_DONE;
}

struct job;

struct job *job_new(struct target *target, void (*done)(void *data, const struct job_result *result), void *data);
/* The ops, and `hits` unless it is NULL, must last until `done`. */
void job_add(struct job *job, struct bytes ops, atomic_uint_fast64_t *hits);
/* No more will be added. `done` is called, perhaps at once, and then the job is freed. */
void job_close(struct job *job);
