#include "invalidator/rules/rule_compile.h"

#include "invalidator/rules/globs.h"
#include "invalidator/rules/include.h"
#include "invalidator/rules/render.h"

static bool tables_compile(struct rule *rule, GError **error)
{
    const struct rule_settings *s = rule->settings;
    for (size_t i = 0; i < node_count(s->tables); i++) {
        const struct node *at = node_item(s->tables, i);
        struct table_pattern *pattern = table_pattern_new(at->text);
        if (!pattern)
            return node_fail(at, error,
                             "\"%s\" is not database.table; write it like shop.users, or several as [a.b, a.c]",
                             at->text);
        pattern->at = at;
        g_ptr_array_add(rule->tables, pattern);
        if (database_is_system(pattern->db))
            return node_fail(
                at, error,
                "%s is one of the server's own databases, whose changes are not logged as rows; remove this rule",
                pattern->db);
    }
    if (!s->table_regex)
        return true;
    g_autoptr(GError) cause = NULL;
    g_autofree char *whole = g_strdup_printf("\\A(?:%s)\\z", s->table_regex->text);
    g_autoptr(GRegex) alone = g_regex_new(s->table_regex->text, 0, 0, &cause);
    if (!alone || !(rule->regex = g_regex_new(whole, 0, 0, &cause)) ||
        !(rule->folded_regex = g_regex_new(whole, G_REGEX_CASELESS, 0, &cause)))
        return node_fail(s->table_regex, error, "%s; write it like 'shop\\.orders_(?<shard>\\d+)'", cause->message);
    return true;
}

static bool targets_compile(struct rule *rule, const struct settings *settings, GError **error)
{
    const struct node *list = rule->settings->targets;
    for (size_t i = 0; i < MAX(node_count(list), 1); i++) {
        int target = list ? settings_find_target(settings, node_item(list, i)->text) : 0;
        if (target < 0) {
            g_autoptr(GPtrArray) names = g_ptr_array_new();
            for (size_t j = 0; j < settings->target_count; j++)
                g_ptr_array_add(names, (char *)settings->targets[j].name);
            g_autofree char *hint = text_suggest(node_item(list, i)->text, names);
            return node_fail(node_item(list, i), error, "there is no target \"%s\"%s", node_item(list, i)->text, hint);
        }
        g_array_append_val(rule->targets, target);
    }
    return true;
}

static bool templates_compile(struct rule *rule, const struct node *list, bool glob, GPtrArray *out, uint64_t *slots,
                              GError **error)
{
    for (size_t i = 0; i < node_count(list); i++) {
        const struct template *template = template_compile(&rule->scope, node_item(list, i), glob, error);
        if (!template)
            return false;
        g_ptr_array_add(out, (void *)template);
        *slots |= template->slots;
    }
    return true;
}

static void action_clear(void *pointer)
{
    struct action *action = pointer;
    g_ptr_array_unref(action->keys);
    g_ptr_array_unref(action->args);
    g_ptr_array_unref(action->globs);
    g_ptr_array_unref(action->replaced);
    g_free(action->sha1);
}

static bool action_compile(struct rule *rule, const struct action_settings *s, const struct rule_context *context,
                           GError **error)
{
    struct action blank = {.kind = s->kind,
                           .keys = g_ptr_array_new(),
                           .args = g_ptr_array_new(),
                           .globs = g_ptr_array_new(),
                           .replaced = g_ptr_array_new()};
    struct action *action =
        &g_array_index(g_array_append_val(rule->actions, blank), struct action, rule->actions->len - 1);
    if (s->lua) {
        action->sha1 = g_compute_checksum_for_string(G_CHECKSUM_SHA1, s->lua, -1);
        g_hash_table_insert(context->scripts, action->sha1, (char *)s->lua);
    }
    return templates_compile(rule, s->keys, s->kind == ACTION_DELETE_MATCHING, action->keys, &action->slots, error) &&
           templates_compile(rule, s->args, false, action->args, &action->slots, error);
}

