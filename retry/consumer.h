#pragma once

/* Reads one topic as one group, works on many messages at once, and commits only past those that are finished. */

#include "retry/retry_task.h"

struct consumer;

/* Reads one target's messages from the retry topic. The first target's consumer also takes those of unknown targets. */
struct consumer *consumer_subscribe(struct worker_context *context, int target, GError **error);
/* Reads the dead letters that are there now. */
struct consumer *consumer_of_dead_letters(struct worker_context *context, GError **error);
/* Commits and leaves the group, but waits no more than 2 s for that. */
void consumer_free(struct consumer *consumer);
bool consumer_has_joined(const struct consumer *consumer);
/* Why it cannot read now, or NULL. Valid until the loop runs again. */
const char *consumer_problem(const struct consumer *consumer);
/* It has finished all the dead letters. */
bool consumer_is_done(const struct consumer *consumer);
/* Messages in its partitions that are not finished. */
int64_t consumer_backlog(const struct consumer *consumer);
