#include "invalidator/rules/planner.h"

#include "cdc/schema/revision.h"
#include "invalidator/ops/dedupe.h"
#include "invalidator/rules/evidence.h"

struct tally {
    uint64_t rows, keys, skips;
};

struct plan {
    GArray *bindings;
    struct joins *joins;
    struct tally *tallies; /* by binding */
    GArray *sampled;       /* struct sampled_column */
};

static bool table_is_wanted(const void *pointer, const char *db, const char *name, bool fold_case)
{
    const struct planner *planner = pointer;
    struct table_filter ruled = ruleset_filter(planner->emitter.rules);
    if (planner->tables && !table_pattern_matches(planner->tables, db, name, fold_case))
        return ruleset_may_include(planner->emitter.rules, db, name, fold_case);
    return ruled.accepts(ruled.data, db, name, fold_case);
}

void planner_init(struct planner *planner, const struct ruleset *rules, struct selection selection,
                  struct collector *collector)
{
    *planner = (struct planner){.tables = selection.tables ? table_pattern_new(selection.tables) : NULL,
                                .filter = {table_is_wanted, planner}};
    emitter_init(&planner->emitter, rules, collector, selection);
}

void planner_clear(struct planner *planner)
{
    emitter_clear(&planner->emitter);
    g_clear_pointer(&planner->joins, joins_unref);
    g_clear_pointer(&planner->tables, table_pattern_free);
}

const struct joins *planner_joins(struct planner *planner, const struct catalog *catalog)
{
    if (planner->joins && planner->joins->catalog == catalog)
        return planner->joins;
    g_autoptr(Joins) old = planner->joins;
    return planner->joins = old ? joins_follow(old, catalog) : joins_new(planner->emitter.rules, catalog);
}

void planner_set_joins(struct planner *planner, const struct joins *joins)
{
    g_autoptr(Joins) old = planner->joins;
    planner->joins = joins_ref(joins);
}

const GArray *plan_bindings(const struct plan *plan)
{
    return plan->bindings;
}

struct plan *plan_new(struct planner *planner, const struct catalog *catalog, const struct table *table,
                      struct layout *layout)
{
    g_autoptr(GArray) bindings =
        rule_bindings_list(planner_joins(planner, catalog), planner->tables, table, layout, true);
    if (!bindings->len)
        return NULL;
    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){g_array_ref(bindings), joins_ref(planner->joins), g_new0(struct tally, bindings->len),
                          evidence_columns(planner->emitter.rules->samples, bindings)};
    return plan;
}

void plan_free(void *pointer)
{
    struct plan *plan = pointer;
    g_array_unref(plan->bindings);
    joins_unref(plan->joins);
    g_free(plan->tallies);
    g_array_unref(plan->sampled);
    g_free(plan);
}

/* Generous, since a needless match only deletes more: letter case is ignored, 1.50 is 1.5, and true is 1. */
static RARE bool value_is(const char *value, const struct node *wanted)
{
    const char *text = wanted->text;
    if (wanted->kind == NODE_NULL || text_equal_caseless(value, text))
        return wanted->kind != NODE_NULL;
    if (node_is_boolean(wanted))
        text = g_ascii_tolower(text[0]) == 't' ? "1" : "0";
    char *end = NULL;
    long double number = 0;
    return text_is_number(text, &number) && strtold(value, &end) == number && end > value && !*end;
}

bool conditions_pass(const GArray *conditions, const struct image *image, GString *scratch)
{
    for (guint i = 0; i < conditions->len; i++) {
        const struct condition *condition = &g_array_index(conditions, struct condition, i);
        scratch->len = 0;
        enum value_state state = slot_render(image, condition->slot, scratch);
        bool passes = state == VALUE_UNKNOWN;
        for (size_t j = 0; !passes && j < node_count(condition->values); j++) {
            const struct node *wanted = node_item(condition->values, j);
            passes = state == VALUE_NULL ? wanted->kind == NODE_NULL : value_is(text_end(scratch), wanted);
        }
        if (!passes)
            return false;
    }
    return true;
}

