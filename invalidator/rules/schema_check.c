#include "invalidator/rules/schema_check.h"

#include "invalidator/rules/include.h"
#include "invalidator/rules/joins.h"

static bool column_check(const struct table *table, const char *name, const struct node *at, GError **error)
{
    if (table_find(table, name, false))
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < table->columns->len; i++)
        if (g_array_index(table->columns, struct column_spec, i).name)
            g_ptr_array_add(names, (char *)g_array_index(table->columns, struct column_spec, i).name);
    g_autofree char *hint = text_suggest(name, names);
    return node_fail(at, error, "%s.%s has no column \"%s\"%s", table->db, table->name, name, hint);
}

/* Other tools write {id} or ${id}. Here that is literal text, and would silently match nothing. */
static bool braces_check(const struct template *template, const struct table *table, GError **error)
{
    const char *text = template->at->text;
    for (const char *open = strchr(text, '{'), *close; open && (close = strchr(open, '}'));
         open = strchr(open + 1, '{')) {
        g_autofree char *name = g_strstrip(g_strndup(open + 1, (size_t)(close - open - 1)));
        if ((open == text || open[-1] != '\\') && table_find(table, name, false))
            return node_fail(template->at, error,
                             "{%s} is literal text; write <%s> for the column's value, {<%s>} for a hash tag, "
                             "or \\{%s} if the key really holds that",
                             name, name, name, name);
    }
    return true;
}

/* What is published or handed to a script may well be JSON. */
static bool is_message(const struct rule *rule, const struct template *template)
{
    for (guint i = 0; i < rule->actions->len; i++) {
        const struct action *action = &g_array_index(rule->actions, struct action, i);
        if (g_ptr_array_find(action->args, template, NULL))
            return action->kind == ACTION_PUBLISH || action->kind == ACTION_SCRIPT;
    }
    return false;
}

/* At least as generous as the test of `when` itself. */
static gboolean label_equal(const void *label, const void *wanted)
{
    g_autofree char *a = g_utf8_casefold(label, -1), *b = g_utf8_casefold(wanted, -1);
    long double x = 0, y = 0;
    return g_str_equal(a, b) || (text_is_number(a, &x) && text_is_number(b, &y) && x == y);
}

static bool labels_check(const struct column *column, const struct node *value, GError **error)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < column->labels->len; i++) {
        GBytes *label = column->labels->pdata[i];
        if (!label) /* it could be any */
            return true;
        gsize size = g_bytes_get_size(label);
        g_ptr_array_add(labels, g_strndup(size ? g_bytes_get_data(label, NULL) : "", size));
    }
    g_auto(GStrv) parts = g_strsplit(value->text, ",", column->type == TYPE_SET ? -1 : 1);
    for (char **part = parts; *part; part++) {
        if (g_ptr_array_find_with_equal_func(labels, *part, label_equal, NULL))
            continue;
        g_autofree char *hint = text_suggest(*part, labels);
        return node_fail(value, error, "%s is never \"%s\"%s", column->name, *part, hint);
    }
    return true;
}

/* A value that the column never prints would make a rule that silently never fires. */
static bool value_check(const struct column *column, const struct node *value, GError **error)
{
    const char *text = value->text;
    uint8_t type = column->type;
    long double number = 0;
    if (value->kind == NODE_NULL || node_is_boolean(value))
        return true;
    if (column_type_is_integer(type) || type == TYPE_BIT || type == TYPE_YEAR || type == TYPE_DECIMAL ||
        type == TYPE_FLOAT || type == TYPE_DOUBLE)
        return text_is_number(text, &number) ||
               node_fail(value, error, "%s is never \"%s\"; write a number, true or false", column->name, text);
    if (type == TYPE_DATE || type == TYPE_TIME || type == TYPE_DATETIME || type == TYPE_TIMESTAMP)
        return g_ascii_isdigit(text[text[0] == '-']) ||
               node_fail(value, error, "%s is never \"%s\"; write it as SELECT prints it", column->name, text);
    return !column->labels || labels_check(column, value, error);
}

