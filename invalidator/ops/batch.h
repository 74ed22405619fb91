/* The ops of some rows, with the range of the log that they came from. */
#pragma once

#include "cdc/position.h"
#include "invalidator/ops/op.h"

struct rule;
struct ruleset;

enum op_list_kind { LIST_KEYS, LIST_ACTIONS, LIST_SWEEPS, LIST_KINDS };

/* One rule's ops of one kind for one target. */
struct op_list {
    const struct rule *rule;
    int target;
    enum op_list_kind kind;
    int64_t second_delete_ms; /* or OFF */
    GString *ops;
    size_t count;    /* a delete counts once for each key */
    size_t open;     /* where the delete starts that can take more keys */
    bool slow;       /* its rule walks through sets, so other rules must not wait for it */
    bool compressed; /* `ops` is, while it waits for its second delete */
};

/* Whether they are sent, and deleted again, as one. */
static inline bool op_lists_go_together(const struct op_list *a, const struct op_list *b)
{
    return a->target == b->target && a->second_delete_ms == b->second_delete_ms &&
           (a->rule == b->rule || (!a->slow && !b->slow));
}

struct batch {
    struct ruleset *rules; /* keeps the lists' rules alive */
    void (*rules_unref)(struct ruleset *rules);
    GPtrArray *lists; /* struct op_list */
    size_t count;
    /* Its changes lie after `from`, and are visible on a server that shows `to`. A sweep that no range of the log
     * would bring about again has no `from`. */
    struct position *from, *to;
    int64_t commit_us; /* of its oldest change; 0 if not known */
    int64_t since_ms;  /* the same by the monotonic clock, for the lag; 0 if it has only second deletes */
};

bool op_list_has(const struct op_list *list, enum op_kind kind);
void op_list_free(void *list);
void batch_free(struct batch *batch);
typedef struct batch Batch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)
