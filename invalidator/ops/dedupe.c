#include "invalidator/ops/dedupe.h"

/* In one go rather than as keys are made: lookups that do not wait for each other overlap, and cost a third. */
struct seen {
    const uint8_t *data;
    uint32_t size, kind;
};

struct seen_set {
    uint32_t *slots; /* each is 0, or 1 more than an index into `seen`, below some more bits of its hash */
    unsigned bits;
    struct seen *seen; /* every key and op in order; a repeat has no data */
    uint32_t count;
};

static bool unit_is_new(struct seen_set *s, struct bytes unit, uint32_t kind)
{
    uint64_t hash = bytes_hash(unit);
    uint32_t mask = (1U << s->bits) - 1, slot = (uint32_t)(hash >> (64 - s->bits)), check = (uint32_t)hash & ~mask;
    for (; G_UNLIKELY(s->slots[slot]); slot = (slot + 1) & mask) {
        const struct seen *seen = &s->seen[(s->slots[slot] & mask) - 1];
        if ((s->slots[slot] & ~mask) == check && seen->kind == kind &&
            bytes_equal(unit, bytes_of(seen->data, seen->size))) {
            s->seen[s->count++] = (struct seen){0};
            return false;
        }
    }
    s->seen[s->count] = (struct seen){unit.data, (uint32_t)unit.size, kind};
    s->slots[slot] = check | ++s->count;
    return true;
}

/* Returns how many are new. */
static size_t list_count_new(struct seen_set *s, const struct op_list *list, uint32_t group)
{
    size_t new = 0;
    struct op op;
    for (struct cursor ops = cursor_over(text_from(list->ops, 0)); op_next(&ops, &op);) {
        if (op.kind != OP_DELETE)
            new += unit_is_new(s, op.args, group * OP_KINDS + op.kind);
        for (struct cursor keys = cursor_over(op.args); op.kind == OP_DELETE && cursor_left(&keys);)
            new += unit_is_new(s, op_next_arg(&keys), group * OP_KINDS);
    }
    return new;
}

static GString *list_rewrite(const struct op_list *list, const struct seen *seen)
{
    GString *kept = g_string_new(NULL);
    size_t open = SIZE_MAX;
    struct op op;
    for (struct cursor ops = cursor_over(text_from(list->ops, 0)); op_next(&ops, &op);) {
        for (const struct seen *end = seen + (op.kind == OP_DELETE ? op.count : 1); seen < end; seen++) {
            if (seen->data && op.kind == OP_DELETE)
                op_add_delete(kept, &open, bytes_of(seen->data, seen->size));
            else if (seen->data)
                op_append(kept, op);
        }
    }
    return kept;
}

/* Lists in one group share their repeats. A list of sweeps keeps all of its own, since its follow-ups wait for them. */
static guint group_find(GPtrArray *groups, struct op_list *list)
{
    for (guint i = 0; i < groups->len; i++) {
        const struct op_list *first = groups->pdata[i];
        if (list->kind != LIST_SWEEPS && first->kind != LIST_SWEEPS && op_lists_go_together(first, list))
            return i;
    }
    g_ptr_array_add(groups, list);
    return groups->len - 1;
}

void batch_dedupe(struct batch *batch)
{
    struct seen_set s = {.bits = g_bit_storage(batch->count) + 2, .seen = g_new(struct seen, batch->count)};
    s.slots = g_new0(uint32_t, (size_t)1 << s.bits);
    g_autoptr(GPtrArray) groups = g_ptr_array_new(), replaced = g_ptr_array_new_with_free_func(text_free);
    for (guint i = 0; i < batch->lists->len; i++) {
        struct op_list *list = batch->lists->pdata[i];
        const struct seen *first = s.seen + s.count;
        size_t new = list_count_new(&s, list, group_find(groups, list));
        if (new == list->count)
            continue;
        g_ptr_array_add(replaced, list->ops);
        list->ops = list_rewrite(list, first);
        batch->count -= list->count - new;
        list->count = new;
    }
    g_free(s.slots);
    g_free(s.seen);
}
