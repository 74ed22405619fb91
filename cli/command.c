#include "cli/command.h"

#include "base/log.h"
#include "invalidator/ops/describe.h"
#include "invalidator/ops/op.h"
#include "retry/client.h"

#include <stdio.h>
#include <unistd.h>

bool command_parse(struct invocation *call, const GOptionEntry *options, GError **error)
{
    const struct command *command = call->command;
    const GOptionEntry common[] = {{"config", 'c', 0, G_OPTION_ARG_FILENAME, &call->path,
                                    "The settings (default: ./unstale.yaml, else /etc/unstale/unstale.yaml)", "FILE"},
                                   {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_autofree char *name = g_strconcat("unstale ", command->name, NULL),
                    *example = g_strconcat("Example:\n  ", command->example, "\n", NULL);
    g_autoptr(GError) cause = NULL;
    g_set_prgname(name);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    g_option_context_add_main_entries(context, common, NULL);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &call->argc, &call->argv, &cause))
        return fail(error, ERROR_SETTINGS, "%s; see `%s --help`", cause->message, name);
    call->argc--;
    call->argv++;
    if (call->argc && !command->operands)
        return fail(error, ERROR_SETTINGS,
                    "unexpected argument \"%s\"; name the settings file with -c, or see `%s --help`", call->argv[0],
                    name);
    bool system =
        command != &INIT_COMMAND && access("unstale.yaml", F_OK) != 0 && access("/etc/unstale/unstale.yaml", F_OK) == 0;
    if (!call->path)
        call->path = g_strdup(system ? "/etc/unstale/unstale.yaml" : "unstale.yaml");
    return true;
}

void options_free(const GOptionEntry *options)
{
    for (; options->long_name; options++) {
        if (options->arg == G_OPTION_ARG_STRING)
            g_free(*(char **)options->arg_data);
        else if (options->arg == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(*(char ***)options->arg_data);
    }
}

struct ruleset *command_load(const struct invocation *call, enum settings_scope scope, GError **error)
{
    g_autoptr(Ruleset) rules = ruleset_load(call->path, scope, error);
    if (!rules || !kafka_check(&rules->settings->kafka, error))
        return NULL;
    log_configure(rules->settings->log_level, rules->settings->log_json);
    return g_steal_pointer(&rules);
}

bool command_check_tables(const char *tables, const struct ruleset *rules, const struct catalog *catalog,
                          GError **error)
{
    struct table_pattern *pattern = tables ? table_pattern_new(tables) : NULL;
    if (!pattern)
        return !tables || fail(error, ERROR_SETTINGS, "--table takes database.table, such as shop.users or 'shop.*'");
    g_autoptr(GPtrArray) all = catalog_list(catalog), names = g_ptr_array_new_with_free_func(g_free);
    struct table_filter ruled = ruleset_filter(rules);
    bool found = !all->len && pattern->literal && ruled.accepts(rules, pattern->db, pattern->name, false);
    for (guint i = 0; i < all->len; i++) {
        const struct table *table = all->pdata[i];
        if (!ruled.accepts(rules, table->db, table->name, catalog->fold_case))
            continue;
        found |= table_pattern_matches(pattern, table->db, table->name, catalog->fold_case);
        g_ptr_array_add(names, g_strconcat(table->db, ".", table->name, NULL));
    }
    found |= !all->len && !pattern->literal;
    table_pattern_free(pattern);
    g_autofree char *hint = found ? NULL : text_suggest(tables, names);
    return found || fail(error, ERROR_SETTINGS, "no rule has a table %s%s", tables, hint);
}

void ops_print(void *data G_GNUC_UNUSED, struct bytes ops)
{
    g_autoptr(GString) text = g_string_sized_new(ops.size);
    struct op op;
    for (struct cursor c = cursor_over(ops); op_next(&c, &op);)
        op_describe(op, text);
    fwrite(text->str, 1, text->len, stdout);
}
