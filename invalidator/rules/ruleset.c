#include "invalidator/rules/ruleset.h"

bool rule_matches(const struct rule *rule, const char *db, const char *name, bool fold_case)
{

    bool matches = false;
    if (rule->regex) {
        g_autofree char *whole = g_strconcat(db, ".", name, NULL);
        matches = g_regex_match(fold_case ? rule->folded_regex : rule->regex, whole, 0, NULL);
    }
    for (guint i = 0; i < rule->tables->len && !matches; i++)
        matches = table_pattern_matches(rule->tables->pdata[i], db, name, fold_case);
    return matches && !database_is_system(db);
}

bool rule_may_match(const struct rule *rule, const char *db, bool fold_case)
{
    for (guint i = 0; i < rule->tables->len; i++)
        if (table_pattern_may_match(rule->tables->pdata[i], db, fold_case))
            return true;
    g_autofree char *start = g_strconcat(db, ".", NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return rule->regex &&
           (g_regex_match(fold_case ? rule->folded_regex : rule->regex, start, G_REGEX_MATCH_PARTIAL, &match) ||
            g_match_info_is_partial_match(match));
}

char *rule_group(const struct rule *rule, const char *db, const char *name, const char *group)
{
    g_autofree char *whole = g_strconcat(db, ".", name, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(g_regex_match(rule->regex, whole, 0, NULL) ? rule->regex : rule->folded_regex, whole, 0, &match);
    int number = g_regex_get_string_number(rule->regex, group), start = -1;
    bool took_part = number < g_match_info_get_match_count(match) &&
                     g_match_info_fetch_pos(match, number, &start, NULL) && start >= 0;
    return took_part ? g_match_info_fetch(match, number) : NULL;
}

enum { MAX_HEAD = 63 };

/* db.name in lower case, as far as it is fixed and ASCII. A database with a glob stands as "/", which none can be. */
static size_t head_of(const char *db, const char *name, char head[MAX_HEAD + 1])
{
    size_t length = 0;
    g_snprintf(head, MAX_HEAD + 1, "%s.%s", strpbrk(db, "*?") ? "/" : db, name);
    for (; head[length] && !strchr("*?", head[length]) && (uint8_t)head[length] < 0x80; length++)
        head[length] = g_ascii_tolower(head[length]);
    head[length] = '\0';
    return length;
}

GPtrArray *ruleset_match(const struct ruleset *rules, const char *db, const char *name, bool fold_case)
{
    GPtrArray *found = g_ptr_array_new();
    for (int globbed = 0; globbed <= 1; globbed++) {
        char head[MAX_HEAD + 1];
        for (size_t length = head_of(globbed ? "*" : db, name, head) + 1; length-- > 0;) {
            head[length] = '\0';
            const GPtrArray *list =
                rules->head_lengths >> length & 1 ? g_hash_table_lookup(rules->by_head, head) : NULL;
            for (guint i = 0; list && i < list->len; i++)
                if (!g_ptr_array_find(found, list->pdata[i], NULL) && rule_matches(list->pdata[i], db, name, fold_case))
                    g_ptr_array_add(found, list->pdata[i]);
        }
    }
    return found;
}

bool ruleset_may_include(const struct ruleset *rules, const char *db, const char *name, bool fold_case)
{
    for (guint i = 0; i < rules->including->len; i++) {
        const struct rule *rule = rules->including->pdata[i];
        for (guint j = 0; j < rule->includes->len; j++) {
            struct table_pattern glob = g_array_index(rule->includes, struct include, j).glob;
            bool anywhere = !glob.db;
            glob.db = anywhere ? (char *)"*" : glob.db;
            if (table_pattern_matches(&glob, db, name, fold_case) && (!anywhere || rule_may_match(rule, db, fold_case)))
                return !database_is_system(db);
        }
    }
    return false;
}

static bool filter_accepts(const void *rules, const char *db, const char *name, bool fold_case)
{
    g_autoptr(GPtrArray) found = ruleset_match(rules, db, name, fold_case);
    return found->len || ruleset_may_include(rules, db, name, fold_case);
}

struct table_filter ruleset_filter(const struct ruleset *rules)
{
    return (struct table_filter){filter_accepts, rules};
}

static void rule_index(struct ruleset *rules, struct rule *rule, const char *db, const char *name)
{
    char head[MAX_HEAD + 1];
    rules->head_lengths |= (uint64_t)1 << head_of(db, name, head);
    GPtrArray *list = g_hash_table_lookup(rules->by_head, head);
    if (!list)
        g_hash_table_insert(rules->by_head, g_strdup(head), list = g_ptr_array_new());
    g_ptr_array_add(list, rule);
}

/* A name is a metric's label, so no two may be the same. */
static bool rule_name(struct rule *rule, GHashTable *taken, GError **error)
{
    const struct rule_settings *s = rule->settings;
    const struct node *given = s->name ? s->name : s->tables ? node_item(s->tables, 0) : s->table_regex;
    if (s->name && g_hash_table_contains(taken, given->text))
        return node_fail(given, error, "another rule is named \"%s\"; choose a different name", given->text);
    rule->name = g_hash_table_contains(taken, given->text) ? g_strdup_printf("%s#%zu", given->text, rule->index + 1)
                                                           : g_strdup(given->text);
    g_hash_table_add(taken, rule->name);
    return true;
}

struct ruleset *ruleset_new(const struct settings *settings, GError **error)
{
    g_autoptr(Ruleset) rules = g_atomic_rc_box_new0(struct ruleset);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    rules->settings = settings_ref(settings);
    rules->rules = g_new0(struct rule, settings->rule_count);
    rules->keyspaces = g_new0(struct keyspace, settings->target_count);
    rules->including = g_ptr_array_new();
    rules->lookups = g_new0(struct lookup_counters, 1);
    rules->samples = samples_new();
    rules->scripts = g_hash_table_new(g_str_hash, g_str_equal);
    rules->by_head = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < settings->target_count; i++)
        if (!keyspace_init(&rules->keyspaces[i], &settings->targets[i], error))
            return NULL;
    while (rules->count < settings->rule_count) {
        struct rule *rule = &rules->rules[rules->count];
        *rule = (struct rule){.settings = &settings->rules[rules->count],
                              .index = rules->count,
                              .first_rule_target = rules->rule_target_count};
        rules->count++;
        if (!rule_compile(rule, &(struct rule_context){settings, rules->keyspaces, rules->scripts}, error) ||
            !rule_name(rule, names, error))
            return NULL;
        rules->rule_target_count += rule->targets->len;
        if (rule->includes->len)
            g_ptr_array_add(rules->including, rule);
        if (rule->regex)
            rule_index(rules, rule, "*", "*");
        for (guint i = 0; i < rule->tables->len; i++) {
            const struct table_pattern *pattern = rule->tables->pdata[i];
            rule_index(rules, rule, pattern->db, pattern->name);
        }
    }
    return g_steal_pointer(&rules);
}

struct ruleset *ruleset_load(const char *path, enum settings_scope scope, GError **error)
{
    g_autoptr(Settings) settings = settings_load(path, scope, error);
    return settings ? ruleset_new(settings, error) : NULL;
}

static void ruleset_clear(void *pointer)
{
    struct ruleset *rules = pointer;
    for (size_t i = 0; i < rules->count; i++)
        rule_clear(&rules->rules[i]);
    for (size_t i = 0; i < rules->settings->target_count; i++)
        keyspace_clear(&rules->keyspaces[i]);
    g_free(rules->rules);
    g_free(rules->keyspaces);
    g_free(rules->lookups);
    samples_unref(rules->samples);
    g_ptr_array_unref(rules->including);
    g_hash_table_unref(rules->scripts);
    g_hash_table_unref(rules->by_head);
    settings_unref(rules->settings);
}

struct ruleset *ruleset_ref(const struct ruleset *rules)
{
    return rules ? g_atomic_rc_box_acquire((void *)rules) : NULL;
}

void ruleset_unref(struct ruleset *rules)
{
    if (rules)
        g_atomic_rc_box_release_full(rules, ruleset_clear);
}