static bool conditions_check(const struct rule *rule, const GArray *conditions, const struct table *table,
                             GError **error)
{
    bool fine = true;
    for (guint i = 0; fine && i < conditions->len; i++) {
        const struct condition *condition = &g_array_index(conditions, struct condition, i);
        if (rule->group_slots >> condition->slot & 1)
            continue;
        const struct column_spec *spec = table_find(table, slot_column(rule, (guint)condition->slot), false);
        struct column column;
        column_parse(&column, spec->name, spec->type, spec->charset);
        for (size_t j = 0; fine && j < node_count(condition->values); j++)
            fine = value_check(&column, node_item(condition->values, j), error);
        column_clear(&column);
    }
    return fine;
}

static bool table_check(const struct rule *rule, const struct table *table, GError **error)
{
    const struct scope *scope = &rule->scope;
    const struct node *changed = rule->settings->changed;
    for (guint i = 0; i < scope->slot_names->len; i++)
        if (!((rule->group_slots | rule->included_slots) >> i & 1) &&
            !column_check(table, scope->slot_names->pdata[i], scope->slot_places->pdata[i], error))
            return false;
    for (size_t i = 0; i < node_count(changed); i++)
        if (!column_check(table, node_item(changed, i)->text, node_item(changed, i), error))
            return false;
    for (guint i = 0; i < scope->templates->len; i++)
        if (!is_message(rule, scope->templates->pdata[i]) && !braces_check(scope->templates->pdata[i], table, error))
            return false;
    return conditions_check(rule, rule->conditions, table, error);
}

/* That MySQL can be asked for the join's rows by these columns. */
static bool query_check(const struct join *join, const GPtrArray *columns, const struct node *at, GError **error)
{
    const struct table *table = join->table;
    g_autoptr(GPtrArray) used = g_ptr_array_new();
    g_autofree char *name = table_sql_name(table);
    join_list_columns(join, used);
    if (table_access_primary(table->access))
        g_ptr_array_extend(used, table_access_primary(table->access)->columns, NULL, NULL);
    for (guint i = 0; i < table->foreign_keys->len; i++)
        g_ptr_array_extend(used, ((struct foreign_key *)table->foreign_keys->pdata[i])->columns, NULL, NULL);
    for (guint i = 0; table->access && i < used->len; i++)
        if (!table_access_may_read(table->access, used->pdata[i]))
            return node_fail(at, error, "this include needs to read %s.%s; run: GRANT SELECT ON %s TO this user",
                             table->db, table->name, name);
    guint matched = 0;
    if (!table->access || table_access_index_for(table->access, columns, &matched))
        return true;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < columns->len; i++)
        sql_add_name(g_string_append(list, i ? ", " : ""), columns->pdata[i]);
    g_autoptr(GString) index = g_string_new(NULL);
    sql_add_name(index, columns->pdata[0]);
    return node_fail(at, error, "no index of %s.%s serves this include; run: CREATE INDEX %s ON %s (%s)", table->db,
                     table->name, index->str, name, list->str);
}

static bool types_check(const struct join *join, GError **error)
{
    bool fine = true;
    for (guint i = 0; fine && i < join->columns->len; i++) {
        const struct column_spec *a = table_find(join->table, join->columns->pdata[i], false),
                                 *b = table_find(join->parent->table, join->parent_columns->pdata[i], false);
        struct column x = {0}, y = {0};
        if (!a || !b)
            continue;
        column_parse(&x, a->name, a->type, a->charset);
        column_parse(&y, b->name, b->type, b->charset);
        bool temporal =
            x.type == TYPE_DATE || x.type == TYPE_DATETIME || y.type == TYPE_DATE || y.type == TYPE_DATETIME;
        fine = (column_is_comparable(&x) && column_is_comparable(&y) && (!temporal || x.type == y.type)) ||
               node_fail(join->include->settings->at, error,
                         "rows cannot be looked up by joining %s (%s) to %s (%s); join on other columns", a->name,
                         a->type, b->name, b->type);
        column_clear(&x);
        column_clear(&y);
    }
    return fine;
}