/* Emits the actions that use one of these slots, or all of them. Returns whether the image passed `when`. */
static bool image_emit(struct emitter *e, const struct rule *rule, const struct image *image,
                       const uint64_t *only_slots)
{
    if (rule->conditions->len && !conditions_pass(rule->conditions, image, e->name))
        return false;
    for (guint i = 0; i < rule->actions->len; i++) {
        const struct action *action = &g_array_index(rule->actions, struct action, i);
        if (!only_slots || action->slots & *only_slots)
            action_emit(e, rule, action, image);
    }
    return true;
}

static HOT bool any_changed(const struct rows *row, const GArray *columns)
{
    for (guint i = 0; columns && i < columns->len; i++)
        if (rows_column_changed(row, (size_t)g_array_index(columns, int, i)))
            return true;
    return !columns;
}

static bool binding_applies(const struct rule_binding *binding, const struct rows *row)
{
    if (binding->cause)
        return row->event == binding->cause && !(row->flags & (ROWS_NO_FOREIGN_KEY_CHECKS | ROWS_CASCADES_LOGGED)) &&
               (row->event == EVENT_DELETE || any_changed(row, binding->referenced));
    return binding->events & row->event && (row->event != EVENT_UPDATE || any_changed(row, binding->changed));
}

static uint64_t slots_changed(const struct rule_binding *binding, const struct rows *row)
{
    uint64_t changed = 0;
    for (guint i = 0; i < binding->rule->scope.slot_names->len; i++) {
        const int *from = binding->slots[i].from;
        if (from[0] != from[1] ||
            (from[0] >= 0 && row->event == EVENT_UPDATE && rows_column_changed(row, (size_t)from[0])))
            changed |= (uint64_t)1 << i;
    }
    return changed;
}

static HOT bool binding_emit(struct emitter *e, const struct rule_binding *binding, const struct image *image,
                             const uint64_t *only_slots)
{
    if (G_UNLIKELY(binding_is_included(binding)) &&
        !conditions_pass(binding->join->include->conditions, image, e->name))
        return false;
    return image_emit(e, binding->rule, image, only_slots);
}

/* Returns whether the rule has acted on the row. */
static HOT bool row_emit(struct emitter *e, const struct rule_binding *binding, const struct rows *row)
{
    e->keys = e->skips = 0;
    e->swept = e->matched = e->deferred = false;
    if (!binding_applies(binding, row))
        return false;
    e->binding = binding;
    enum row_event event = binding->cause ? binding->effect : row->event;
    struct image image = {
        .slots = binding->slots, .columns = row->layout->columns, .cells = row->before, .before = row->before};
    bool old = event != EVENT_INSERT && binding_emit(e, binding, &image, NULL), new = false;
    uint64_t changed = old && event == EVENT_UPDATE ? slots_changed(binding, row) : 0;
    if (event != EVENT_DELETE && (!old || changed)) {
        image.side = 1;
        image.cells = row->event == EVENT_DELETE ? row->before : row->after;
        new = binding_emit(e, binding, &image, old ? &changed : NULL);
    }
    return old || new;
}

bool planner_add_row(struct planner *planner, struct plan *plan, const struct rows *row)
{
    struct emitter *e = &planner->emitter;
    bool deferred = false;
    if (G_UNLIKELY(plan->sampled->len))
        evidence_note(plan->sampled, row, e->name);
    for (guint i = 0; i < plan->bindings->len; i++) {
        const struct rule_binding *binding = &g_array_index(plan->bindings, struct rule_binding, i);
        plan->tallies[i].rows += row_emit(e, binding, row) && !e->deferred;
        plan->tallies[i].keys += e->keys;
        plan->tallies[i].skips += e->skips;
        if (G_UNLIKELY(e->deferred))
            atomic_store_explicit(&binding->rule->counters->looked_up, deferred = true, memory_order_relaxed);
    }
    e->deferred = false;
    return deferred;
}

static void implied_count(const struct planner *planner, const struct rule *rule, bool acted)
{
    if (!planner->counting || planner->emitter.deferred)
        return;
    rule->counters->implied_rows += acted;
    rule->counters->implied_keys += planner->emitter.keys;
}

bool planner_add_binding(struct planner *planner, const struct rule_binding *binding, const struct rows *row)
{
    implied_count(planner, binding->rule, row_emit(&planner->emitter, binding, row));
    return planner->emitter.deferred;
}

