/* A sweep: one action on every key of a shape. As an op, its four texts come first, then the action's arguments. */
#pragma once

#include "invalidator/ops/op.h"

struct sweep {
    enum op_kind kind;  /* OP_SWEEP or OP_MATCHING */
    struct bytes glob;  /* narrows the SCAN; empty for a follow-up, whose action is done once, as it stands */
    struct bytes regex; /* decides which keys are taken */
    struct bytes title; /* the glob without row values, for logs */
    struct op action;   /* without its key, unless this is a follow-up */
};

static inline struct sweep sweep_of(struct op op)
{
    struct cursor args = cursor_over(op.args);
    struct sweep sweep = {.kind = op.kind};
    sweep.glob = op_next_arg(&args);
    sweep.regex = op_next_arg(&args);
    enum op_kind action = op_kind_named(op_next_arg(&args));
    sweep.title = op_next_arg(&args);
    sweep.action = (struct op){action, op.count - SWEEP_ARGS, cursor_rest(&args)};
    return sweep;
}

static inline bool sweep_is_follow_up(const struct sweep *sweep)
{
    return sweep->glob.size == 0;
}

/* Appends it with only the kind of its action, and returns where it starts, for op_add to add that action's arguments.
 */
static inline size_t sweep_open(GString *ops, const struct sweep *sweep)
{
    size_t start = op_open(ops, sweep->kind);
    op_add(ops, start, sweep->glob);
    op_add(ops, start, sweep->regex);
    op_add(ops, start, bytes_of_string(op_name(sweep->action.kind)));
    op_add(ops, start, sweep->title);
    return start;
}
