#include "cli/init/cacheops.h"

#include "cli/audit/proposal.h"

struct schemes {
    GPtrArray *members;
    bool answered;
};

static void on_members(void *pointer, enum outcome outcome, const redisReply *reply)
{
    struct schemes *schemes = pointer;
    for (size_t i = 0; outcome == OUTCOME_DONE && i < reply->elements; i++)
        g_ptr_array_add(schemes->members, g_strdup((const char *)reply_bytes(reply->element[i]).data));
    schemes->answered = true;
}

static int members_order(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static GPtrArray *schemes_read(struct redis_target *target, const char *key)
{
    struct schemes schemes = {g_ptr_array_new_with_free_func(g_free), false};
    router_ask(target, "SMEMBERS", ARGS(TEXT(key)), TEXT(key), on_members, &schemes);
    while (!schemes.answered)
        event_base_loop(target->loop, EVLOOP_ONCE);
    g_ptr_array_sort(schemes.members, members_order);
    return schemes.members;
}

/* *complete is false if a field has no column of its name, as with db_column. */
static char *tag_template(const struct table *table, const char *scheme, bool *complete)
{
    g_autoptr(GString) template = g_string_new("conj:");
    g_auto(GStrv) fields = g_strsplit(scheme, ",", -1);
    template_add_literal(template, bytes_of_string(table->name), false);
    g_string_append_c(template, ':');
    *complete = true;
    for (char **field = fields; *field; field++) {
        const struct column_spec *column = table_find(table, *field, false);
        *complete &= column != NULL;
        g_string_append_printf(template, "%s%s=<%s%s>", field == fields ? "" : "&", *field, *field,
                               column && g_str_equal(column->type, "tinyint(1)") ? "|bool" : "");
    }
    return yaml_quote(template->str);
}

void cacheops_rules_add(const struct audit *audit, const char *db, const char *key_prefix, GString *rules)
{
    g_autoptr(GPtrArray) tables = catalog_list(audit->catalog);
    for (guint i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        g_autofree char *key = g_strconcat(key_prefix, "schemes:", table->name, NULL),
                        *name = table_spelling(db, table->name), *scalar = yaml_quote(name);
        g_autoptr(GPtrArray) schemes =
            g_str_equal(table->db, db) ? schemes_read(audit->targets->pdata[0], key) : g_ptr_array_new();
        g_autoptr(GString) live = g_string_new(NULL), unknown = g_string_new(NULL);
        for (guint j = 0; j < schemes->len; j++) {
            bool complete = false;
            g_autofree char *template = tag_template(table, schemes->pdata[j], &complete);
            if (!strstr(rules->str, template))
                g_string_append_printf(complete ? live : unknown,
                                       complete ? "      - %s\n" : "  # Put in the column's name, and add: %s\n",
                                       template);
        }
        if (live->len)
            g_string_append_printf(
                rules, "\n  # The filters that cacheops has seen so far.\n  - table: %s\n    delete_tagged:\n%s",
                scalar, live->str);
        g_string_append(rules, unknown->str);
    }
}
