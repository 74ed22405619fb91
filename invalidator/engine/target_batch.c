#include "invalidator/engine/target_batch.h"

enum { MIN_COMPRESSED_BYTES = 4 << 10, QUICK_LEVEL = 1, OVERHEAD_BYTES = 900 };

static struct target_batch *part_for(GPtrArray *parts, const struct batch *batch, const struct op_list *list,
                                     struct ledger *ledger)
{
    for (guint i = 0; i < parts->len; i++) {
        struct target_batch *part = parts->pdata[i];
        if (op_lists_go_together(part->lists->pdata[0], list))
            return part;
    }
    struct target_batch *part = g_new(struct target_batch, 1);
    *part = (struct target_batch){1,
                                  pending_range_new(ledger, list->target, batch->from, batch->to, batch->rules),
                                  .delay_ms = list->second_delete_ms,
                                  .commit_us = batch->commit_us,
                                  .since_ms = batch->since_ms,
                                  .lists = g_ptr_array_new_with_free_func(op_list_free),
                                  .bytes = OVERHEAD_BYTES};
    g_ptr_array_add(parts, part);
    return part;
}

GPtrArray *target_batches_split(struct batch *batch, struct ledger *ledger, enum origin origin)
{
    GPtrArray *parts = g_ptr_array_new_with_free_func(target_batch_unref);
    gsize count = 0;
    g_autofree struct op_list **lists = (struct op_list **)g_ptr_array_steal(batch->lists, &count);
    for (gsize i = 0; i < count; i++) {
        struct target_batch *part = part_for(parts, batch, lists[i], ledger);
        g_ptr_array_add(part->lists, lists[i]);
        part->origin = origin;
        part->bytes += lists[i]->ops->allocated_len;
        part->count += lists[i]->count;
        part->has_sweeps |= lists[i]->count && lists[i]->kind == LIST_SWEEPS;
        if (lists[i]->kind == LIST_SWEEPS && op_list_has(lists[i], OP_SWEEP)) {
            part->sweep_since_ms = batch->since_ms;
            part->has_whole_sweeps = true;
        }
        part->has_others |= lists[i]->count && lists[i]->kind != LIST_SWEEPS;
    }
    return parts;
}

void target_batch_unref(void *pointer)
{
    struct target_batch *batch = pointer;
    if (--batch->references)
        return;
    g_ptr_array_unref(batch->lists);
    pending_range_release(batch->range);
    g_free(batch);
}

void target_batch_visit(const struct target_batch *batch, bool sweeps, const char *reason, unfinished_visitor *visit,
                        void *data)
{
    int64_t since_ms = sweeps ? batch->sweep_since_ms : batch->since_ms;
    for (guint i = 0; since_ms && i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        if ((list->kind == LIST_SWEEPS) == sweeps)
            visit(data, &(struct unfinished){since_ms, list->rule, list->target, reason});
    }
}

static void ops_replace(struct target_batch *batch, struct op_list *list, GString *ops)
{
    batch->bytes += ops->allocated_len - list->ops->allocated_len;
    text_free(list->ops);
    list->ops = ops;
    list->compressed = !list->compressed;
}

void target_batch_compress(struct target_batch *batch, ZSTD_CCtx *context)
{
    for (guint i = 0; i < batch->lists->len; i++) {
        struct op_list *list = batch->lists->pdata[i];
        if (list->compressed || list->ops->len < MIN_COMPRESSED_BYTES)
            continue;
        size_t room = list->ops->len / 2;
        g_autofree char *compressed = g_malloc(room);
        size_t size = ZSTD_compressCCtx(context, compressed, room, list->ops->str, list->ops->len, QUICK_LEVEL);
        if (!ZSTD_isError(size))
            ops_replace(batch, list, g_string_new_len(compressed, (gssize)size));
    }
}

void target_batch_decompress(struct target_batch *batch)
{
    for (guint i = 0; i < batch->lists->len; i++) {
        struct op_list *list = batch->lists->pdata[i];
        if (!list->compressed)
            continue;
        size_t size = ZSTD_getFrameContentSize(list->ops->str, list->ops->len);
        GString *ops = g_string_sized_new(size);
        ops->len = ZSTD_decompress(ops->str, size, list->ops->str, list->ops->len);
        g_assert(ops->len == size);
        ops_replace(batch, list, ops);
    }
}
