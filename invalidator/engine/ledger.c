#include "invalidator/engine/ledger.h"

static void reread_range_free(void *reread)
{
    pending_range_release(((struct reread_range *)reread)->range);
    g_free(reread);
}

void ledger_init(struct ledger *ledger, owed_handler *on_owed, void *data)
{
    *ledger =
        (struct ledger){.owed = g_ptr_array_new_with_free_func(reread_range_free), .on_owed = on_owed, .data = data};
}

void ledger_clear(struct ledger *ledger)
{
    g_ptr_array_unref(ledger->owed);
    g_assert(ledger->ranges.length == 0);
}

void ledger_forget(struct ledger *ledger)
{
    g_ptr_array_set_size(ledger->owed, 0);
    ledger->epoch++;
}

static bool is_current(const struct pending_range *range)
{
    return range->epoch == range->ledger->epoch;
}

struct pending_range *pending_range_new(struct ledger *ledger, int target, const struct position *from,
                                        const struct position *to, const struct ruleset *rules)
{
    struct pending_range *range = g_new(struct pending_range, 1);
    *range = (struct pending_range){.entry = {.data = range},
                                    .ledger = ledger,
                                    .epoch = ledger->epoch,
                                    .target = target,
                                    .from = position_ref(from),
                                    .to = position_ref(to),
                                    .rules = ruleset_ref(rules)};
    g_queue_push_tail_link(&ledger->ranges, &range->entry);
    return range;
}

struct pending_range *pending_range_copy(const struct pending_range *range)
{
    struct pending_range *copy = pending_range_new(range->ledger, range->target, range->from, range->to, range->rules);
    copy->epoch = range->epoch;
    copy->node = g_strdup(range->node);
    copy->unverified = range->unverified;
    copy->gap = range->gap;
    return copy;
}

void pending_range_release(struct pending_range *range)
{
    if (!range)
        return;
    g_queue_unlink(&range->ledger->ranges, &range->entry);
    position_unref(range->from);
    position_unref(range->to);
    ruleset_unref(range->rules);
    g_free(range->node);
    g_free(range);
}

static bool are_ordered(const struct position *a, const struct position *b)
{
    return position_covers(a, b) || position_covers(b, a);
}

/* Positions from two sides of a failover can each have something that the other lacks. */
static void to_extend(struct pending_range *range, const struct position *to)
{
    if (position_covers(range->to, to))
        return;
    if (position_covers(to, range->to) || !to->gtids || !range->to->gtids) {
        position_assign(&range->to, to);
        return;
    }
    g_autoptr(Position) both = position_new(to->server, NULL, 0);
    both->gtids = gtid_set_copy(to->gtids);
    gtid_set_merge(both->gtids, range->to->gtids);
    position_assign(&range->to, both);
}

void pending_range_join(struct pending_range **wide, const struct pending_range *other)
{
    if (*wide && !is_current(*wide))
        g_clear_pointer(wide, pending_range_release);
    if (!*wide)
        *wide = pending_range_copy(other);
    if (!is_current(other))
        return;
    if (!position_covers(other->from, (*wide)->from)) /* where neither is first, only a sweep covers both */
        position_assign(&(*wide)->from, position_covers((*wide)->from, other->from) ? other->from : NULL);
    to_extend(*wide, other->to);
}

static bool can_join(const struct pending_range *a, const struct pending_range *b)
{
    if (a->target != b->target || g_strcmp0(a->node, b->node) != 0 || !a->from != !b->from)
        return false;
    return !a->from ||
           (a->unverified || b->unverified ? a->unverified == b->unverified && position_equal(a->from, b->from)
                                           : are_ordered(a->from, b->from));
}

void ledger_owe(struct reread_range owed)
{
    const struct pending_range *range = owed.range;
    struct ledger *ledger = range->ledger;
    if (!is_current(range))
        return;
    ledger->on_owed(ledger->data, &owed);
    struct reread_range *joined = NULL;
    for (guint i = 0; i < ledger->owed->len && !joined; i++) {
        struct reread_range *other = ledger->owed->pdata[i];
        if (other->awaited_server == owed.awaited_server && other->delay_ms == owed.delay_ms &&
            other->failed == owed.failed && other->range->rules == range->rules && can_join(other->range, range))
            joined = other;
    }
    if (!joined) {
        g_ptr_array_add(ledger->owed, joined = g_memdup2(&owed, sizeof owed));
        joined->range = NULL;
    }
    joined->since_ms = since_earliest(joined->since_ms, owed.since_ms);
    pending_range_join(&joined->range, range);
}

