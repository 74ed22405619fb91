/*
 * The real Redis target, with its key index, against simulated servers. An application writes the pages of some lists,
 * and each commit asks for one list's pattern, as the engine does: from the index if it can, and else by a scan. Once
 * that is reported as done, no page that was written before it was asked for may be left.
 *
 * SEED=7 runs only that schedule, and prints its steps. SCHEDULES=100000 runs more than usual.
 */
#include "base/log.h"
#include "invalidator/ops/sweep.h"
#include "invalidator/target/redis/redis.h"
#include "tests/simulation/redis/fake_link.h"
#include "tests/simulation/redis/faults.h"
#include "tests/unit/unit.h"

enum { MAX_STEPS = 60, RETRY_MS = 50, LOAD_MS = 1000, MAX_RECOVERY_MS = 60000 };

struct totals {
    unsigned lookups, failed_lookups, scans, full_indexes;
};

struct schedule {
    struct network network;
    struct target *target;
    unsigned pending;
    struct scan_counts counts;
    struct totals *totals;
    bool trace;
    char *failure;
};

struct commit {
    struct schedule *schedule;
    unsigned list;
    uint64_t writes; /* so many came before it */
    bool looks_up, tried;
    struct timer *timer;
};

static unsigned below(unsigned limit)
{
    return (unsigned)g_random_int_range(0, (int)limit);
}

static void stale_keys_check(const struct commit *commit)
{
    struct schedule *s = commit->schedule;
    for (unsigned key = commit->list * KEYS_A_LIST; !key_is_foreign(key) && !s->failure; key++) {
        uint64_t written = key_home(&s->network, key)->written[key];
        if (written && written <= commit->writes)
            s->failure = g_strdup_printf("%s is left after a %s", key_name(key), commit->looks_up ? "lookup" : "scan");
    }
}

static void on_done(void *pointer, const struct scan_result *result)
{
    struct commit *commit = pointer;
    struct schedule *s = commit->schedule;
    if (s->trace)
        fprintf(stderr, "%ld ms: the %s for list %u ends: %s\n", s->network.scheduler.now_ms,
                commit->looks_up ? "lookup" : "scan", commit->list, result->problem ? result->problem : "done");
    if (result->outcome != OUTCOME_DONE) {
        s->totals->failed_lookups += commit->looks_up;
        timer_set(commit->timer, commit->looks_up ? 0 : RETRY_MS);
        return;
    }
    stale_keys_check(commit);
    s->totals->lookups += commit->looks_up;
    s->totals->scans += !commit->looks_up;
    s->pending--;
    timer_free(commit->timer);
    g_free(commit);
}

static void pattern_ask(void *pointer)
{
    struct commit *commit = pointer;
    struct target *target = commit->schedule->target;
    g_autofree char *glob = g_strdup_printf("list:%u:*", commit->list),
                    *regex = g_strdup_printf("list:%u:.*", commit->list);
    struct sweep sweep = {OP_MATCHING, bytes_of_string(glob), bytes_of_string(regex), BYTES("list:*:*"),
                          .action.kind = OP_DELETE};
    g_autoptr(GString) ops = g_string_new(NULL);
    sweep_open(ops, &sweep);
    commit->looks_up = !commit->tried && target->calls->is_indexed(target, &sweep);
    commit->tried = true;
    (commit->looks_up ? target->calls->look_up : target->calls->scan)(
        target, &(struct scan_options){text_from(ops, 0), .counts = &commit->schedule->counts, .done = on_done,
                                       .data = commit});
}

static void commit_begin(struct schedule *s, unsigned list)
{
    struct commit *commit = g_new(struct commit, 1);
    *commit = (struct commit){s, list, s->network.writes, .timer = timer_new(loop_clock(NULL), pattern_ask, commit)};
    s->pending++;
    pattern_ask(commit);
}

static void page_write(struct schedule *s, unsigned key)
{
    server_write(&s->network, key_home(&s->network, key), key, ++s->network.writes);
}

/* Each schedule leaves out half of the kinds of fault, so that the index is often ready. */
static void steps_run(struct schedule *s)
{
    uint32_t allowed = g_random_int();
    for (unsigned left = 1 + below(MAX_STEPS); left && !s->failure; left--) {
        unsigned key = below(KEY_COUNT), kind = below(8), fault = below((unsigned)REDIS_FAULT_COUNT);
        bool breaks = kind >= 6 && allowed >> fault & 1, commits = kind >= 3 && (!breaks || below(2));
        if (s->trace)
            fprintf(stderr, "%ld ms: %s: %s%s\n", s->network.scheduler.now_ms, key_name(key),
                    breaks ? REDIS_FAULTS[fault].name : "written", commits ? ", and a commit" : "");
        if (breaks)
            REDIS_FAULTS[fault].run(&s->network, key);
        else
            page_write(s, key);
        if (commits)
            commit_begin(s, key / KEYS_A_LIST);
        scheduler_run(&s->network.scheduler, below(3));
        network_end_turn(&s->network);
        scheduler_run(&s->network.scheduler, below(below(4) ? 8 : 400));
    }
}

