#include "invalidator/engine/ledger.h"

static void debt_free(void *debt)
{
    hold_release(((struct debt *)debt)->hold);
    g_free(debt);
}

void ledger_init(struct ledger *ledger, void (*owed)(void *data), void *data)
{
    *ledger = (struct ledger){.debts = g_ptr_array_new_with_free_func(debt_free), .owed = owed, .data = data};
}

void ledger_clear(struct ledger *ledger)
{
    g_ptr_array_unref(ledger->debts);
    g_assert(ledger->holds.length == 0);
}

void ledger_forget(struct ledger *ledger)
{
    g_ptr_array_set_size(ledger->debts, 0);
    ledger->era++;
}

static bool is_current(const struct hold *hold)
{
    return hold->era == hold->ledger->era;
}

struct hold *hold_new(struct ledger *ledger, int target, const struct position *from, const struct position *to,
                      const struct ruleset *rules)
{
    struct hold *hold = g_new(struct hold, 1);
    *hold = (struct hold){.link = {.data = hold},
                          .ledger = ledger,
                          .era = ledger->era,
                          .target = target,
                          .from = position_ref(from),
                          .to = position_ref(to),
                          .rules = ruleset_ref(rules)};
    g_queue_push_tail_link(&ledger->holds, &hold->link);
    return hold;
}

struct hold *hold_copy(const struct hold *hold)
{
    struct hold *copy = hold_new(hold->ledger, hold->target, hold->from, hold->to, hold->rules);
    copy->era = hold->era;
    copy->node = g_strdup(hold->node);
    copy->suspect = hold->suspect;
    copy->gap = hold->gap;
    return copy;
}

void hold_release(struct hold *hold)
{
    if (!hold)
        return;
    g_queue_unlink(&hold->ledger->holds, &hold->link);
    position_unref(hold->from);
    position_unref(hold->to);
    ruleset_unref(hold->rules);
    g_free(hold->node);
    g_free(hold);
}

static bool are_ordered(const struct position *a, const struct position *b)
{
    return position_covers(a, b) || position_covers(b, a);
}

/* Positions from two sides of a failover can each have something that the other lacks. */
static void to_extend(struct hold *hold, const struct position *to)
{
    if (position_covers(hold->to, to))
        return;
    if (position_covers(to, hold->to) || !to->gtids || !hold->to->gtids) {
        position_assign(&hold->to, to);
        return;
    }
    g_autoptr(Position) both = position_new(to->server, NULL, 0);
    both->gtids = gtid_set_copy(to->gtids);
    gtid_set_merge(both->gtids, hold->to->gtids);
    position_assign(&hold->to, both);
}

void hold_join(struct hold **wide, const struct hold *other)
{
    if (*wide && !is_current(*wide))
        g_clear_pointer(wide, hold_release);
    if (!*wide)
        *wide = hold_copy(other);
    if (!is_current(other))
        return;
    if (!position_covers(other->from, (*wide)->from)) /* where neither is first, only a sweep covers both */
        position_assign(&(*wide)->from, position_covers((*wide)->from, other->from) ? other->from : NULL);
    to_extend(*wide, other->to);
}

static bool can_join(const struct hold *a, const struct hold *b)
{
    if (a->target != b->target || g_strcmp0(a->node, b->node) != 0 || !a->from != !b->from)
        return false;
    return !a->from || (a->suspect || b->suspect ? a->suspect == b->suspect && position_equal(a->from, b->from)
                                                 : are_ordered(a->from, b->from));
}

void ledger_owe(const struct hold *hold, int gate, int64_t delay_ms, bool failed)
{
    struct ledger *ledger = hold->ledger;
    if (!is_current(hold))
        return;
    struct debt *debt = NULL;
    for (guint i = 0; i < ledger->debts->len && !debt; i++) {
        struct debt *other = ledger->debts->pdata[i];
        if (other->gate == gate && other->delay_ms == delay_ms && other->failed == failed &&
            other->hold->rules == hold->rules && can_join(other->hold, hold))
            debt = other;
    }
    if (!debt)
        g_ptr_array_add(
            ledger->debts,
            debt = g_memdup2(&(struct debt){.gate = gate, .delay_ms = delay_ms, .failed = failed}, sizeof *debt));
    hold_join(&debt->hold, hold);
    ledger->owed(ledger->data);
}

