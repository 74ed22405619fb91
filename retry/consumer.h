#pragma once

/* Reads one topic as one group, keeps many letters under way, and commits only past those that are finished. */

#include "retry/retry_task.h"

struct consumer;

/* For one target's share of the retry topic. The first target's also takes the messages that name no known one. */
struct consumer *consumer_subscribe(struct worker_context *context, int target, GError **error);
/* For the dead letters that are there now. */
struct consumer *consumer_of_dead_letters(struct worker_context *context, GError **error);
/* Commits, and leaves the group. */
void consumer_free(struct consumer *consumer);
bool consumer_has_joined(const struct consumer *consumer);
/* It has finished all the dead letters. */
bool consumer_is_done(const struct consumer *consumer);
/* Messages in its partitions that are not finished. */
int64_t consumer_backlog(const struct consumer *consumer);
