#include "tests/simulation/schedule.h"

#include "base/log.h"
#include "invalidator/sidecar/waiter.h"
#include "tests/simulation/fake_source.h"
#include "tests/simulation/fake_target.h"
#include "tests/simulation/instance.h"
#include "tests/simulation/invariants.h"

/* The longest backoff is a minute. */
enum { MAX_STEPS = 24, MAX_RECOVERY_MS = 200000, RECOVERY_POLL_MS = 200 };

struct schedule {
    struct world *world;
    unsigned instance_count;
    struct waiter *waiter;
    unsigned waited_for; /* the end of the log when it began */

    /* What the current step acts on. */
    struct instance *instance;
    unsigned target, node;
};

static unsigned below(unsigned limit)
{
    return (unsigned)g_random_int_range(0, (int)limit);
}

/* Mostly short, and now and then longer than the sidecar's timers. */
static int64_t some_ms(void)
{
    return below(below(4) ? 60 : below(4) ? 1500 : 6000);
}

static struct cache_node *node_of(const struct schedule *s)
{
    return &s->world->caches[s->target].nodes[s->node];
}

static void commit(struct schedule *s)
{
    struct transaction transaction = {.logged_as = LOGGED_ROWS};
    transaction.table = below(4) ? below(LISTS) : LISTS;
    transaction.rows = 1 + below((1U << ROWS) - 1);
    if (!below(5))
        transaction.logged_as = below(3) ? LOGGED_WITHOUT_KEY : LOGGED_STATEMENT;
    if (!below(3)) {
        transaction.table = PARTS;
        transaction.logged_as = LOGGED_MOVE + below(3);
        transaction.owner = below(NO_OWNER);
    }
    int64_t delays_ms[SIM_SERVERS];
    for (unsigned i = 0; i < SIM_SERVERS; i++)
        delays_ms[i] = some_ms();
    database_commit(s->world, transaction, delays_ms);
}

static void on_waited(void *pointer, const char *refusal)
{
    struct schedule *s = pointer;
    if (!refusal)
        freshness_check(s->world, s->waited_for, "when `wait` returns");
    g_clear_pointer(&s->waiter, waiter_free);
}

static void wait_begin(struct schedule *s)
{
    if (s->waiter || !s->instance->sidecar)
        return;
    s->waited_for = s->world->database.head;
    s->waiter = waiter_new(s->instance->sidecar, on_waited, s);
}

static void crash(struct schedule *s)
{
    g_clear_pointer(&s->waiter, waiter_free);
    instance_crash(s->instance);
}

static void stop(struct schedule *s)
{
    g_clear_pointer(&s->waiter, waiter_free);
    instance_stop(s->instance);
}

static void start(struct schedule *s)
{
    instance_start(s->instance);
}

/* A few of each kind, so that a reload has others to go to. They are compiled once, as that takes long. */
static const struct ruleset *rules_pick(bool grouped)
{
    static struct ruleset *made[2][2];
    unsigned pick = below(2);
    g_autofree char *settings = g_strdup_printf("second_delete: 200ms\nsweep_interval: %s\n%s", pick ? "100ms" : "5s",
                                                grouped ? "ha_group: g" : "");
    return made[grouped][pick] = made[grouped][pick] ? made[grouped][pick] : world_rules(settings);
}

static void reload(struct schedule *s)
{
    if (s->instance->sidecar)
        sidecar_reload(s->instance->sidecar, rules_pick(s->instance_count > 1));
}

static void database_toggle(struct schedule *s)
{
    s->world->database.down ^= true;
}

static void link_toggle(struct schedule *s)
{
    s->instance->cut_off ^= true;
}

static void purge(struct schedule *s)
{
    s->world->database.purged = database_visible(&s->world->database, 0, world_now(s->world));
}

static void node_toggle(struct schedule *s)
{
    node_set_down(s->world, s->target, s->node, !node_of(s)->down);
}

static void connection_drop(struct schedule *s)
{
    node_set_down(s->world, s->target, s->node, node_of(s)->down);
}

static void index_load(struct schedule *s)
{
    s->world->caches[s->target].indexed = true;
}

static void index_drop(struct schedule *s)
{
    index_lose(&s->world->caches[s->target]);
}

static void refusal_toggle(struct schedule *s)
{
    node_of(s)->refusing ^= true;
}

static void cache_stall(struct schedule *s)
{
    s->world->caches[s->target].busy_until_ms = world_now(s->world) + some_ms();
}

static void snapshot(struct schedule *s)
{
    node_of(s)->snapshot = node_of(s)->data;
}

static void rollback(struct schedule *s)
{
    node_restart(s->world, s->target, s->node, true);
}

