/*
 * Breaks things under load, round after round. A round starts with every row cached, and ends when all is healed and
 * quiet. Then each cached value must equal its row, and each key outside the rules must still be there. Checking after
 * every round matters, because later writes and sweeps remove the evidence of an earlier miss.
 */
#include <stdio.h>
#include <string.h>

#include "tests/rig/scenario.h"
#include "tests/torture/footprint.h"
#include "tests/torture/nemesis.h"
#include "tests/torture/oracle.h"

enum {
    FAULTS_A_ROUND = 8,
    FAULTLESS_SECONDS = 4,
    SLOW_SECONDS = 20,
    /* `wait` vouches for changes. That Redis has undone some deletes, unstale may notice a moment later. */
    GRACE_SECONDS = 15,
    /* Of the unchanged keys, over the rounds that gave no reason to sweep them. Emptying the cache is not a pass. */
    LEAST_SURVIVAL_PERCENT = 75,
};

static const struct topology topologies[] = {
    {.name = "single", .cache = CACHE_SINGLE, .kafka = true},
    {.name = "sentinel", .cache = CACHE_SENTINEL, .hosts = true},
    {.name = "cluster", .cache = CACHE_CLUSTER, .kafka = true},
    {.name = "standby", .cache = CACHE_SINGLE, .standby = true},
    {.name = "group", .cache = CACHE_SINGLE, .hosts = true, .group = true},
};

struct survival {
    gint64 unchanged, survived;
};

/* A cmocka case takes no arguments and may not return, so these two are the program's. */
static struct {
    int seed, faults, soak_minutes;
    gint64 rows;
    const char *topology, *only, *server;
    GPtrArray *chosen; /* of struct topology */
    guint started;
} plan = {.seed = 1, .faults = 1000, .rows = 10000000, .topology = "*", .only = "", .server = "mysql-8.4"};

static struct {
    int *faults; /* by kind */
    int rounds, late_rounds;
    struct load_counts load;
    struct lag_findings lag;
    gint64 checked, stale, foreign_lost;
    struct survival all, calm;
} totals;

struct run {
    struct world *world;
    struct load *load;
    struct oracle *oracle;
    struct nemesis *nemesis;
    struct load_counts counted;
    struct survival calm;
};

static double percent(struct survival survival)
{
    return survival.unchanged ? 100.0 * (double)survival.survived / (double)survival.unchanged : 100;
}

static void add_survival(struct survival *survival, const struct verdict *verdict)
{
    survival->unchanged += verdict->unchanged;
    survival->survived += verdict->survived;
}

static void count_load(struct run *run)
{
    struct load_counts now = load_counts(run->load);
    totals.load.row_changes += now.row_changes - run->counted.row_changes;
    totals.load.xa_commits += now.xa_commits - run->counted.xa_commits;
    totals.load.sweep_causes += now.sweep_causes - run->counted.sweep_causes;
    totals.load.lookup_causes += now.lookup_causes - run->counted.lookup_causes;
    totals.load.fills += now.fills - run->counted.fills;
    run->counted = now;
}

static struct verdict judge(struct run *run)
{
    world_settle(run->world);
    struct verdict verdict = oracle_check(run->oracle);
    if (verdict.stale) {
        printf("    %" G_GINT64_FORMAT " keys were stale when `wait` returned\n", verdict.stale);
        totals.late_rounds++;
    }
    for (gint64 deadline = deadline_in(GRACE_SECONDS); verdict.stale && poll_again(deadline);) {
        g_usleep(G_USEC_PER_SEC / 2);
        world_settle(run->world);
        verdict = oracle_check(run->oracle);
    }
    return verdict;
}

