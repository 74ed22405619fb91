#include "tests/simulation/invariants.h"

#include "invalidator/sidecar/lag.h"
#include "invalidator/target/mark.h"
#include "tests/simulation/fake_source.h"
#include "tests/simulation/instance.h"

/* One transaction's effect on one key in one target. */
struct effect {
    unsigned place; /* just after the transaction */
    enum table_id table;
    unsigned row;
    struct cache_node *node;
    const struct key *key;
};

/* A join is read from the present. A row that has been unlinked since is left to the change that unlinked it. */
static bool is_superseded(const struct database *d, const struct effect *e)
{
    for (unsigned later = e->place; d->log[e->place - 1].logged_as == LOGGED_OWNER_UPDATE && later < d->head; later++)
        if (d->log[later].owners[e->row] != d->log[e->place - 1].owner)
            return true;
    return false;
}

/* Steps through the effects on a target of the transactions before `end`. Start with all zero. */
static bool effect_next(struct world *world, unsigned target, unsigned end, struct effect *e)
{
    for (e->row += e->place > 0, e->place = MAX(e->place, 1); e->place <= end; e->place++, e->row = 0) {
        const struct transaction *transaction = &world->database.log[e->place - 1];
        for (e->table = transaction->table; e->row < ROWS && world_caches(target, e->table); e->row++) {
            e->node = world_node(world, target, e->row);
            e->key = &e->node->data.keys[e->table][e->row];
            if (transaction->rows >> e->row & 1 && !is_superseded(&world->database, e))
                return true;
        }
    }
    return false;
}

static unsigned place_in(const json_t *range, const char *name)
{
    g_autoptr(Position) position = position_from_json(json_object_get(range, name));
    return position ? place_of(position) : 0;
}

static bool is_owed(const json_t *ranges, unsigned place)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        if (place_in(range, "from") < place && place <= place_in(range, "to"))
            return true;
    }
    return false;
}

void checkpoint_check(struct world *world, const struct checkpoint *checkpoint)
{
    /* After a takeover the checkpoint starts at the present, and only the marks know of the work before it. */
    if (!checkpoint->position || world->rules->settings->ha_group)
        return;
    for (unsigned target = 0; target < SIM_TARGETS; target++) {
        const json_t *saved = json_object_get(checkpoint->targets, world->rules->settings->targets[target].name);
        for (struct effect e = {0}; effect_next(world, target, place_of(checkpoint->position), &e);)
            if (e.node->ever_fresh_to[e.table][e.row] < e.place && !is_owed(json_object_get(saved, "owed"), e.place))
                world_fail(world, "the checkpoint has passed transaction %u, by which %s is stale", e.place,
                           KEY_NAMES[e.table][e.row]);
    }
}

void mark_check(struct world *world, unsigned target, unsigned number)
{
    const struct cache_node *node = &world->caches[target].nodes[number];
    for (struct effect e = {0}; effect_next(world, target, world->database.head, &e);) {
        if (e.node != node || e.key->fresh_to >= e.place)
            continue;
        g_autoptr(Position) mark = mark_parse(bytes_of_string(node->data.mark));
        if (mark && place_of(mark) >= e.place)
            world_fail(world, "a mark has passed transaction %u, by which %s is stale", e.place,
                       KEY_NAMES[e.table][e.row]);
        return;
    }
}

void freshness_check(struct world *world, unsigned place, const char *occasion)
{
    for (unsigned target = 0; target < SIM_TARGETS; target++) {
        for (struct effect e = {0}; effect_next(world, target, place, &e);) {
            if (e.key->fresh_to < e.place)
                world_fail(world, "%s, %s in target %u is stale by transaction %u", occasion, KEY_NAMES[e.table][e.row],
                           target, e.place);
            if (e.table == ITEMS && e.key->told_to < e.place)
                world_fail(world, "%s, no message has followed the removal of %s for transaction %u", occasion,
                           KEY_NAMES[e.table][e.row], e.place);
        }
    }
}

void lag_check(struct instance *instance)
{
    /* The monitor looks every 2 s, and a stream that is cut off takes a moment to notice. */
    enum { SLACK_MS = 2500 };
    struct world *world = instance->world;
    const struct pipeline *pipeline = instance_pipeline(instance);
    if (!pipeline)
        return;
    g_auto(Lag) lag = lag_measure(pipeline);
    for (unsigned target = 0; target < SIM_TARGETS; target++) {
        for (struct effect e = {0}; effect_next(world, target, world->database.head, &e);) {
            /* No one reads from a node that is down or stalled, and no one can know what it will come back with. */
            int64_t since_ms = MAX(MAX(world->database.log[e.place - 1].commit_ms, e.node->back_ms),
                                   MAX(pipeline->made_ms, world->caches[target].busy_until_ms));
            if (e.key->removed_at < e.place && !e.node->down &&
                world_now(world) - since_ms > lag.rule_ms[e.table] + SLACK_MS)
                world_fail(world, "%s has been stale for %ld ms by transaction %u, and its rule's lag is %ld ms",
                           KEY_NAMES[e.table][e.row], world_now(world) - since_ms, e.place, lag.rule_ms[e.table]);
        }
    }
}
