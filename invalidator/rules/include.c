#include "invalidator/rules/include.h"

#define GROUP_FORM "<([^<>]*)>"

static void include_clear(void *pointer)
{
    struct include *include = pointer;
    g_free(include->db);
    g_free(include->name);
    g_free(include->glob.db);
    g_free(include->glob.name);
    g_array_unref(include->conditions);
}

/* Also checks that the groups are the rule's. */
static bool glob_make(const struct rule *rule, const struct node *at, const char *text, char **glob, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple(GROUP_FORM, text ? text : "", 0, 0);
    for (guint i = 1; i < g_strv_length(parts); i += 2) {
        if (!rule->regex || g_regex_get_string_number(rule->regex, parts[i]) < 0)
            return node_fail(at, error, "<%s> is not a named group of this rule's table_regex", parts[i]);
        g_free(parts[i]);
        parts[i] = g_strdup("*");
    }
    *glob = text ? g_strjoinv("", parts) : NULL;
    return true;
}

static bool name_compile(const struct rule *rule, struct include *include, GError **error)
{
    const struct include_settings *s = include->settings;
    g_autofree char *qualified = g_strconcat("db.", s->table->text, NULL);
    struct table_pattern *whole = table_pattern_new(s->table->text),
                         *pattern = whole ? whole : table_pattern_new(qualified);
    bool literal = pattern && pattern->literal;
    if (literal) {
        include->db = g_strdup(whole            ? whole->db
                               : s->parent >= 0 ? g_array_index(rule->includes, struct include, s->parent).db
                                                : NULL);
        include->name = g_strdup(pattern->name);
        include->alias = s->as ? s->as->text : include->name;
    }
    g_clear_pointer(&pattern, table_pattern_free);
    if (!literal)
        return node_fail(s->table, error,
                         "\"%s\" is not one table's name; write it like brands or shop.brands, and several as [a, b]",
                         s->table->text);
    return glob_make(rule, s->table, include->db, &include->glob.db, error) &&
           glob_make(rule, s->table, include->name, &include->glob.name, error);
}

bool conditions_compile(struct rule *rule, const struct node *when, const char *alias, GArray *conditions,
                        GError **error)
{
    for (size_t i = 0; i < node_pairs(when); i++) {
        const struct node *key = node_key(when, i);
        g_autofree char *name = g_strconcat(alias ? alias : "", alias ? "." : "", key->text, NULL);
        struct condition condition = {scope_slot(&rule->scope, name, key, error), node_value(when, i)};
        if (condition.slot < 0)
            return false;
        g_array_append_val(conditions, condition);
    }
    return true;
}

bool includes_compile(struct rule *rule, GError **error)
{
    g_array_set_clear_func(rule->includes, include_clear);
    for (size_t i = 0; i < rule->settings->include_count; i++) {
        struct include blank = {&rule->settings->includes[i],
                                .conditions = g_array_new(FALSE, FALSE, sizeof(struct condition))};
        struct include *include = &g_array_index(g_array_append_val(rule->includes, blank), struct include, i);
        /* Under a name that no template can spell, since two includes may have the same alias. */
        g_autofree char *own = g_strdup_printf("<%zu>", i);
        if (!name_compile(rule, include, error) ||
            !conditions_compile(rule, include->settings->when, own, include->conditions, error))
            return false;
        for (guint j = 0; j < include->conditions->len; j++)
            include->slots |= (uint64_t)1 << g_array_index(include->conditions, struct condition, j).slot;
        rule->included_slots |= include->slots;
    }
    return true;
}

bool includes_claim_slots(struct rule *rule, GError **error)
{
    for (guint slot = 0; slot < rule->scope.slot_names->len; slot++) {
        const char *name = rule->scope.slot_names->pdata[slot], *dot = strrchr(name, '.');
        g_autofree char *alias = dot ? g_strndup(name, (size_t)(dot - name)) : NULL;
        uint64_t bit = (uint64_t)1 << slot;
        for (guint i = 0; alias && i < rule->includes->len; i++) {
            struct include *include = &g_array_index(rule->includes, struct include, i);
            if (!text_equal_caseless(include->alias, alias))
                continue;
            if (rule->included_slots & bit)
                return node_fail(rule->scope.slot_places->pdata[slot], error,
                                 "two includes are named %s; give one another name with `as`", alias);
            for (guint j = 0; j < rule->conditions->len; j++)
                if (g_array_index(rule->conditions, struct condition, j).slot == (int)slot)
                    return node_fail(rule->scope.slot_places->pdata[slot], error,
                                     "a rule's own `when` is for its own table; put this in the `when` of the include");
            include->slots |= bit;
            rule->included_slots |= bit;
            for (int at = (int)i; at >= 0 && rule->action_slots & bit; at = rule->settings->includes[at].parent)
                g_array_index(rule->includes, struct include, at).in_keys = true;
        }
    }
    return true;
}

const char *slot_column(const struct rule *rule, guint slot)
{
    const char *name = rule->scope.slot_names->pdata[slot];
    return rule->included_slots >> slot & 1 ? strrchr(name, '.') + 1 : name;
}