static void play_round(struct run *run, int fault_total)
{
    printf("round %d\n", ++totals.rounds);
    /* The mark is written once a second. With an older one, a re-read would remove the last round's keys again, and
     * they would count as lost for no reason. */
    g_usleep(G_USEC_PER_SEC);
    oracle_warm(run->oracle);
    load_begin_round(run->load);
    bool calm = true;
    for (int i = 0; i < fault_total; i++) {
        load_allow_rows(run->load, (int)((plan.rows + plan.faults - 1) / plan.faults));
        const struct fault *fault = nemesis_strike(run->nemesis);
        totals.faults[fault - faults]++;
        calm = calm && !(fault->traits & SWEEPS_ALL);
    }
    nemesis_heal(run->nemesis);
    load_await_rows(run->load);
    /* Many faults make lookups fall back to sweeps, which hide the misses of earlier lookups. So every other round goes
     * on for a while without faults. The others ask `wait` while unstale is still recovering. */
    if (totals.rounds % 2 == 0)
        g_usleep((gulong)FAULTLESS_SECONDS * G_USEC_PER_SEC);
    load_pause(run->load);
    count_load(run);

    gint64 quiet_us = g_get_monotonic_time();
    struct verdict verdict = judge(run);
    struct lag_findings lag = load_take_lag_findings(run->load);
    lag_findings_add(&totals.lag, &lag);
    totals.checked += verdict.checked;
    totals.stale += verdict.stale;
    totals.foreign_lost += verdict.foreign_lost;
    add_survival(&totals.all, &verdict);
    if (calm) {
        add_survival(&totals.calm, &verdict);
        add_survival(&run->calm, &verdict);
    }
    double survived = percent((struct survival){verdict.unchanged, verdict.survived});
    double seconds = (double)(g_get_monotonic_time() - quiet_us) / G_USEC_PER_SEC;
    printf("    judged after %.1f s; %.1f%% of the unchanged keys survived\n", seconds, survived);
    /* One needless sweep or slow recovery fails nothing, but its reason is worth reading. */
    if ((calm && survived < LEAST_SURVIVAL_PERCENT) || seconds > SLOW_SECONDS)
        world_print_logs(run->world);
    if (verdict.stale || verdict.foreign_lost)
        rig_fail("the promise is broken in round %d:\n%s", totals.rounds, verdict.examples);
    if (lag.worst_shortfall_ms > LAG_SLACK_MS)
        rig_fail(
            "in round %d, a healthy sidecar reported a lag %.1f s below the time for which a canary's key was stale",
            totals.rounds, (double)lag.worst_shortfall_ms / 1000);
    world_forget_ended(run->world);
}

static void soak(struct run *run)
{
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct footprint));
    gint64 end = deadline_in(plan.soak_minutes * 60 / (int)plan.chosen->len);
    while (g_get_monotonic_time() < end || samples->len < 3) {
        play_round(run, FAULTS_A_ROUND);
        struct footprint sample = footprint_take(run->world->sidecars[0]->sidecar);
        printf("    %ld KB resident, %ld descriptors\n", sample.resident_kb, sample.descriptors);
        g_array_append_val(samples, sample);
    }
    footprints_expect_flat(samples);
}

static void torture(struct stack *s)
{
    const struct topology *topology = plan.chosen->pdata[plan.started++];
    /* A topology meets the same faults whether it runs alone or with the others. */
    guint32 seed = (guint32)plan.seed * 100 + (guint32)(topology - topologies) * 10;
    struct run run = {.world = world_start(s, topology, plan.server)};
    run.load = load_start(run.world, seed);
    run.nemesis = nemesis_new(run.world, run.load, seed, plan.only, plan.soak_minutes > 0);
    run.oracle = oracle_new(run.world);
    judge(&run);

    int share = (plan.faults + (int)plan.chosen->len - 1) / (int)plan.chosen->len;
    if (plan.soak_minutes)
        soak(&run);
    else
        for (int left = share; left > 0; left -= FAULTS_A_ROUND)
            play_round(&run, MIN(left, FAULTS_A_ROUND));
    load_stop(run.load);
    if (percent(run.calm) < LEAST_SURVIVAL_PERCENT)
        rig_fail("only %.1f%% of the unchanged keys survived the rounds that needed no full sweep", percent(run.calm));
}

