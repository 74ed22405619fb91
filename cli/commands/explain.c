#include "base/log.h"
#include "cdc/source/choose.h"
#include "cli/inspect.h"
#include "cli/row_keys.h"
#include "invalidator/ops/describe.h"
#include "invalidator/rules/planner.h"

/* The row that the user has typed: every column is text, already as SELECT would print it. */
struct typed_row {
    const struct row_form *form;
    struct cell cells[MAX_FORM_COLUMNS];
    GPtrArray *values; /* GString */
};

static void value_read(const char *text, const struct column_spec *spec, GString *out)
{
    struct column column;
    column_parse(&column, spec->name, spec->type, spec->charset);
    bool binary = !spec->charset && !column.form &&
                  (column.type == TYPE_STRING || column.type == TYPE_VARCHAR || column.type == TYPE_BLOB);
    if (binary && g_regex_match_simple("^0x([0-9a-fA-F]{2})+$", text, 0, 0)) {
        for (text += 2; *text; text += 2)
            text_add_char(out, (char)(g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1])));
    } else {
        g_string_append(out, text);
        text_pad(out, 0, column.zerofill, '0');
    }
    column_clear(&column);
}

static bool row_read(struct typed_row *row, const struct table *table, char **pairs, int count, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < table->columns->len; i++) {
        const char *name = g_array_index(table->columns, struct column_spec, i).name;

        if (name)
            g_ptr_array_add(names, (char *)name);
    }
    for (int i = 0; i < count; i++) {
        g_auto(GStrv) parts = g_strsplit(pairs[i], "=", 2);
        if (!parts[0] || !parts[1])
            return fail(error, ERROR_SETTINGS, "\"%s\" is not column=value", pairs[i]);
        const struct column_spec *spec = table_find(table, parts[0], false);
        g_autofree char *hint = spec ? NULL : text_suggest(parts[0], names);
        if (!spec)
            return fail(error, ERROR_SETTINGS, "%s.%s has no column \"%s\"%s", table->db, table->name, parts[0], hint);
        if (g_regex_match_simple("^\\w*int\\b(?<!point)", spec->type, 0, 0) &&
            !g_regex_match_simple("^(-?\\d+|NULL)$", parts[1], 0, 0))
            return fail(error, ERROR_SETTINGS, "%s is of type %s, and cannot be \"%s\"", spec->name, spec->type,
                        parts[1]);
        GString *value = g_string_new(NULL);
        g_ptr_array_add(row->values, value);
        value_read(parts[1], spec, value);
        int column = names_find(row->form->names, spec->name);
        if (column >= 0)
            row->cells[column] = (struct cell){(const uint8_t *)value->str, (uint32_t)value->len,
                                               g_str_equal(parts[1], "NULL") ? CELL_NULL : CELL_VALUE};
    }
    return true;
}

static void op_explain(struct op op, struct redis_target *target, const struct rule *rule)
{
    g_autoptr(GString) line = g_string_new(NULL);
    uint32_t first = 0, count = 0;
    op_describe(op, line);
    op_keys(op, &first, &count);
    struct bytes key = op_arg(op, first);
    struct answer exists = {OUTCOME_RETRY, 0, NULL};
    if (count && topology_health(target->topology).up)
        exists = inspect_ask(target, "EXISTS", ARGS(key));
    if (op.kind == OP_SWEEP && sweep_of(op).glob.size) {
        g_autofree char *glob = text_printable(sweep_of(op).glob);
        g_string_printf(line, "%s\n", glob);
    }
    const char *state = op.kind == OP_SWEEP              ? "needs more columns"
                        : !count                         ? "-"
                        : exists.outcome != OUTCOME_DONE ? "unknown"
                        : exists.number                  ? "exists"
                                                         : "absent";
    printf("%-40.*s  %-8s  (rule %s, target %s)\n", (int)line->len - 1, line->str, state, rule->name,
           target->settings->name);
    g_free(exists.problem);
}

static void list_explain(const struct op_list *list, struct redis_target *target)
{
    struct op op;
    for (struct cursor ops = cursor_over(text_from(list->ops, 0)); op_next(&ops, &op);) {
        for (uint32_t i = 0; i < (op.kind == OP_DELETE ? op.count : 1); i++) {
            struct op one = op_tail(op, i, op.kind);
            if (op.kind == OP_DELETE)
                one = (struct op){OP_DELETE, 1,
                                  bytes_of(one.args.data, one.args.size - op_tail(one, 1, op.kind).args.size)};
            op_explain(one, target, list->rule);
        }
    }
}

