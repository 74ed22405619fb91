#include "config/rule_settings.h"

#include "base/text.h"

#define RULE(member) offsetof(struct rule_settings, member)
#define ACTION(member) offsetof(struct action_settings, member)

const struct field RULE_FIELDS[] = {
    {"table", FIELD_SCALARS, RULE(tables), NULL, NULL},
    {"table_regex", FIELD_SCALAR, RULE(table_regex), NULL, NULL},
    {"name", FIELD_SCALAR, RULE(name), NULL, NULL},
    {"target", FIELD_SCALARS, RULE(targets), NULL, NULL},
    {"events", FIELD_SCALARS, RULE(event_names), NULL, NULL},
    {"changed", FIELD_SCALARS, RULE(changed), NULL, NULL},
    {"when", FIELD_MAP, RULE(when), NULL, NULL},
    {"let", FIELD_MAP, RULE(let), NULL, NULL},
    {"includes", FIELD_NODE, RULE(includes_node), NULL, NULL},
    {"delete", FIELD_SCALARS, RULE(action_nodes[ACTION_DELETE]), NULL, NULL},
    {"delete_tagged", FIELD_NODE, RULE(action_nodes[ACTION_DELETE_TAGGED]), NULL, NULL},
    {"delete_matching", FIELD_SCALARS, RULE(action_nodes[ACTION_DELETE_MATCHING]), NULL, NULL},
    {"hdel", FIELD_NODE, RULE(action_nodes[ACTION_HDEL]), NULL, NULL},
    {"incr", FIELD_SCALARS, RULE(action_nodes[ACTION_INCR]), NULL, NULL},
    {"script", FIELD_NODE, RULE(action_nodes[ACTION_SCRIPT]), NULL, NULL},
    {"publish", FIELD_NODE, RULE(action_nodes[ACTION_PUBLISH]), NULL, NULL},
    {"sweep", FIELD_SCALARS, RULE(sweep), NULL, NULL},
    {"second_delete", FIELD_DURATION, RULE(second_delete_ms), NULL, NULL},
    {0},
};

const struct field INCLUDE_FIELDS[] = {
    {"table", FIELD_SCALAR, offsetof(struct include_settings, table), NULL, NULL},
    {"join", FIELD_MAP, offsetof(struct include_settings, join), NULL, NULL},
    {"changed", FIELD_SCALARS, offsetof(struct include_settings, changed), NULL, NULL},
    {"when", FIELD_MAP, offsetof(struct include_settings, when), NULL, NULL},
    {"includes", FIELD_NODE, offsetof(struct include_settings, includes), NULL, NULL},
    {"as", FIELD_SCALAR, offsetof(struct include_settings, as), NULL, NULL},
    {0},
};

/* The actions that are written as a map. */
static const struct field ACTION_FIELDS[ACTION_KINDS][5] = {
    [ACTION_DELETE_TAGGED] = {{"key", FIELD_SCALAR, ACTION(keys), NULL, NULL},
                              {"member_prefix", FIELD_SCALAR, ACTION(args), NULL, NULL}},
    [ACTION_HDEL] = {{"key", FIELD_SCALAR, ACTION(keys), NULL, NULL},
                     {"field", FIELD_SCALAR, ACTION(args), NULL, NULL}},
    [ACTION_PUBLISH] = {{"channel", FIELD_SCALAR, ACTION(keys), NULL, NULL},
                        {"message", FIELD_SCALAR, ACTION(args), NULL, NULL}},
    [ACTION_SCRIPT] = {{"lua", FIELD_TEXT, ACTION(lua), NULL, NULL},
                       {"file", FIELD_PATH, ACTION(file), NULL, NULL},
                       {"keys", FIELD_SCALARS, ACTION(keys), NULL, NULL},
                       {"args", FIELD_SCALARS, ACTION(args), NULL, NULL}},
};

const char *action_name(enum action_kind kind)
{
    static const char *const names[] = {"delete", "delete_tagged", "delete_matching", "hdel",
                                        "incr",   "script",        "publish"};
    return names[kind];
}

