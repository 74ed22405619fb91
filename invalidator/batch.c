#include "invalidator/batch.h"

enum { MAX_BATCH_BYTES = 256 << 10 };

struct collector {
    struct ruleset *rules;
    size_t max_ops, count, bytes;
    struct pile **piles; /* by outlet and kind; NULL until used */
    size_t expected;     /* bytes for the first pile: in a flood each batch is like the last */
    GPtrArray *used;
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
    return c;
}

void collector_free(struct collector *c)
{
    g_ptr_array_unref(c->used);
    g_free(c->piles);
    ruleset_unref(c->rules);
    g_free(c);
}

static struct pile *pile_new(struct collector *c, const struct rule *rule, guint outlet, enum pile_kind kind)
{
    struct pile *pile = g_new(struct pile, 1);
    *pile = (struct pile){.rule = rule,
                          .target = g_array_index(rule->targets, int, outlet),
                          .kind = kind,
                          .ops = g_string_sized_new(c->used->len ? 0 : c->expected),
                          .open = SIZE_MAX};
    g_ptr_array_add(c->used, pile);
    return pile;
}

/* Counts one more of this size into it. */
static inline struct pile *pile_get(struct collector *c, const struct rule *rule, guint outlet, enum pile_kind kind,
                                    size_t size)
{
    struct pile **pile = &c->piles[(rule->first_outlet + outlet) * PILE_KINDS + kind];
    if (G_UNLIKELY(!*pile))
        *pile = pile_new(c, rule, outlet, kind);
    (*pile)->count++;
    c->count++;
    c->bytes += size;
    return *pile;
}

void collector_add_key(struct collector *c, const struct rule *rule, guint outlet, struct bytes key)
{
    struct pile *pile = pile_get(c, rule, outlet, PILE_KEYS, key.size);
    op_add_delete(pile->ops, &pile->open, key);
}

void collector_add_op(struct collector *c, const struct rule *rule, guint outlet, struct op op)
{
    op_append(pile_get(c, rule, outlet, op_is_sweep(op.kind) ? PILE_SWEEPS : PILE_ACTIONS, op.args.size)->ops, op);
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
    c->expected = c->used->len && collector_is_full(c) ? ((struct pile *)c->used->pdata[0])->ops->len : 0;
    c->used = g_ptr_array_new_with_free_func(pile_free);
    c->count = c->bytes = 0;
    return batch;
}
