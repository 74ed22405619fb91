#include "cli/row_keys.h"

#include "base/log.h"
#include "invalidator/lookup/resolver.h"
#include "invalidator/lookup/steps.h"
#include "invalidator/ops/dedupe.h"
#include "invalidator/source/lookups/views.h"

struct finding_keys {
    struct views views;
    struct history history;
    bool prints;
    GString *rows;
};

/* No change is in hand, so the present serves for the time before it too. */
static bool on_query(void *pointer, enum view view G_GNUC_UNUSED, const struct row_form *form, const char *sql,
                     GString *rows, GError **error)
{
    struct finding_keys *f = pointer;
    g_autofree char *line = text_one_line(sql);
    if (f->prints)
        printf("-- %s\n", line);
    return views_query(&f->views, &f->history, NULL, form, sql, rows, error);
}

/* All keys go into one batch. */
static void on_nothing(void *data G_GNUC_UNUSED)
{
}

static void on_row(void *pointer, guint source G_GNUC_UNUSED, struct bytes row)
{
    text_add(((struct finding_keys *)pointer)->rows, row);
}

static bool on_page(void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

static void row_complete(const struct finder *finder, const struct row_form *form, struct cell *cells)
{
    struct finding_keys *f = finder->data;
    const struct table_index *primary = table_access_primary(form->table->access);
    g_autoptr(GString) given = g_string_new(NULL);
    row_pack(given, cells, form->names->len);
    g_autoptr(GArray) sources = rows_list(given);
    if (!primary || !form->completed ||
        !finder_search(finder,
                       &(struct search){VIEW_PRESENT, form, form, primary->columns, primary->columns, sources, true,
                                        on_row, on_page, f},
                       NULL))
        return;
    if (!f->rows->len) {
        log_info("%s.%s has no such row now, so only the given values are used", form->table->db, form->table->name);
        return;
    }
    struct cell stored[MAX_FORM_COLUMNS];
    row_unpack(text_from(f->rows, 0), stored, form->names->len);
    for (guint i = 0; i < form->names->len; i++)
        cells[i] = cells[i].state == CELL_ABSENT ? stored[i] : cells[i];
}

struct batch *row_keys_find(const struct server *server, const struct row_form *form, struct cell *cells,
                            GError **error)
{
    static const struct database_calls calls = {on_query, on_nothing};
    const struct joins *joins = form->forms->joins;
    g_autoptr(GString) rows = g_string_new(NULL), row = g_string_new(NULL);
    struct finding_keys f = {.views.rules = joins->rules, .rows = rows};
    struct collector *collector = collector_new(joins->rules, MAX_BATCH_OPS);
    struct planner planner;
    struct resolver resolver = {&planner, {&calls, &f, &f.history, false}, .flush = on_nothing};
    planner_init(&planner, joins->rules, SELECT_ALL, collector);
    views_follow(&f.views, server->connection->address);
    row_complete(&resolver.finder, form, cells);
    row_pack(row, cells, form->names->len);
    f.prints = true;

    g_autoptr(GArray) bindings = rule_bindings_list(joins, NULL, form->table, (struct layout *)&form->layout, false);
    bool found = true;
    for (guint i = 0; found && i < bindings->len; i++) {
        const struct rule_binding *binding = &g_array_index(bindings, struct rule_binding, i);
        struct image image = {binding->slots, 1, form->layout.columns, cells, cells};
        if (binding->join && join_needs_query(binding->join))
            found = join_rows_emit(&resolver, binding->join, form, row, VIEW_BEFORE, error);
        else if (!binding_is_included(binding) ||
                 conditions_pass(binding->join->include->conditions, &image, planner.emitter.name))
            planner_add_image(&planner, binding->rule, &image);
    }
    g_autoptr(Batch) batch = collector_take(collector);
    batch_dedupe(batch);
    views_follow(&f.views, NULL);
    planner_clear(&planner);
    collector_free(collector);
    return found ? g_steal_pointer(&batch) : NULL;
}