static bool ending_check(const struct node *node, GError **error)
{
    return !node->block || !g_str_has_suffix(node->text, "\n") ||
           node_fail(node, error, "this text ends in a line break; write >- or |-, or one line in 'quotes'");
}

static bool has_space_outside_placeholders(const char *text)
{
    bool placeholder = false, arguments = false;
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (arguments)
            arguments = *at != ')';
        else if (placeholder)
            placeholder = *at != '>';
        else if (g_ascii_isspace(*at))
            return true;
        else
            placeholder = *at == '<';
        arguments |= placeholder && *at == '(';
    }
    return false;
}

bool keys_check(const struct node *keys, GError **error)
{
    for (size_t i = 0; i < node_count(keys); i++) {
        const struct node *key = node_item(keys, i);
        if (!ending_check(key, error))
            return false;
        if ((!key->quoted || key->block) && has_space_outside_placeholders(key->text))
            return node_fail(key, error,
                             "this is one text with a space or a line break in it; write several as ['a', 'b'], "
                             "or put 'quotes' around it if that is meant");
    }
    return true;
}

static bool action_read(struct field_reader *reader, struct action_settings *action, GError **error)
{
    const struct node *at = action->at;
    const struct field *fields = ACTION_FIELDS[action->kind];
    const char *name = action_name(action->kind);
    if (!fields->name || (action->kind == ACTION_DELETE_TAGGED && at->kind == NODE_TEXT)) {
        action->keys = at;
        return true;
    }
    if (!fields_read(reader, at, name, fields, action, error))
        return false;
    if (action->kind != ACTION_SCRIPT)
        return (action->keys && (action->args || action->kind == ACTION_DELETE_TAGGED)) ||
               node_fail(at, error, "%s needs a %s; add it", name, fields[action->keys ? 1 : 0].name);
    if (!action->lua == !action->file)
        return node_fail(at, error, "script needs either lua or file; give one of them");
    if (action->file)
        action->lua = field_file(reader, node_find(at, "file"), action->file, error);
    return action->lua;
}

static bool actions_read(struct field_reader *reader, struct rule_settings *rule, GError **error)
{
    size_t count = 0;
    for (int kind = 0; kind < ACTION_KINDS; kind++)
        count += node_count(rule->action_nodes[kind]);
    if (!count)
        return node_fail(rule->at, error, "this rule does nothing; add an action, such as \"delete: 'user:<id>'\"");
    rule->actions = g_new0(struct action_settings, count);
    g_ptr_array_add(reader->blocks, rule->actions);
    for (int kind = 0; kind < ACTION_KINDS; kind++) {
        for (size_t i = 0; i < node_count(rule->action_nodes[kind]); i++) {
            struct action_settings *action = &rule->actions[rule->action_count++];
            *action = (struct action_settings){.kind = kind, .at = node_item(rule->action_nodes[kind], i)};
            bool args_are_free = kind == ACTION_PUBLISH || kind == ACTION_SCRIPT;
            if (!action_read(reader, action, error) || !keys_check(action->keys, error) ||
                !(args_are_free || keys_check(action->args, error)))
                return false;
        }
    }
    return true;
}

static bool events_read(struct rule_settings *rule, GError **error)
{
    static const char *const names[] = {"insert", "update", "delete"};
    rule->events = rule->event_names ? 0 : EVENT_INSERT | EVENT_UPDATE | EVENT_DELETE;
    for (size_t i = 0; i < node_count(rule->event_names); i++) {
        const struct node *item = node_item(rule->event_names, i);
        unsigned event = 0;
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++)
            event |= (unsigned)!g_ascii_strcasecmp(item->text, names[j]) << j;
        if (!event)
            return node_fail(item, error, "unknown event \"%s\"; use insert, update or delete", item->text);
        rule->events |= event;
    }
    return true;
}

/* An empty list would make a rule that silently never fires. */
static bool list_check(const struct node *list, GError **error)
{
    return !list || node_count(list) || node_fail(list, error, "this list is empty; fill it, or remove the line");
}