static void restart_empty(struct schedule *s)
{
    node_restart(s->world, s->target, s->node, false);
}

static const struct step {
    const char *name;
    void (*run)(struct schedule *s);
    unsigned weight;
} STEPS[] = {
    {"commit", commit, 16},
    {"wait", wait_begin, 1},
    {"crash", crash, 2},
    {"stop", stop, 1},
    {"start", start, 6},
    {"reload", reload, 1},
    {"database down or up", database_toggle, 1},
    {"link to the database cut or restored", link_toggle, 1},
    {"purge", purge, 1},
    {"node down or up", node_toggle, 3},
    {"connection to a node drops", connection_drop, 2},
    {"key index has loaded", index_load, 3},
    {"key index is lost", index_drop, 2},
    {"node refuses or allows deletes", refusal_toggle, 1},
    {"cache stalls", cache_stall, 1},
    {"snapshot", snapshot, 2},
    {"rollback", rollback, 2},
    {"node restarts empty", restart_empty, 1},
};

/* Each schedule leaves out half of the kinds of fault, which lets the others meet more often. */
static void steps_run(struct schedule *s, bool trace)
{
    const struct step *choices[64];
    unsigned count = 0;
    for (const struct step *step = STEPS; step < STEPS + G_N_ELEMENTS(STEPS); step++)
        for (unsigned left = step->run == commit || step->run == start || below(2) ? step->weight : 0; left; left--)
            choices[count++] = step;
    for (unsigned left = 1 + below(MAX_STEPS); left && !s->world->failure; left--) {
        const struct step *step = choices[below(count)];
        s->instance = &s->world->instances[below(s->instance_count)];
        s->target = !below(3);
        s->node = below(s->world->caches[s->target].node_count);
        step->run(s);
        if (trace)
            fprintf(stderr, "%ld ms: %s (instance %s, target %u, node %u; the log ends at %u)\n", world_now(s->world),
                    step->name, s->instance->store.id, s->target, s->node, s->world->database.head);
        world_run(s->world, some_ms());
        lag_check(s->instance);
    }
}

static void faults_heal(struct schedule *s)
{
    s->world->database.down = false;
    for (unsigned target = 0; target < SIM_TARGETS; target++) {
        for (unsigned i = 0; i < SIM_NODES; i++) {
            s->world->caches[target].nodes[i].refusing = false;
            if (s->world->caches[target].nodes[i].down)
                node_set_down(s->world, target, i, false);
        }
    }
    for (unsigned i = 0; i < s->instance_count; i++) {
        s->world->instances[i].cut_off = false;
        instance_start(&s->world->instances[i]);
    }
}

/* One instance is active, and it has nothing left to do. */
static bool is_at_rest(const struct schedule *s)
{
    unsigned active = 0, resting = 0;
    for (unsigned i = 0; i < s->instance_count; i++) {
        const struct pipeline *p = instance_pipeline(&s->world->instances[i]);
        const struct position *settled = p && p->ready ? pipeline_settled(p) : NULL;
        active += p != NULL;
        resting += settled && place_of(settled) == s->world->database.head && engine_is_idle(p->engine);
    }
    return active == 1 && resting == 1;
}

static void rest_await(struct schedule *s)
{
    int64_t deadline_ms = world_now(s->world) + MAX_RECOVERY_MS;
    do {
        world_run(s->world, RECOVERY_POLL_MS);
        if (world_now(s->world) > deadline_ms)
            world_fail(s->world, "work does not end, though all faults have");
    } while (!is_at_rest(s) && !s->world->failure);
}

char *schedule_run(uint32_t seed, bool trace)
{
    log_configure(trace ? LEVEL_DEBUG : LEVEL_SILENT, false);
    g_random_set_seed(seed);
    bool grouped = !below(4);
    struct schedule s = {world_new(rules_pick(grouped)), .instance_count = 1 + grouped};
    struct world *world = s.world;
    world->database.servers = 1 + below(SIM_SERVERS);
    world->caches[0].node_count = 1 + below(SIM_NODES);
    world->max_latency_ms = below(2) ? 2 : 30;
    world->page_ms = below(3) ? 0 : 700;
    world->small_sweep_keys = below(ROWS);
    world->caches[0].indexed = below(2);
    world->max_waiting_bytes = below(3) ? 0 : 1 + below(4000);

    faults_heal(&s);
    rest_await(&s); /* the promise holds from the first "ready" */
    steps_run(&s, trace);
    g_clear_pointer(&s.waiter, waiter_free);
    faults_heal(&s);
    rest_await(&s);
    freshness_check(world, world->database.head, "in the end");

    char *failure = g_steal_pointer(&world->failure);
    world_free(world);
    return failure;
}
