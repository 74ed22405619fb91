#include "invalidator/ops/batch.h"

void op_list_free(void *list)
{
    text_free(((struct op_list *)list)->ops);
    g_free(list);
}

void batch_free(struct batch *batch)
{
    g_ptr_array_unref(batch->lists);
    batch->rules_unref(batch->rules);
    position_unref(batch->from);
    position_unref(batch->to);
    g_free(batch);
}

bool op_list_has(const struct op_list *list, enum op_kind kind)
{
    struct op op;
    for (struct cursor c = cursor_over(text_from(list->ops, 0)); op_next(&c, &op);)
        if (op.kind == kind)
            return true;
    return false;
}
