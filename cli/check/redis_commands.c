/* Whether a target takes the commands that the rules need. */
#include "cli/check/findings.h"

struct probing {
    struct findings *findings;
    struct redis_target *target;
};

static bool command_check(const struct probing *l, enum verdict verdict, const char *loss, const char *verb,
                          const char *const *words)
{
    struct bytes args[8] = {0};
    for (size_t i = 0; i + 1 < G_N_ELEMENTS(args) && words[i]; i++)
        args[i] = bytes_of_string(words[i]);
    struct answer answer = inspect_ask(l->target, verb, args);
    g_autofree char *problem = answer.problem;
    /* These got past the ACL's list of commands, and were stopped by our made-up key or channel. */
    if (answer.outcome == OUTCOME_REJECTED ||
        (problem && (strstr(problem, "channel") || (g_str_equal(verb, "EVAL") && strstr(problem, " a key")))))
        return true;
    if (problem)
        finding(l->findings, verdict, "Redis target \"%s\" refuses %s (%s), so %s; %ssee docs/redis.md",
                l->target->settings->name, verb, problem, loss,
                strstr(problem, "NOPERM") ? "allow it in the ACL: " : "");
    return !problem;
}

static bool has_action(const struct redis_target *target, enum action_kind kind)
{
    for (size_t i = 0; i < target->base.rules->count; i++) {
        const struct rule *rule = &target->base.rules->rules[i];
        for (guint j = 0; node_count(rule->settings->action_nodes[kind]) && j < rule->targets->len; j++)
            if (g_array_index(rule->targets, int, j) == target->base.index)
                return true;
    }
    return false;
}

/* On a key of ours that holds text, none of them can change anything. */
static void actions_check(const struct probing *l, const char *key)
{
    static const struct {
        enum action_kind kind;
        const char *verb, *arg;
    } needs[] = {{ACTION_DELETE_TAGGED, "SSCAN", "0"}, {ACTION_DELETE_TAGGED, "SREM", "0"},
                 {ACTION_DELETE_TAGGED, "ZSCAN", "0"}, {ACTION_DELETE_TAGGED, "ZREM", "0"},
                 {ACTION_HDEL, "HDEL", "0"},           {ACTION_HDEL, "HSCAN", "0"},
                 {ACTION_INCR, "INCR", NULL},          {ACTION_PUBLISH, "PUBLISH", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        if (has_action(l->target, needs[i].kind))
            command_check(l, VERDICT_PROBLEM, "an action of the rules cannot work", needs[i].verb,
                          (const char *[]){key, needs[i].arg, NULL});
    const char *const listing[][4] = {{"HSET", key, "0", "0"}, {"HGET", key, "0"}, {"HKEYS", key}, {"HDEL", key, "0"}};
    for (size_t i = 0; has_action(l->target, ACTION_DELETE_TAGGED) && i < G_N_ELEMENTS(listing); i++)
        command_check(l, VERDICT_WARNING, "a crash can lose the second delete of a tag's members", listing[i][0],
                      (const char *[]){key, listing[i][2], listing[i][3], NULL});
}

/* With keys that no one else can have. */
static void rights_check(const struct probing *l)
{
    const struct ruleset *rules = l->target->base.rules;
    g_autofree char *unique = g_uuid_string_random(), *mark = g_strconcat(MARK_PREFIX, unique, NULL);
    if (command_check(l, VERDICT_WARNING,
                      "it has no mark: a restart of it costs a sweep, and so does a standby's takeover", "SET",
                      (const char *[]){mark, "", "EX", "60", NULL})) {
        command_check(l, VERDICT_WARNING, "its mark cannot be read: a restart of it costs a sweep", "GET",
                      (const char *[]){mark, NULL});
        actions_check(l, mark);
        g_free(inspect_ask(l->target, "UNLINK", ARGS(TEXT(mark))).problem);
    }
    if (g_hash_table_size(rules->scripts) || (rules->settings->ha_group && l->target->base.index == 0))
        command_check(l, VERDICT_PROBLEM, "neither scripts nor the ha_group's lock can work", "EVAL",
                      (const char *[]){"return 0", "1", mark, NULL});
    const GPtrArray *nodes = topology_nodes(l->target->topology);
    for (guint i = 0; i < nodes->len; i++) {
        const struct redis_node *node = nodes->pdata[i];
        if (redis_node_has_keys(node) && !node->run_id[0])
            finding(l->findings, VERDICT_WARNING,
                    "Redis at %s refuses INFO, so only the mark shows that it restarted or is a replica; allow +info "
                    "in the ACL or, behind a proxy, list its backends",
                    node->address->label);
    }
}

static void delete_check(const struct probing *l, const struct batch *batch)
{
    g_autofree char *unique = g_uuid_string_random();
    for (guint i = 0; i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        struct op op;
        for (struct cursor c = cursor_over(text_from(list->ops, 0)); list->kind == LIST_SWEEPS && op_next(&c, &op);) {
            g_autoptr(GPtrArray) literals = glob_literals(sweep_of(op).glob);
            if (!sweep_of(op).glob.size || target_keyspace(&l->target->base)->jdk)
                continue;
            g_autofree char *key = g_strconcat(text_end(literals->pdata[0]), unique, NULL);
            g_autofree char *loss = g_strdup_printf("rule %s cannot reach its keys", list->rule->name);
            if (!command_check(l, VERDICT_PROBLEM, loss, "UNLINK", (const char *[]){key, NULL}))
                return;
        }
    }
}

/* Keys that are written through the proxy must turn up on the backends. */
static void backends_check(const struct probing *l)
{
    enum { KEYS_A_BACKEND = 16 };
    const GPtrArray *nodes = topology_nodes(l->target->topology);
    g_autofree char *unique = g_uuid_string_random();
    unsigned lost = 0, count = KEYS_A_BACKEND * l->target->settings->backends->len;
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *key = g_strdup_printf(MARK_PREFIX "%u:%s:%u", i, unique, i);
        g_autofree char *problem =
            inspect_ask(l->target, "SET", ARGS(TEXT(key), TEXT(""), TEXT("EX"), TEXT("60"))).problem;
        long long found = 0;
        for (guint j = 0; !problem && j < nodes->len; j++)
            if (redis_node_has_keys(nodes->pdata[j]))
                found += inspect_unlink_on(l->target, nodes->pdata[j], TEXT(key));
        lost += !problem && !found;
    }
    if (lost)
        finding(l->findings, VERDICT_PROBLEM,
                "%u of %u keys written through the proxy of target \"%s\" are on none of its backends, so sweeps would "
                "miss such "
                "keys; list every server of the pool, and set backend_db to the pool's DB",
                lost, count, l->target->settings->name);
}

void check_redis_commands(struct findings *findings, struct redis_target *target, const struct batch *sweeps)
{
    struct probing probing = {findings, target};
    rights_check(&probing);
    backends_check(&probing);
    if (sweeps)
        delete_check(&probing, sweeps);
}