static bool join_check(const struct join *join, GError **error)
{
    const struct rule *rule = join->rule;
    const struct include_settings *s = join->include->settings;
    if (join->problem) {
        g_propagate_error(error, g_error_copy(join->problem));
        return false;
    }
    for (size_t i = 0; i < node_pairs(s->join); i++)
        if (!column_check(join->table, node_key(s->join, i)->text, node_key(s->join, i), error) ||
            !column_check(join->parent->table, node_value(s->join, i)->text, node_value(s->join, i), error))
            return false;
    for (size_t i = 0; i < node_count(s->changed); i++)
        if (!column_check(join->table, node_item(s->changed, i)->text, node_item(s->changed, i), error))
            return false;
    for (guint i = 0; i < rule->scope.slot_names->len; i++)
        if (join->include->slots >> i & 1 &&
            !column_check(join->table, slot_column(rule, i), rule->scope.slot_places->pdata[i], error))
            return false;
    return conditions_check(rule, join->include->conditions, join->table, error) &&
           (!join_needs_query(join) || types_check(join, error)) &&
           (!join_is_queried_upwards(join->parent, join) ||
            query_check(join->parent, join->parent_columns, s->at, error)) &&
           (!join->include->in_keys || query_check(join, join->columns, s->at, error));
}

static bool pattern_check(const struct table_pattern *pattern, const struct catalog *catalog,
                          const GPtrArray *all_tables, GError **error)
{
    const struct table *table = catalog_find(catalog, pattern->db, pattern->name);
    if (table && table->view)
        return node_fail(pattern->at, error, "%s is a view, and the binlog has only its base tables' rows; name those",
                         pattern->at->text);
    if (!pattern->literal || (table && !table->dropped))
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; all_tables && i < all_tables->len; i++)
        g_ptr_array_add(names, g_strconcat(((struct table *)all_tables->pdata[i])->db, ".",
                                           ((struct table *)all_tables->pdata[i])->name, NULL));
    g_autofree char *hint = text_suggest(pattern->at->text, names);
    if (g_str_has_suffix(hint, "?"))
        return node_fail(pattern->at, error, "there is no table %s%s", pattern->at->text, hint);
    return node_fail(
        pattern->at, error,
        "there is no table %s that this user can see; correct the name, or run: GRANT REFERENCES ON *.* TO this user",
        pattern->at->text);
}

static void rule_error_clear(void *rule_error)
{
    g_free(((struct rule_error *)rule_error)->text);
}

/* Notes the first error of each of the table's rules. `found` is by rule. */
static void table_rules_check(const struct joins *joins, const struct table *table, struct rule_error *found)
{
    if (!table || table->dropped || table->view)
        return;
    g_autoptr(GPtrArray) matched = ruleset_match(joins->rules, table->db, table->name, joins->catalog->fold_case);
    const GPtrArray *places = joins_of(joins, table);
    for (guint i = 0; i < matched->len; i++) {
        const struct rule *rule = matched->pdata[i];
        g_autoptr(GError) error = NULL;
        if (found[rule->index].text)
            continue;
        table_check(rule, table, &error);
        for (guint j = 0; places && j < places->len; j++) {
            const struct join *root = places->pdata[j];
            for (guint k = 0; root->rule == rule && !root->parent && k < rule->includes->len && !error; k++)
                join_check(join_at(root, (int)k), &error);
        }
        if (error)
            found[rule->index] = (struct rule_error){rule, g_strdup(error->message), table};
    }
}

/* Of the rules on these struct table, and of the tables that rules name. */
static GArray *errors_find(const struct joins *joins, const GPtrArray *tables, const GPtrArray *all_tables)
{
    const struct ruleset *rules = joins->rules;
    g_autofree struct rule_error *found = g_new0(struct rule_error, rules->count + 1);
    for (guint i = 0; i < tables->len; i++)
        table_rules_check(joins, tables->pdata[i], found);
    GArray *rule_errors = g_array_new(FALSE, FALSE, sizeof(struct rule_error));
    g_array_set_clear_func(rule_errors, rule_error_clear);
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->rules[i];
        g_autoptr(GError) error = NULL;
        for (guint j = 0; j < rule->tables->len && !found[i].text && !error; j++)
            pattern_check(rule->tables->pdata[j], joins->catalog, all_tables, &error);
        if (error)
            found[i] = (struct rule_error){rule, g_strdup(error->message), NULL};
        if (found[i].text)
            g_array_append_val(rule_errors, found[i]);
    }
    return rule_errors;
}