static bool batch_explain(struct event_base *loop, const struct ruleset *rules, const struct batch *batch,
                          GError **error)
{
    if (!batch->count)
        log_info("no rule makes a key of this row: a value is NULL, `when` does not match, or the key is protected");
    g_autoptr(GPtrArray) targets = redis_targets_new(loop, rules, error);
    g_autoptr(GError) down = NULL;
    for (guint i = 0; targets && i < batch->lists->len; i++) {
        const struct op_list *list = batch->lists->pdata[i];
        router_await(targets->pdata[list->target], down ? NULL : &down);
        list_explain(list, targets->pdata[list->target]);
    }
    if (down)
        g_propagate_error(error, g_steal_pointer(&down));
    return !*error;
}

static const struct table *table_choose(const struct ruleset *rules, const struct catalog *catalog, const char *name,
                                        GError **error)
{
    g_autofree char *glob = strchr(name, '.') ? g_strdup(name) : g_strconcat("*.", name, NULL);
    if (!command_check_tables(glob, rules, catalog, error))
        return NULL;
    struct table_pattern *pattern = table_pattern_new(glob);
    g_autoptr(GPtrArray) all = catalog_list(catalog);
    const struct table *found = NULL;
    unsigned count = 0;
    for (guint i = 0; i < all->len; i++) {
        const struct table *table = all->pdata[i];
        if (!table->dropped && table_pattern_matches(pattern, table->db, table->name, catalog->fold_case) &&
            ruleset_filter(rules).accepts(rules, table->db, table->name, catalog->fold_case) && ++count)
            found = table;
    }
    table_pattern_free(pattern);
    if (count != 1)
        fail(error, ERROR_SETTINGS, "%s names %u tables; give one, as database.table", name, count);
    return count == 1 ? found : NULL;
}

/* Without includes, it reads only the names of all other tables. */
static const struct table *table_load(struct server *server, const struct ruleset *rules, const char *name,
                                      struct catalog **catalog, GError **error)
{
    g_autoptr(GPtrArray) all = tables_list(server, error), chosen = g_ptr_array_new();
    if (all && rules->including->len)
        return (*catalog = catalog_load(server, all, ruleset_filter(rules), error))
                   ? table_choose(rules, *catalog, name, error)
                   : NULL;
    if (!all)
        return NULL;
    *catalog = catalog_new(server->fold_case, server->time_zone, NULL);
    for (guint i = 0; i < all->len; i++)
        catalog_put(*catalog, table_ref(all->pdata[i]));
    const struct table *table = table_choose(rules, *catalog, name, error);
    g_ptr_array_add(chosen, (void *)table);
    return table && catalog_reload(*catalog, server, chosen, error) ? catalog_find(*catalog, table->db, table->name)
                                                                    : NULL;
}

static bool explain(struct invocation *call, GError **error)
{
    if (!command_parse(call, NULL, error))
        return false;
    if (call->argc < 1)
        return fail(error, ERROR_SETTINGS, "name a table and a row, as in: %s", call->command->example);
    g_autoptr(Ruleset) rules = command_load(call, SETTINGS_ALL, error);
    g_autoptr(Catalog) catalog = NULL;
    g_autoptr(Server) server =
        rules ? server_choose(&rules->settings->mysql, ruleset_filter(rules), NULL, NULL, NULL, error) : NULL;
    const struct table *table = server ? table_load(server, rules, call->argv[0], &catalog, error) : NULL;
    if (!table)
        return false;
    g_autoptr(Joins) joins = joins_new(rules, catalog);
    g_autoptr(Forms) forms = forms_new(joins);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(text_free);
    struct typed_row row = {forms_get(forms, table->db, table->name), .values = values};
    g_autoptr(Batch) batch = row_read(&row, table, call->argv + 1, call->argc - 1, error)
                                 ? row_keys_find(server, row.form, row.cells, error)
                                 : NULL;
    return batch && batch_explain(call->loop, rules, batch, error);
}

const struct command EXPLAIN_COMMAND = {"explain", "TABLE COLUMN=VALUE...",
                                        "Show the keys of one row, and whether each is cached now.",
                                        "unstale explain shop.users id=42", explain};