/* With no text of its own, a template's shape is that of every key, other people's too. */
static bool action_check(const struct rule *rule, const struct action *action, const struct rule_context *context,
                         GError **error)
{
    bool prefixed = true, glob = action->kind == ACTION_DELETE_MATCHING;
    for (guint i = 0; i < rule->targets->len; i++)
        prefixed &= context->keyspaces[g_array_index(rule->targets, int, i)].prefix.size > 0;
    for (guint i = 0; i < action->keys->len; i++) {
        const struct template *key = action->keys->pdata[i];
        g_auto(Shape) shape = shape_new();
        template_shape_untyped(key, glob, UNTYPED_VALUE, &shape);
        if (shape.regex->len > MAX_REGEX_BYTES && action->kind != ACTION_PUBLISH)
            return node_fail(key->at, error, "this template is too long for its keys to be swept; shorten it");
        if (!key->parts->len)
            return node_fail(key->at, error, "this template is empty; write a key, such as 'user:<id>'");
        if (action->kind == ACTION_PUBLISH || prefixed || template_has_literal(key, glob))
            continue;
        if (glob && !key->slots)
            return node_fail(key->at, error, "'%s' matches every key; begin it with some text", key->at->text);
        if (key->slots & ~rule->group_slots && !g_ptr_array_find(action->replaced, key, NULL) &&
            !rule->settings->sweep_off)
            return node_fail(key->at, error,
                             "'%s' has no fixed text, so a sweep for it would match every key; "
                             "add \"sweep: 'a-glob*'\" or \"sweep: off\" to the rule",
                             key->at->text);
    }
    return true;
}

static void counter_add(const struct template *key, struct keyspace *keyspace)
{
    g_auto(Shape) numbered = shape_new(), any = shape_new();
    shape_add_literal(&numbered, keyspace->prefix);
    shape_add_literal(&any, keyspace->prefix);
    template_shape_untyped(key, false, "[0-9]+", &numbered);
    template_shape_untyped(key, false, "[^:]{0,}", &any); /* spelled unlike FREE_TEXT, so that it is never loosened */
    keyspace_add_counter(keyspace, &numbered, &any);
}

static bool actions_compile(struct rule *rule, const struct rule_context *context, GError **error)
{
    for (size_t i = 0; i < rule->settings->action_count; i++)
        if (!action_compile(rule, &rule->settings->actions[i], context, error))
            return false;
    for (guint i = 0; rule->regex && i < rule->scope.slot_names->len; i++)
        rule->group_slots |= (uint64_t)(g_regex_get_string_number(rule->regex, rule->scope.slot_names->pdata[i]) >= 0)
                             << i;
    globs_assign(rule);
    for (guint i = 0; i < rule->actions->len; i++) {
        const struct action *action = &g_array_index(rule->actions, struct action, i);
        rule->action_slots |= action->slots;
        if (!action_check(rule, action, context, error))
            return false;
        for (guint j = 0; action->kind == ACTION_INCR && j < rule->targets->len; j++)
            counter_add(action->keys->pdata[0], &context->keyspaces[g_array_index(rule->targets, int, j)]);
    }
    return true;
}

bool rule_compile(struct rule *rule, const struct rule_context *context, GError **error)
{
    const struct rule_settings *s = rule->settings;
    scope_init(&rule->scope, s->let);
    rule->tables = g_ptr_array_new_with_free_func(table_pattern_free);
    rule->conditions = g_array_new(FALSE, FALSE, sizeof(struct condition));
    rule->actions = g_array_new(FALSE, FALSE, sizeof(struct action));
    g_array_set_clear_func(rule->actions, action_clear);
    rule->includes = g_array_new(FALSE, FALSE, sizeof(struct include));
    rule->sweep_globs = g_ptr_array_new();
    rule->targets = g_array_new(FALSE, FALSE, sizeof(int));
    rule->counters = g_new0(struct rule_counters, 1);

    uint64_t slots = 0;
    if (!tables_compile(rule, error) || !targets_compile(rule, context->settings, error) ||
        !templates_compile(rule, s->sweep, true, rule->sweep_globs, &slots, error))
        return false;
    for (size_t i = 0; i < node_pairs(s->let); i++)
        if (!template_compile_let(&rule->scope, i, error))
            return false;
    return conditions_compile(rule, s->when, NULL, rule->conditions, error) && includes_compile(rule, error) &&
           actions_compile(rule, context, error) && includes_claim_slots(rule, error);
}

void rule_clear(struct rule *rule)
{
    g_free(rule->name);
    g_ptr_array_unref(rule->tables);
    g_clear_pointer(&rule->regex, g_regex_unref);
    g_clear_pointer(&rule->folded_regex, g_regex_unref);
    g_array_unref(rule->conditions);
    g_array_unref(rule->actions);
    g_array_unref(rule->includes);
    g_ptr_array_unref(rule->sweep_globs);
    g_array_unref(rule->targets);
    g_free(rule->counters);
    scope_clear(&rule->scope);
}
