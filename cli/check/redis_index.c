#include "cli/check/findings.h"

#include "invalidator/target/redis/index/shapes.h"
#include "invalidator/target/redis/index/tracking.h"

/* Redis's time for SCAN, as docs/performance.md has it; and a scan takes a quarter of the time that passes. */
static const double SCAN_S_A_KEY = 0.6e-6, SCAN_SHARE = 0.25;

struct trial {
    bool answered;
    char *obstacle; /* the first that was found */
    const char *command;
    int64_t db;
    uint64_t keys;
};

static void on_started(void *trial)
{
    ((struct trial *)trial)->answered = true;
}

static void on_changed(void *trial G_GNUC_UNUSED, struct bytes key G_GNUC_UNUSED)
{
}

static void on_lost(void *pointer, const char *reason, bool refused G_GNUC_UNUSED)
{
    struct trial *trial = pointer;
    trial->answered = true;
    trial->obstacle = trial->obstacle ? trial->obstacle : g_strdup(reason);
}

static void on_reply(void *pointer, const redisReply *reply)
{
    struct trial *trial = pointer;
    g_autofree char *field = g_strdup_printf("db%ld", trial->db), *counts = info_field(reply, field);
    trial->answered = true;
    if (g_str_has_prefix(counts, "keys="))
        trial->keys += g_ascii_strtoull(counts + strlen("keys="), NULL, 10);
    if (reply_outcome(reply) == OUTCOME_DENIED && !trial->obstacle) {
        g_autofree char *problem = reply_problem(reply);
        trial->obstacle = g_strdup_printf("it refuses %s (%s)", trial->command, problem);
    }
}

static void trial_await(struct trial *trial, struct event_base *loop)
{
    while (!trial->answered)
        event_base_loop(loop, EVLOOP_ONCE);
    trial->answered = false;
}

static void command_try(struct trial *trial, struct redis_target *target, const char *label, const char *verb,
                        const char *arg)
{
    const struct redis_node *node = topology_find(target->topology, label);
    if (!redis_node_is_up(node))
        return;
    trial->command = verb;
    trial->db = node->db;
    link_ask(node->link, on_reply, trial, verb, ARGS(TEXT(arg)));
    trial_await(trial, target->loop);
}

static void node_try(struct trial *trial, struct redis_target *target, const struct redis_node *node,
                     const GPtrArray *prefixes)
{
    static const struct tracking_calls calls = {on_started, on_changed, on_lost};
    g_autofree char *label = g_strdup(node->address->label);
    if (prefixes->len && !trial->obstacle && !(trial->obstacle = g_strdup(tracking_obstacle(node)))) {
        struct tracking *tracking = tracking_new(node, prefixes, &calls, trial);
        trial_await(trial, target->loop);
        tracking_free(tracking);
        g_autofree char *key = g_strconcat(prefixes->pdata[0], "none", NULL);
        command_try(trial, target, label, "EXISTS", key);
        if (topology_is_cluster(target->topology))
            command_try(trial, target, label, "CLUSTER", "INFO");
    }
    command_try(trial, target, label, "INFO", "keyspace");
}

void check_redis_index(struct findings *findings, struct redis_target *target)
{
    g_autoptr(GPtrArray) shapes = index_shapes_new(target->base.rules, target->base.index),
                         prefixes = index_shapes_prefixes(shapes);
    const GPtrArray *nodes = topology_nodes(target->topology);
    struct trial trial = {0};
    unsigned primaries = 0;
    for (guint i = 0; shapes->len && i < nodes->len; i++) {
        if (redis_node_has_keys(nodes->pdata[i]) && redis_node_is_up(nodes->pdata[i])) {
            node_try(&trial, target, nodes->pdata[i], prefixes);
            primaries++;
        }
    }
    double cost_s = (double)trial.keys * SCAN_S_A_KEY;
    g_autofree char *cost =
        trial.keys ? g_strdup_printf("all %lu keys: about %.2f s of Redis's time, spread over %.1f s", trial.keys,
                                     cost_s, cost_s / SCAN_SHARE / MAX(primaries, 1))
                   : g_strdup_printf("all keys: about %.2f s of Redis's time for each million", SCAN_S_A_KEY * 1e6);
    for (guint i = 0; i < shapes->len; i++) {
        const struct index_shape *shape = shapes->pdata[i];
        g_autofree char *title = text_printable(text_from(shape->title, 0));
        const char *obstacle = shape->obstacle ? shape->obstacle : trial.obstacle;
        if (!obstacle)
            finding(findings, VERDICT_OK, "the pattern '%s' will be indexed in target \"%s\"", title,
                    target->base.name);
        else
            finding(findings, target->settings->index_memory == OFF ? VERDICT_NOTE : VERDICT_WARNING,
                    "the pattern '%s' cannot be indexed in target \"%s\", as %s; each use of it waits for a scan of "
                    "%s; see docs/redis.md",
                    title, target->base.name, obstacle, cost);
    }
    g_free(trial.obstacle);
}
