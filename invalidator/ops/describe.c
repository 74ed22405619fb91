#include "invalidator/ops/describe.h"

#include "invalidator/ops/sweep.h"

static const struct {
    uint32_t min, max;
} ARG_COUNTS[OP_KINDS] = {[OP_DELETE] = {1, UINT32_MAX},
                          [OP_TAGGED] = {2, 2},
                          [OP_HDEL] = {2, 2},
                          [OP_HDEL_MATCHING] = {3, 3},
                          [OP_INCR] = {1, 1},
                          [OP_SCRIPT] = {2, UINT32_MAX},
                          [OP_PUBLISH] = {2, 2},
                          [OP_SWEEP] = {SWEEP_ARGS, UINT32_MAX},
                          [OP_MATCHING] = {SWEEP_ARGS, UINT32_MAX}};

bool op_is_valid(struct op op)
{
    if (op.kind >= OP_KINDS || op.count < ARG_COUNTS[op.kind].min)
        return false;
    uint32_t supplied = 0, first = 0, keys = 0;
    if (op_is_sweep(op.kind)) {
        supplied = sweep_of(op).glob.size > 0;
        op = sweep_of(op).action;
        if (op_is_sweep(op.kind) || (op.kind == OP_SCRIPT && op.count < 2))
            return false;
    }
    op_keys(op, &first, &keys);
    uint32_t count = op.count + supplied;
    return count >= ARG_COUNTS[op.kind].min && count <= ARG_COUNTS[op.kind].max && keys <= count - first &&
           (!supplied || (op.kind == OP_DELETE ? op.count == 0 : keys > 0));
}

static void args_describe(struct op op, GString *out)
{
    struct cursor args = cursor_over(op.args);
    for (uint32_t i = 0; i < (op.kind == OP_HDEL_MATCHING ? op.count - 1 : op.count); i++) {
        struct bytes arg = op_next_arg(&args);
        if (arg.size || op.kind != OP_TAGGED)
            text_add_printable(g_string_append_c(out, ' '), arg);
    }
}

void op_describe(struct op op, GString *out)
{
    if (op.kind == OP_DELETE) {
        for (struct cursor args = cursor_over(op.args); cursor_left(&args); text_add_char(out, '\n'))
            text_add_printable(out, op_next_arg(&args));
        return;
    }
    g_string_append(out, "# ");
    if (op_is_sweep(op.kind)) {
        struct bytes glob = sweep_of(op).glob;
        if (glob.size) {
            g_string_append_printf(out, "%s ", op_name(op.kind));
            text_add_printable(out, glob);
        }
        op = sweep_of(op).action;
        g_string_append(out, glob.size && op.kind != OP_DELETE ? " with " : "");
    }
    if (op.kind != OP_DELETE) {
        g_string_append(out, op_name(op.kind));
        args_describe(op, out);
    }
    text_add_char(out, '\n');
}