static void print_count(const char *label, gint64 count)
{
    printf("| %s | %" G_GINT64_FORMAT " |\n", label, count);
}

static void print_report(void)
{
    int fault_total = 0;
    printf("\n| Fault | Times |\n| --- | --- |\n");
    for (size_t i = 0; i < fault_count; i++) {
        if (totals.faults[i])
            print_count(faults[i].name, totals.faults[i]);
        fault_total += totals.faults[i];
    }
    printf("\n| Seed %d, %s, topology %s | |\n| --- | --- |\n", plan.seed, plan.server, plan.topology);
    print_count("Faults", fault_total);
    print_count("Rounds", totals.rounds);
    print_count("Row changes", totals.load.row_changes);
    print_count("XA commits", totals.load.xa_commits);
    print_count("TRUNCATEs, ALTERs and statement-logged writes", totals.load.sweep_causes);
    print_count("Cascades, MINIMAL updates and changes to an included table", totals.load.lookup_causes);
    print_count("Values stored by readers", totals.load.fills);
    print_count("Cached values checked", totals.checked);
    print_count("Stale keys", totals.stale);
    print_count("Foreign keys lost", totals.foreign_lost);
    print_count("Rounds with keys still stale when `wait` returned", totals.late_rounds);
    print_count("Healthy reports judged while a canary's key was stale", totals.lag.judged);
    print_count("Longest that it had been stale at one, in ms", totals.lag.longest_stale_ms);
    print_count("Most that the reported lag fell short, in ms", totals.lag.worst_shortfall_ms);
    printf("| Unchanged keys that survived | %.1f%% |\n", percent(totals.all));
    printf("| The same, in rounds with no purge, flush or lost transaction | %.1f%% |\n", percent(totals.calm));
}

static bool parse_options(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT, &plan.seed, "Fixes the faults and their order", "N"},
        {"faults", 0, 0, G_OPTION_ARG_INT, &plan.faults, "Faults in all", "N"},
        {"rows", 0, 0, G_OPTION_ARG_INT64, &plan.rows, "Least row changes in all", "N"},
        {"soak", 0, 0, G_OPTION_ARG_INT, &plan.soak_minutes, "Run this long, and never end the sidecar", "MINUTES"},
        {"topology", 0, 0, G_OPTION_ARG_STRING, &plan.topology, "single, sentinel, cluster, standby or group", "GLOB"},
        {"only", 0, 0, G_OPTION_ARG_STRING, &plan.only, "Only these kinds of fault", "REGEX"},
        {"server", 0, 0, G_OPTION_ARG_STRING, &plan.server, "mysql-8.0, mysql-8.4, mysql-9.6 or mariadb", "KIND"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    bool parsed = g_option_context_parse(context, &argc, &argv, NULL);

    plan.chosen = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(topologies); i++)
        if (g_pattern_match_simple(plan.topology, topologies[i].name))
            g_ptr_array_add(plan.chosen, (gpointer)&topologies[i]);
    if (parsed && argc == 1 && plan.chosen->len && plan.faults > 0 && plan.rows >= 0 && plan.soak_minutes >= 0)
        return true;
    g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
    fputs(help, stderr);
    return false;
}

int main(int argc, char **argv)
{
    if (!parse_options(argc, argv))
        return 2;
    /* Inherited by unstale, whose writes must fail and not kill it when its files are limited. */
    (void)signal(SIGXFSZ, SIG_IGN);
    totals.faults = g_new0(int, fault_count);

    struct scenario scenarios[G_N_ELEMENTS(topologies)];
    for (guint i = 0; i < plan.chosen->len; i++)
        scenarios[i] = (struct scenario){((struct topology *)plan.chosen->pdata[i])->name, torture, ON_NO_MYSQL, ""};
    int status = scenarios_run(scenarios, plan.chosen->len, "*");
    print_report();
    return status;
}
