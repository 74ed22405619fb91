#include "invalidator/batch.h"

enum { MAX_BATCH_BYTES = 256 << 10, MAX_SEEN = 2 * MAX_BATCH_OPS, SLOT_COUNT = 1 << 16 };

/* Where an op's or a key's bytes already lie. */
struct seen {
    uint16_t slot, check;
    uint32_t pile, offset, size;
};

struct collector {
    struct ruleset *rules;
    size_t max_ops, count, bytes;
    struct pile **piles; /* by outlet and kind; NULL until used */
    GPtrArray *used;
    /* A hash table, kept small and sparse: each slot is 0, or 1 more than an index into `seen`. */
    uint16_t *slots;
    struct seen *seen;
    size_t seen_count;
};

void pile_free(void *pile)
{
    text_free(((struct pile *)pile)->ops);
    g_free(pile);
}

void batch_free(struct batch *batch)
{
    ruleset_unref(batch->rules);
    g_ptr_array_unref(batch->piles);
    position_unref(batch->from);
    position_unref(batch->reach);
    g_free(batch);
}

struct collector *collector_new(const struct ruleset *rules, size_t max_ops)
{
    struct collector *c = g_new(struct collector, 1);
    *c = (struct collector){.rules = ruleset_ref(rules), .max_ops = CLAMP(max_ops, 1, MAX_BATCH_OPS)};
    c->piles = g_new0(struct pile *, rules->outlet_count * PILE_KINDS);
    c->used = g_ptr_array_new_with_free_func(pile_free);
    c->slots = g_new0(uint16_t, SLOT_COUNT);
    c->seen = g_new(struct seen, MAX_SEEN);
    return c;
}

void collector_free(struct collector *c)
{
    g_ptr_array_unref(c->used);
    g_free(c->piles);
    g_free(c->seen);
    g_free(c->slots);
    ruleset_unref(c->rules);
    g_free(c);
}

static uint32_t pile_open(struct collector *c, const struct rule *rule, guint outlet, enum pile_kind kind)
{
    size_t index = (rule->first_outlet + outlet) * PILE_KINDS + kind;
    if (G_UNLIKELY(!c->piles[index])) {
        c->piles[index] = g_new(struct pile, 1);
        *c->piles[index] =
            (struct pile){rule, g_array_index(rule->targets, int, outlet), kind, g_string_new(NULL), 0, SIZE_MAX};
        g_ptr_array_add(c->used, c->piles[index]);
    }
    return (uint32_t)index;
}

static bool piles_are_alike(const struct pile *a, const struct pile *b)
{
    return a->target == b->target && a->kind == b->kind &&
           a->rule->settings->second_delete_ms == b->rule->settings->second_delete_ms;
}

/* Sets *repeat if the batch has these bytes already. Else it may return an entry for them, which lacks the offset. */
static struct seen *seen_find(struct collector *c, uint32_t index, struct bytes bytes, bool *repeat)
{
    uint64_t hash = bytes_hash(bytes);
    uint16_t check = (uint16_t)(hash >> 24);
    *repeat = false;
    uint16_t slot = (uint16_t)(hash >> 48);
    for (; G_UNLIKELY(c->slots[slot]); slot++) {
        const struct seen *seen = &c->seen[c->slots[slot] - 1];
        const struct pile *pile = c->piles[seen->pile];
        *repeat = seen->check == check && bytes_equal(bytes, bytes_of(pile->ops->str + seen->offset, seen->size)) &&
                  piles_are_alike(pile, c->piles[index]);
        if (*repeat)
            return NULL;
    }
    if (c->seen_count == MAX_SEEN) /* a sweep of everything is not cut into batches; its later repeats can stay */
        return NULL;
    c->seen[c->seen_count] = (struct seen){slot, check, index, 0, (uint32_t)bytes.size};
    c->slots[slot] = (uint16_t)++c->seen_count;
    return &c->seen[c->seen_count - 1];
}

static void pile_count(struct collector *c, struct pile *pile, size_t size)
{
    pile->count++;
    c->count++;
    c->bytes += size;
}

bool collector_add_key(struct collector *c, const struct rule *rule, guint outlet, struct bytes key)
{
    uint32_t index = pile_open(c, rule, outlet, PILE_KEYS);
    struct pile *pile = c->piles[index];
    bool repeat = false;
    struct seen *seen = seen_find(c, index, key, &repeat);
    if (repeat)
        return false;
    op_add_delete(pile->ops, &pile->open, key);
    if (seen)
        seen->offset = (uint32_t)(pile->ops->len - strlen("\r\n") - key.size);
    pile_count(c, pile, key.size);
    return true;
}

bool collector_add_op(struct collector *c, const struct rule *rule, guint outlet, struct op op)
{
    uint32_t index = pile_open(c, rule, outlet, op_is_sweep(op.kind) ? PILE_SWEEPS : PILE_ACTIONS);
    struct pile *pile = c->piles[index];
    size_t start = pile->ops->len;
    op_append(pile->ops, op);
    bool repeat = false;
    struct seen *seen = seen_find(c, index, text_from(pile->ops, start), &repeat);
    if (seen)
        seen->offset = (uint32_t)start;
    if (repeat)
        pile->ops->len = start;
    else
        pile_count(c, pile, op.args.size);
    return !repeat;
}

bool collector_is_empty(const struct collector *c)
{
    return c->count == 0;
}

bool collector_is_full(const struct collector *c)
{
    return c->count >= c->max_ops || c->bytes >= MAX_BATCH_BYTES;
}

struct batch *collector_take(struct collector *c)
{
    struct batch *batch = g_new(struct batch, 1);
    *batch = (struct batch){.rules = ruleset_ref(c->rules), .piles = c->used, .count = c->count};
    for (guint i = 0; i < c->used->len; i++) {
        const struct pile *pile = c->used->pdata[i];
        for (size_t outlet = 0; outlet < pile->rule->targets->len; outlet++)
            c->piles[(pile->rule->first_outlet + outlet) * PILE_KINDS + pile->kind] = NULL;
    }
    c->used = g_ptr_array_new_with_free_func(pile_free);
    c->count = c->bytes = 0;
    while (c->seen_count)
        c->slots[c->seen[--c->seen_count].slot] = 0;
    return batch;
}