static bool sweep_read(struct rule_settings *rule, GError **error)
{
    bool alone = node_count(rule->sweep) == 1;
    rule->sweep_off = alone && word_is_off(node_item(rule->sweep, 0)->text);
    if (rule->sweep_off)
        rule->sweep = NULL;
    /* As a glob, a word such as yes or none would switch sweeps off unnoticed. Quoted among globs, it is a key. */
    for (size_t i = 0; i < node_count(rule->sweep); i++) {
        const struct node *item = node_item(rule->sweep, i);
        if ((alone || !item->quoted) && g_regex_match_simple("^[A-Za-z0-9]*$", item->text, 0, 0))
            return node_fail(item, error,
                             "sweep takes globs such as 'user:*', or just off; without this line, sweeps are on");
    }
    return keys_check(rule->sweep, error);
}

static bool lets_check(const struct node *lets, GError **error)
{
    for (size_t i = 0; i < node_pairs(lets); i++) {
        if (node_value(lets, i)->kind != NODE_TEXT)
            return node_fail(node_value(lets, i), error, "let takes name: 'template'");
        if (!ending_check(node_value(lets, i), error))
            return false;
    }
    return true;
}

static bool when_check(const struct node *when, GError **error)
{
    for (size_t i = 0; i < node_pairs(when); i++) {
        const struct node *values = node_value(when, i);
        if (!list_check(values, error))
            return false;
        for (size_t j = 0; j < node_count(values); j++)
            if (!node_item(values, j)->text)
                return node_fail(values, error, "when takes column: [values], such as {status: [paid, sent]}");
    }
    return true;
}

static bool include_read(struct field_reader *reader, struct include_settings *include, GError **error)
{
    if (include->at->kind == NODE_TEXT)
        include->table = include->at;
    else if (!fields_read(reader, include->at, "an item of includes", INCLUDE_FIELDS, include, error))
        return false;
    if (!include->table)
        return node_fail(include->at, error,
                         "an item of includes is a table's name, or {table: NAME, join: {its_column: our_column}}");
    for (size_t i = 0; i < node_pairs(include->join); i++)
        if (node_value(include->join, i)->kind != NODE_TEXT)
            return node_fail(node_value(include->join, i), error,
                             "join takes its_column: our_column, such as {product_sku: sku}");
    return list_check(include->changed, error) && when_check(include->when, error);
}

static bool includes_read(struct field_reader *reader, struct rule_settings *rule, const struct node *list, int parent,
                          GError **error)
{
    if (list && !rule->includes)
        g_ptr_array_add(reader->blocks, rule->includes = g_new(struct include_settings, MAX_INCLUDES));
    for (size_t i = 0; i < node_count(list); i++) {
        if (rule->include_count == MAX_INCLUDES)
            return node_fail(node_item(list, i), error, "one rule can include at most %d tables; split it in two",
                             MAX_INCLUDES);
        struct include_settings *include = &rule->includes[rule->include_count++];
        *include = (struct include_settings){node_item(list, i), .parent = parent};
        if (!include_read(reader, include, error) ||
            !includes_read(reader, rule, include->includes, (int)(include - rule->includes), error))
            return false;
    }
    return list_check(list, error);
}

bool rule_settings_read(struct field_reader *reader, const struct node *map, int64_t second_delete_ms,
                        struct rule_settings *rule, GError **error)
{
    *rule = (struct rule_settings){.at = map, .second_delete_ms = second_delete_ms};
    if (!fields_read(reader, map, "a rule", RULE_FIELDS, rule, error))
        return false;
    if (!rule->tables == !rule->table_regex)
        return node_fail(map, error, "a rule needs either table or table_regex, such as \"table: shop.users\"");
    const struct node *lists[] = {rule->tables, rule->targets, rule->event_names, rule->changed, rule->sweep};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (!list_check(lists[i], error))
            return false;
    return sweep_read(rule, error) && lets_check(rule->let, error) && when_check(rule->when, error) &&
           includes_read(reader, rule, rule->includes_node, -1, error) && events_read(rule, error) &&
           actions_read(reader, rule, error);
}
