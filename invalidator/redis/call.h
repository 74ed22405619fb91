#pragma once

/* What job.c shares with members.c. */

#include "invalidator/redis/job.h"

/* Each piece of a job that is under way holds it. */
void job_hold(struct job *job);
void job_release(struct job *job);
void job_note_failure(struct job *job, struct op op, enum outcome outcome, const char *reason);
struct target *job_target(const struct job *job);

/* An op that goes through the members of one key, a page at a time: OP_TAGGED or OP_HDEL_MATCHING. */
void members_start(struct job *job, struct op op, atomic_uint_fast64_t *hits);