void planner_add_image(struct planner *planner, const struct rule *rule, const struct image *image)
{
    struct emitter *e = &planner->emitter;
    e->keys = 0;
    e->binding = NULL;
    e->swept = e->matched = e->deferred = e->defers = false;
    implied_count(planner, rule, image_emit(e, rule, image, NULL));
}

/* One thread writes a counter at a time, so this need not pay for a locked instruction. */
static void counter_add(atomic_uint_fast64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

void planner_count(struct planner *planner, struct plan *plan)
{
    for (guint i = 0; planner->counting && i < plan->bindings->len; i++) {
        struct rule_counters *counters = g_array_index(plan->bindings, struct rule_binding, i).rule->counters;
        counter_add(&counters->rows, plan->tallies[i].rows);
        counter_add(&counters->keys, plan->tallies[i].keys);
        counter_add(&counters->skips, plan->tallies[i].skips);
        plan->tallies[i] = (struct tally){0};
    }
}

void planner_add_table(struct planner *planner, const struct catalog *catalog, const struct table *table, bool cascades)
{
    struct emitter *e = &planner->emitter;
    g_autoptr(GArray) bindings =
        rule_bindings_list(planner_joins(planner, catalog), planner->tables, table, NULL, cascades);
    for (guint i = 0; i < bindings->len; i++) {
        const struct rule_binding *binding = &g_array_index(bindings, struct rule_binding, i);
        e->swept = e->matched = e->deferred = e->defers = false;
        /* Rows that are not known may have been inserted again unseen, so no key can be spared for having one. */
        struct rule_binding unknown = *binding;
        unknown.cause = 0;
        e->binding = &unknown;
        for (int side = 0; side <= (binding->effect == EVENT_UPDATE); side++)
            image_emit(e, binding->rule, &(struct image){.slots = binding->slots, .side = side}, NULL);
        e->binding = NULL;
    }
}

void planner_add_everything(struct planner *planner, const struct catalog *catalog, const char *db)
{
    struct emitter *e = &planner->emitter;
    g_autoptr(GPtrArray) tables = catalog_list(catalog);
    g_autofree bool *tabled = g_new0(bool, e->rules->count + 1);
    for (guint i = 0; !db && i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        g_autoptr(GPtrArray) rules = ruleset_match(e->rules, table->db, table->name, catalog->fold_case);
        for (guint j = 0; j < rules->len; j++)
            tabled[((struct rule *)rules->pdata[j])->index] = true;
        if (table->view)
            continue;
        g_autoptr(GPtrArray) forms = table_earlier_forms(table, NULL);
        g_ptr_array_add(forms, table_ref(table));
        for (guint j = 0; j < forms->len; j++)
            planner_add_table(planner, catalog, forms->pdata[j], false);
    }
    /* Tables can have come and gone unseen. */
    for (size_t i = 0; !planner->tables && i < e->rules->count; i++) {
        const struct rule *rule = &e->rules->rules[i];
        if (tabled[i] || (db && !rule_may_match(rule, db, catalog->fold_case)))
            continue;
        g_autofree struct slot *slots = slots_of_unseen_table(rule, catalog);
        planner_add_image(planner, rule, &(struct image){.slots = slots});
    }
}

/* With no `list`, for every selected table. */
static struct batch *sweep_batch_new(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *list,
                                     struct selection selection)
{
    struct collector *collector = collector_new(rules, MAX_BATCH_OPS);
    struct planner planner;
    planner_init(&planner, rules, selection, collector);
    if (!list)
        planner_add_everything(&planner, catalog, NULL);
    for (guint i = 0; list && i < list->len; i++)
        planner_add_table(&planner, catalog, list->pdata[i], true);
    struct batch *batch = collector_take(collector);
    planner_clear(&planner);
    collector_free(collector);
    batch_dedupe(batch);
    return batch;
}

struct batch *batch_of_everything(const struct ruleset *rules, const struct catalog *catalog,
                                  struct selection selection)
{
    return sweep_batch_new(rules, catalog, NULL, selection);
}

struct batch *batch_of_tables(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *tables)
{
    return sweep_batch_new(rules, catalog, tables, SELECT_ALL);
}
