#pragma once

/* Collects the ops of some rows until they are sent together. */

#include "cdc/position.h"
#include "invalidator/op.h"
#include "invalidator/rules/ruleset.h"

enum pile_kind { PILE_KEYS, PILE_ACTIONS, PILE_SWEEPS, PILE_KINDS };

/* One rule's ops of one kind for one target. */
struct pile {
    const struct rule *rule;
    int target;
    enum pile_kind kind;
    GString *ops;
    size_t count; /* a delete counts once for each key */
    size_t open;  /* the delete that can take more keys */
    bool packed;  /* `ops` is compressed, while it waits for its second delete */
};

struct batch {
    struct ruleset *rules;
    GPtrArray *piles; /* struct pile */
    size_t count;
    /* All of it comes after `from`, which is NULL for a sweep of everything, and is visible once `reach` is. */
    struct position *from, *reach;
    int64_t commit_us; /* of its oldest change; 0 if not known */
};

void pile_free(void *pile);
void batch_free(struct batch *batch);
typedef struct batch Batch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

enum { MAX_BATCH_OPS = 8192 };

struct collector;

struct collector *collector_new(const struct ruleset *rules, size_t max_ops);
void collector_free(struct collector *collector);
/* `outlet` is an index into the rule's targets. */
void collector_add_key(struct collector *collector, const struct rule *rule, guint outlet, struct bytes key);
void collector_add_op(struct collector *collector, const struct rule *rule, guint outlet, struct op op);
bool collector_is_empty(const struct collector *collector);
bool collector_is_full(const struct collector *collector);
/* What it holds, as a batch without positions. It is empty afterwards. */
struct batch *collector_take(struct collector *collector);