struct reread_range ledger_take(struct ledger *ledger, guint index)
{
    g_autofree struct reread_range *reread = g_ptr_array_steal_index(ledger->owed, index);
    return *reread;
}

void ledger_absorb(struct reread_range *wide)
{
    const struct pending_range *range = wide->range;
    GPtrArray *owed = range->ledger->owed;
    for (guint i = owed->len; i-- > 0;) {
        const struct reread_range *reread = owed->pdata[i];
        const struct pending_range *other = reread->range;
        if (other->target == range->target && other->rules == range->rules && !other->unverified &&
            reread->awaited_server == NO_SERVER && position_covers(other->from, range->from) &&
            position_covers(range->to, other->to)) {
            wide->since_ms = since_earliest(wide->since_ms, reread->since_ms);
            g_ptr_array_remove_index(owed, i);
        }
    }
}

const struct position *ledger_settled(const struct ledger *ledger, int target, const struct position *read)
{
    const struct position *settled = read;
    for (const GList *entry = ledger->ranges.head; entry && settled; entry = entry->next) {
        const struct pending_range *range = entry->data;
        if (!is_current(range) || (target >= 0 && range->target != target) ||
            (!range->unverified && position_covers(range->from, settled)))
            continue;
        settled = !range->unverified && position_covers(settled, range->from) ? range->from : NULL;
    }
    return settled;
}

struct position *ledger_end(const struct ledger *ledger, const struct position *read)
{
    struct pending_range all = {.to = position_ref(read)};
    for (const GList *entry = ledger->ranges.head; entry; entry = entry->next)
        if (is_current(entry->data))
            to_extend(&all, ((struct pending_range *)entry->data)->to);
    return all.to;
}

bool ledger_owes_sweep(const struct ledger *ledger, int target)
{
    for (const GList *entry = ledger->ranges.head; entry; entry = entry->next) {
        const struct pending_range *range = entry->data;
        if (is_current(range) && range->target == target && !range->from && !range->node)
            return true;
    }
    return false;
}

json_t *ledger_to_json(struct ledger *ledger, int target)
{
    g_autoptr(GPtrArray) ranges = g_ptr_array_new_with_free_func((GDestroyNotify)pending_range_release);
    /* The copies that this makes go to the tail, so count first. */
    const GList *entry = ledger->ranges.head;
    for (guint left = ledger->ranges.length; left > 0; left--, entry = entry->next) {
        const struct pending_range *range = entry->data;
        if (!is_current(range) || range->target != target)
            continue;
        guint at = 0;
        while (at < ranges->len && !can_join(ranges->pdata[at], range))
            at++;
        g_ptr_array_set_size(ranges, (gint)MAX(ranges->len, at + 1));
        pending_range_join((struct pending_range **)&ranges->pdata[at], range);
    }
    json_t *list = json_array();
    for (guint i = 0; i < ranges->len; i++) {
        const struct pending_range *joined = ranges->pdata[i];
        json_array_append_new(list, json_pack("{so so ss*}", "from", position_to_json(joined->from), "to",
                                              position_to_json(joined->to), "node", joined->node));
    }
    return list;
}

bool ledger_from_json(struct ledger *ledger, int target, const json_t *ranges, const struct ruleset *rules)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *item = json_array_get(ranges, i);
        g_autoptr(Position) from = position_from_json(json_object_get(item, "from")),
                            to = position_from_json(json_object_get(item, "to"));
        if (!to || (!from && !json_is_null(json_object_get(item, "from"))))
            return false;
        struct pending_range *range = pending_range_new(ledger, target, from, to, rules);
        range->node = g_strdup(json_string_value(json_object_get(item, "node")));
        range->unverified = from;
        ledger_owe_first_deletes(range);
        pending_range_release(range);
    }
    return true;
}
