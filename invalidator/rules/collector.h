/* Collects the ops of some rows until they leave together as a batch. */
#pragma once

#include "invalidator/ops/batch.h"
#include "invalidator/rules/ruleset.h"

enum { MAX_BATCH_OPS = 8192 };

struct collector;

struct collector *collector_new(const struct ruleset *rules, size_t max_ops);
void collector_free(struct collector *collector);
/* `target_number` is an index into the rule's targets. */
void collector_add_key(struct collector *collector, const struct rule *rule, guint target_number, struct bytes key);
void collector_add_op(struct collector *collector, const struct rule *rule, guint target_number, struct op op);
bool collector_is_empty(const struct collector *collector);
bool collector_is_full(const struct collector *collector);
/* What it holds, as a batch without positions. It is empty afterwards. */
struct batch *collector_take(struct collector *collector);