GArray *rules_check_schema(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *all_tables)
{
    g_autoptr(Joins) joins = joins_new(rules, catalog);
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    return errors_find(joins, tables, all_tables);
}

static bool has_table_error(const GArray *errors, const struct rule *rule)
{
    for (guint i = 0; i < errors->len; i++)
        if (g_array_index(errors, struct rule_error, i).rule == rule)
            return g_array_index(errors, struct rule_error, i).table;
    return false;
}

GArray *rules_recheck_schema(const struct joins *joins, const struct joins *earlier, const GArray *errors)
{
    const struct catalog *catalog = joins->catalog;
    g_autoptr(GPtrArray) suspects = g_ptr_array_new();
    for (guint i = 0; i < errors->len; i++) {
        const struct table *table = g_array_index(errors, struct rule_error, i).table;
        g_ptr_array_add(suspects, table ? (void *)catalog_find(catalog, table->db, table->name) : NULL);
    }
    g_autoptr(GHashTable) changed = name_set_new();
    name_map_compare(&earlier->catalog->tables, &catalog->tables, changed);
    name_map_compare(&earlier->trees, &joins->trees, changed);
    GHashTableIter iter;
    void *key = NULL;
    for (g_hash_table_iter_init(&iter, changed); g_hash_table_iter_next(&iter, &key, NULL);)
        g_ptr_array_add(suspects, name_map_get(&catalog->tables, key));
    g_autoptr(GArray) found = errors_find(joins, suspects, NULL);

    /* Only a rule's first error was kept, so one that has been mended may have hidden others. */
    for (guint i = 0; i < errors->len; i++) {
        const struct rule_error *old = &g_array_index(errors, struct rule_error, i);
        if (old->table && !has_table_error(found, old->rule)) {
            g_autoptr(GPtrArray) all = catalog_list(catalog);
            return errors_find(joins, all, NULL);
        }
    }
    return g_steal_pointer(&found);
}

static void node_digest(const struct node *node, GChecksum *checksum)
{
    g_checksum_update(checksum, (const guchar *)(node->text ? node->text : ""),
                      node->text ? (gssize)strlen(node->text) + 1 : 1);
    for (guint i = 0; node->items && i < node->items->len; i++)
        node_digest(node->items->pdata[i], checksum);
}

static char *rule_fingerprint(const struct rule *rule)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    node_digest(rule->settings->at, checksum);
    return g_strndup(g_checksum_get_string(checksum), 16);
}

static bool rule_was_accepted(const struct rule *rule, const struct catalog *saved)
{
    g_autofree char *fingerprint = rule_fingerprint(rule);
    return saved && g_hash_table_contains(saved->accepted, fingerprint);
}

bool rules_were_accepted(const struct ruleset *rules, const struct catalog *saved)
{
    for (size_t i = 0; i < rules->count; i++)
        if (!rule_was_accepted(&rules->rules[i], saved))
            return false;
    return true;
}

bool rules_adopt_schema(const struct ruleset *rules, struct catalog *catalog, const struct schema_adoption *adoption,
                        GError **error)
{
    const struct catalog *saved = adoption->saved;
    g_autoptr(GArray) errors = adoption->lenient ? NULL : rules_check_schema(rules, catalog, adoption->all_tables);
    for (guint i = 0; errors && i < errors->len; i++) {
        const struct rule_error *each = &g_array_index(errors, struct rule_error, i);
        if (!rule_was_accepted(each->rule, saved))
            return fail(error, ERROR_SETTINGS, "%s", each->text);
    }
    for (size_t i = 0; i < rules->count; i++)
        g_hash_table_add(catalog->accepted, rule_fingerprint(&rules->rules[i]));
    if (saved)
        (adoption->use == SAVED_HOLDS ? catalog_resume : catalog_succeed)(catalog, saved);
    return true;
}