/* The second is too small for all the pages. They are compiled once, as that takes long. */
static const struct ruleset *rules_pick(bool small)
{
    static struct ruleset *made[2];
    g_autofree char *text = g_strdup_printf("mysql: {user: u}\n"
                                            "redis: {url: 'redis://127.0.0.1:%d', index_memory: %s}\n"
                                            "rules: [{table: d.lists, delete_matching: 'list:<id>:*'}]\n",
                                            FIRST_PORT, small ? "1KB" : "1MB");
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings =
        made[small] ? NULL : settings_parse("simulation.yaml", bytes_of_string(text), SETTINGS_ALL, &error);
    made[small] = settings ? ruleset_new(settings, &error) : made[small];
    g_assert_no_error(error);
    return made[small];
}

static void network_init(struct network *network)
{
    *network = (struct network){.clustered = below(2), .epoch = 2, .clients = g_ptr_array_new()};
    network->max_latency_ms = below(2) ? 1 : 10;
    network->max_notice_ms = below(2) ? network->max_latency_ms : 200;
    scheduler_init(&network->scheduler);
    network->servers[0].epoch = 1;
    network->servers[1].epoch = 2;
    network->servers[2].replica = true;
    for (unsigned key = 0; key < KEY_COUNT; key++) {
        network->owners[key] = &network->servers[network->clustered ? key % 2 : 0];
        network->owners[key]->written[key] = below(2) ? ++network->writes : 0;
        network->owners[key]->snapshot[key] = below(2) ? ++network->writes : network->owners[key]->written[key];
    }
    network_use(network);
}

static bool index_is_full(struct target *target)
{
    g_autoptr(GArray) patterns = target->calls->index_status(target).patterns;
    const char *obstacle = g_array_index(patterns, struct indexed_pattern, 0).obstacle;
    return obstacle && strstr(obstacle, "index_memory");
}

/* Returns what went wrong, or NULL. */
static char *schedule_run(uint32_t seed, bool trace, struct totals *totals)
{
    log_configure(trace ? LEVEL_DEBUG : LEVEL_SILENT, false);
    g_random_set_seed(seed);
    struct schedule s = {.totals = totals, .trace = trace};
    network_init(&s.network);
    GPtrArray *targets = redis_targets_new(NULL, rules_pick(!below(6)), NULL);
    s.target = targets->pdata[0];
    s.target->calls->keep_index(s.target, true);
    scheduler_run(&s.network.scheduler, below(4) ? LOAD_MS : below(LOAD_MS / 10));

    steps_run(&s);
    totals->full_indexes += index_is_full(s.target);
    faults_heal(&s.network);
    for (int waited_ms = 0; s.pending && waited_ms < MAX_RECOVERY_MS; waited_ms += RETRY_MS) {
        network_end_turn(&s.network);
        scheduler_run(&s.network.scheduler, RETRY_MS);
    }
    if (s.pending) /* they still point into the target, so it cannot be freed */
        return g_strdup("patterns do not end, though all faults have");

    s.target->calls->keep_index(s.target, false);
    g_ptr_array_unref(targets);
    g_ptr_array_unref(s.network.clients);
    scheduler_clear(&s.network.scheduler);
    network_use(NULL);
    return s.failure || !s.network.foreign_key_lost ? s.failure : g_strdup("a key outside the rules was deleted");
}

static uint32_t number_from(const char *variable, uint32_t otherwise)
{
    return g_getenv(variable) ? (uint32_t)g_ascii_strtoull(g_getenv(variable), NULL, 10) : otherwise;
}

TEST(test_no_fault_of_the_index_leaves_a_stale_key)
{
    uint32_t only = number_from("SEED", 0), last = only ? only : number_from("SCHEDULES", 2000);
    struct totals totals = {0};
    for (uint32_t seed = only ? only : 1; seed <= last; seed++) {
        g_autofree char *failure = schedule_run(seed, only, &totals);
        if (failure)
            fprintf(stderr, "failed: SEED=%u: %s\n", seed, failure);
        assert_null(failure);
    }
    printf("%u lookups, %u that failed, %u scans, %u full indexes\n", totals.lookups, totals.failed_lookups,
           totals.scans, totals.full_indexes);
    /* Scanning for everything would pass too. */
    assert_true(only || (totals.lookups > last && totals.failed_lookups && totals.scans && totals.full_indexes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_no_fault_of_the_index_leaves_a_stale_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