struct debt ledger_take(struct ledger *ledger, guint index)
{
    g_autofree struct debt *debt = g_ptr_array_steal_index(ledger->debts, index);
    return *debt;
}

void ledger_absorb(const struct hold *hold)
{
    GPtrArray *debts = hold->ledger->debts;
    for (guint i = debts->len; i-- > 0;) {
        const struct debt *debt = debts->pdata[i];
        const struct hold *other = debt->hold;
        if (other->target == hold->target && other->rules == hold->rules && !other->suspect && debt->gate == NO_GATE &&
            position_covers(other->from, hold->from) && position_covers(hold->to, other->to))
            g_ptr_array_remove_index(debts, i);
    }
}

const struct position *ledger_floor(const struct ledger *ledger, int target, const struct position *read)
{
    const struct position *floor = read;
    for (const GList *link = ledger->holds.head; link && floor; link = link->next) {
        const struct hold *hold = link->data;
        if (!is_current(hold) || (target >= 0 && hold->target != target) ||
            (!hold->suspect && position_covers(hold->from, floor)))
            continue;
        floor = !hold->suspect && position_covers(floor, hold->from) ? hold->from : NULL;
    }
    return floor;
}

struct position *ledger_reach(const struct ledger *ledger, const struct position *read)
{
    struct hold all = {.to = position_ref(read)};
    for (const GList *link = ledger->holds.head; link; link = link->next)
        if (is_current(link->data))
            to_extend(&all, ((struct hold *)link->data)->to);
    return all.to;
}

bool ledger_owes_sweep(const struct ledger *ledger, int target)
{
    for (const GList *link = ledger->holds.head; link; link = link->next) {
        const struct hold *hold = link->data;
        if (is_current(hold) && hold->target == target && !hold->from && !hold->node)
            return true;
    }
    return false;
}

json_t *ledger_to_json(struct ledger *ledger, int target)
{
    g_autoptr(GPtrArray) ranges = g_ptr_array_new_with_free_func((GDestroyNotify)hold_release);
    /* The copies that this makes go to the tail, so count first. */
    const GList *link = ledger->holds.head;
    for (guint left = ledger->holds.length; left > 0; left--, link = link->next) {
        const struct hold *hold = link->data;
        if (!is_current(hold) || hold->target != target)
            continue;
        guint at = 0;
        while (at < ranges->len && !can_join(ranges->pdata[at], hold))
            at++;
        g_ptr_array_set_size(ranges, (gint)MAX(ranges->len, at + 1));
        hold_join((struct hold **)&ranges->pdata[at], hold);
    }
    json_t *list = json_array();
    for (guint i = 0; i < ranges->len; i++) {
        const struct hold *range = ranges->pdata[i];
        json_array_append_new(list, json_pack("{so so ss*}", "from", position_to_json(range->from), "to",
                                              position_to_json(range->to), "node", range->node));
    }
    return list;
}

bool ledger_from_json(struct ledger *ledger, int target, const json_t *ranges, const struct ruleset *rules)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        g_autoptr(Position) from = position_from_json(json_object_get(range, "from")),
                            to = position_from_json(json_object_get(range, "to"));
        if (!to || (!from && !json_is_null(json_object_get(range, "from"))))
            return false;
        struct hold *hold = hold_new(ledger, target, from, to, rules);
        hold->node = g_strdup(json_string_value(json_object_get(range, "node")));
        hold->suspect = from;
        ledger_owe(hold, NO_GATE, 0, false);
        hold_release(hold);
    }
    return true;
}
