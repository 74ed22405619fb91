#include "invalidator/rules/collector.h"

enum { MAX_BATCH_BYTES = 256 << 10 };

struct collector {
    struct ruleset *rules;
    size_t max_ops, count, bytes;
    struct op_list **lists; /* by rule, target and kind; NULL until used */
    size_t expected;        /* bytes for the first list: in a flood each batch is like the last */
    GPtrArray *used;
};

struct collector *collector_new(const struct ruleset *rules, size_t max_ops)
{
    struct collector *c = g_new(struct collector, 1);
    *c = (struct collector){.rules = ruleset_ref(rules), .max_ops = CLAMP(max_ops, 1, MAX_BATCH_OPS)};
    c->lists = g_new0(struct op_list *, rules->rule_target_count * LIST_KINDS);
    c->used = g_ptr_array_new_with_free_func(op_list_free);
    return c;
}

void collector_free(struct collector *c)
{
    g_ptr_array_unref(c->used);
    g_free(c->lists);
    ruleset_unref(c->rules);
    g_free(c);
}

static struct op_list *list_new(struct collector *c, const struct rule *rule, guint target_number,
                                enum op_list_kind kind)
{
    struct op_list *list = g_new(struct op_list, 1);
    *list = (struct op_list){.rule = rule,
                             .target = g_array_index(rule->targets, int, target_number),
                             .kind = kind,
                             .second_delete_ms = rule->settings->second_delete_ms,
                             .ops = g_string_sized_new(c->used->len ? 0 : c->expected),
                             .open = SIZE_MAX,
                             .slow = node_count(rule->settings->action_nodes[ACTION_DELETE_TAGGED])};
    g_ptr_array_add(c->used, list);
    return list;
}

/* Counts one more of this size into it. */
static inline struct op_list *list_get(struct collector *c, const struct rule *rule, guint target_number,
                                       enum op_list_kind kind, size_t size)
{
    struct op_list **list = &c->lists[(rule->first_rule_target + target_number) * LIST_KINDS + kind];
    if (G_UNLIKELY(!*list))
        *list = list_new(c, rule, target_number, kind);
    (*list)->count++;
    c->count++;
    c->bytes += size;
    return *list;
}

void collector_add_key(struct collector *c, const struct rule *rule, guint target_number, struct bytes key)
{
    struct op_list *list = list_get(c, rule, target_number, LIST_KEYS, key.size);
    op_add_delete(list->ops, &list->open, key);
}

void collector_add_op(struct collector *c, const struct rule *rule, guint target_number, struct op op)
{
    op_append(list_get(c, rule, target_number, op_is_sweep(op.kind) ? LIST_SWEEPS : LIST_ACTIONS, op.args.size)->ops,
              op);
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
    *batch = (struct batch){
        .rules = ruleset_ref(c->rules), .rules_unref = ruleset_unref, .lists = c->used, .count = c->count};
    for (guint i = 0; i < c->used->len; i++) {
        const struct op_list *list = c->used->pdata[i];
        for (size_t target_number = 0; target_number < list->rule->targets->len; target_number++)
            c->lists[(list->rule->first_rule_target + target_number) * LIST_KINDS + list->kind] = NULL;
    }
    c->expected = c->used->len && collector_is_full(c) ? ((struct op_list *)c->used->pdata[0])->ops->len : 0;
    c->used = g_ptr_array_new_with_free_func(op_list_free);
    c->count = c->bytes = 0;
    return batch;
}
