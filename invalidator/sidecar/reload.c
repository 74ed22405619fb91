#include "invalidator/sidecar/reload.h"

#include "base/log.h"

/* Maps are compared key by key, at any depth, less the keys that a reload may change. */
static const char *difference_find(const struct node *a, const struct node *b, const char *const *free_keys)
{
    static const char *const in_target[] = {"protect", NULL};
    for (size_t i = 0; i < node_pairs(a) + node_pairs(b); i++) {
        const char *key = (i < node_pairs(a) ? node_key(a, i) : node_key(b, i - node_pairs(a)))->text;
        const struct node *left = node_find(a, key), *right = node_find(b, key);
        if (g_strv_contains(free_keys, key) || g_str_has_prefix(key, "x-"))
            continue;
        bool maps = node_pairs(left) && node_pairs(right);
        if (maps ? difference_find(left, right, in_target) != NULL : !node_equal(left, right))
            return key;
    }
    return NULL;
}

const char *reload_find_obstacle(const struct settings *old, const struct settings *new)
{
    static const char *const reloadable[] = {"rules",   "second_delete",  "sweep_interval", "sweep_rate", "rate",
                                             "max_lag", "audit_interval", "log_level",      "log_format", "retry_http",
                                             NULL};
    const char *changed = difference_find(old->root, new->root, reloadable);
    for (size_t i = 0; !changed && i < old->target_count; i++)
        changed = g_str_equal(old->targets[i].name, new->targets[i].name) ? NULL : "targets";
    return changed;
}

void reload_announce(const struct ruleset *old, const struct ruleset *new)
{
    log_info("reloaded %s", new->settings->path);
    for (size_t i = 0; i < new->count; i++) {
        const struct rule *rule = &new->rules[i];
        bool known = false;
        for (size_t j = 0; j < old->count && !known; j++)
            known = node_equal(rule->settings->at, old->rules[j].settings->at);
        const struct table_pattern *table = rule->tables->len == 1 ? rule->tables->pdata[0] : NULL;
        if (!known)
            log_warning("rule %s is new or changed, and its keys may be stale from before; to remove them, run: "
                        "unstale sweep -c %s%s%s%s",
                        rule->name, new->settings->path, table ? " --table '" : "", table ? table->at->text : "",
                        table ? "'" : "");
    }
}
