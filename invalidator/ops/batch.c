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
