#include "invalidator/lookup/resolver.h"
#include "base/log.h"
#include "invalidator/lookup/steps.h"

/* Joins need no order, so they wait for the end, where they share their queries; but only so many. */
enum { MAX_WAITING_BYTES = 1 << 20 };

/* Changes that one binding has deferred. */
struct waiting_join {
    const struct row_form *form;
    const struct rule_binding *binding;
    GString *changes;
};

static void waiting_join_free(void *waiting)
{
    text_free(((struct waiting_join *)waiting)->changes);
    g_free(waiting);
}

void resolver_flush_if_full(struct resolver *r)
{
    if (collector_is_full(r->planner->emitter.collector))
        r->flush(r->finder.data);
}

void row_remember(struct resolver *r, const struct row_form *form, const struct cell *cells)
{
    if (!r->remembers || !form_is_remembered(form, r->needs))
        return;
    struct cell kept[MAX_FORM_COLUMNS];
    for (guint i = 0; i < form->names->len; i++)
        kept[i] = i >= form->printed            ? (struct cell){.state = CELL_NULL}
                  : cells[i].state == CELL_DIFF ? (struct cell){0}
                                                : cells[i];
    history_add(r->finder.history, form, kept);
}

static const GArray *bindings_of(struct resolver *r, const struct row_form *form)
{
    void *plan = NULL;
    if (!g_hash_table_lookup_extended(r->plans, form, NULL, &plan)) {
        plan = plan_new(r->planner, form->forms->joins->catalog, form->table, (struct layout *)&form->layout);
        g_hash_table_insert(r->plans, (void *)form, plan);
    }
    return plan ? plan_bindings(plan) : NULL;
}

/* With no `deferred`, what is not known is swept for. Returns for how many changes that was so. */
static unsigned binding_apply(struct resolver *r, const struct row_form *form, const struct rule_binding *binding,
                              const GString *changes, GString *deferred)
{
    struct change change;
    unsigned swept = 0;
    for (struct cursor c = cursor_over(text_from(changes, 0)); change_next(&c, form, &change);) {
        struct rows row = change_rows(form, &change);
        r->planner->emitter.defers = deferred;
        if (planner_add_binding(r->planner, binding, &row) && deferred)
            change_pack(deferred, form, &change);
        swept += r->planner->emitter.swept;
        resolver_flush_if_full(r);
    }
    return swept;
}

/* A table that this user may not read is a choice that `check` has told the cost of, and a backlog is no fault. */
static void fallback_note(const struct resolver *r, const struct rule *rule, unsigned count, const GError *cause)
{
    if (r->planner->counting)
        rule->counters->fallbacks += count;
    if (count && cause)
        log_write(error_is(cause, ERROR_REFUSED) && !rule->includes->len ? LEVEL_DEBUG
                  : error_is(cause, ERROR_GAP)                           ? LEVEL_INFO
                                                                         : LEVEL_WARNING,
                  "rule %s sweeps where it would look up: %s", rule->name, cause->message);
}

static void join_resolve(struct resolver *r, const struct waiting_join *waiting)
{
    const struct row_form *form = waiting->form;
    const struct join *join = waiting->binding->join;
    g_autoptr(GString) rows = g_string_new(NULL);
    struct change change;
    unsigned count = 0;
    for (struct cursor c = cursor_over(text_from(waiting->changes, 0)); change_next(&c, form, &change); count++) {
        row_pack(rows, change.before, form->names->len);
        if (change.event == EVENT_UPDATE)
            row_pack(rows, change.after, form->names->len);
    }
    /* Without the old rows, the rule's own can still be found, and only the keys that use the others are swept for. */
    g_autoptr(GError) no_snapshot = NULL, error = NULL;
    if (join->rule->action_slots & join->rule->included_slots &&
        join_rows_emit(r, join, form, rows, VIEW_BEFORE, &no_snapshot))
        return;
    if (!join_rows_emit(r, join, form, rows, VIEW_PRESENT, &error))
        binding_apply(r, form, waiting->binding, waiting->changes, NULL);
    fallback_note(r, join->rule, error || no_snapshot ? count : 0, error ? error : no_snapshot);
}

static struct waiting_join *waiting_join_get(struct resolver *r, const struct row_form *form,
                                             const struct rule_binding *binding)
{
    for (guint i = 0; i < r->joins->len; i++)
        if (((struct waiting_join *)r->joins->pdata[i])->binding == binding)
            return r->joins->pdata[i];
    g_ptr_array_add(r->joins,
                    g_memdup2(&(struct waiting_join){form, binding, g_string_new(NULL)}, sizeof(struct waiting_join)));
    return r->joins->pdata[r->joins->len - 1];
}

static void changes_apply_for(struct resolver *r, const struct row_form *form, const GString *changes, unsigned depth,
                              struct row_set *deleted, const GError *incomplete)
{
    const GArray *bindings = changes->len ? bindings_of(r, form) : NULL;
    g_autoptr(GError) error = NULL;
    bool followed = !changes->len || cascades_follow(r, form, changes, depth, deleted, &error);
    for (guint i = 0; bindings && i < bindings->len; i++) {
        const struct rule_binding *binding = &g_array_index(bindings, struct rule_binding, i);
        if (binding->cause && followed) {
            /* Only the children that were not looked up need it. */
            if (!form_is_cascaded(forms_get(form->forms, binding->child->db, binding->child->name), r->needs))
                fallback_note(r, binding->rule, binding_apply(r, form, binding, changes, NULL), NULL);
        } else if (binding->cause || !binding->join || !join_needs_query(binding->join)) {
            fallback_note(r, binding->rule, binding_apply(r, form, binding, changes, NULL),
                          binding->cause ? error : incomplete);
        } else {
            struct waiting_join *waiting = waiting_join_get(r, form, binding);
            binding_apply(r, form, binding, changes, waiting->changes);
            if (waiting->changes->len < MAX_WAITING_BYTES)
                continue;
            join_resolve(r, waiting);
            waiting->changes->len = 0;
        }
    }
}

void changes_apply(struct resolver *r, const struct row_form *form, const GString *changes, unsigned depth,
                   struct row_set *deleted)
{
    changes_apply_for(r, form, changes, depth, deleted, NULL);
}

static void run_resolve(struct resolver *r, const struct change_run *run)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) whole = changes_complete(r, run->form, run->changes, &error);
    g_autoptr(RowSet) deleted = run->only_remembered ? NULL : row_set_new();
    if (deleted)
        changes_apply_for(r, run->form, whole, 0, deleted, error);
}

static void plan_free_if_any(void *plan)
{
    if (plan)
        plan_free(plan);
}

void resolver_run(struct resolver *r, const GArray *runs)
{
    g_autoptr(GHashTable) plans = r->plans = g_hash_table_new_full(NULL, NULL, NULL, plan_free_if_any);
    g_autoptr(GPtrArray) joins = r->joins = g_ptr_array_new_with_free_func(waiting_join_free);
    if (runs->len)
        planner_set_joins(r->planner, g_array_index(runs, struct change_run, 0).form->forms->joins);
    for (guint i = 0; i < runs->len; i++)
        run_resolve(r, &g_array_index(runs, struct change_run, i));
    /* Those that need the snapshot first, since later changes are dealt with in the pauses of the others. */
    for (int snapshot = true; snapshot >= false; snapshot--) {
        r->finder.may_pause = !snapshot;
        for (guint i = 0; i < joins->len; i++) {
            const struct waiting_join *waiting = joins->pdata[i];
            const struct rule *rule = waiting->binding->rule;
            bool needs_snapshot = rule->action_slots & rule->included_slots;
            if (waiting->changes->len && needs_snapshot == snapshot)
                join_resolve(r, waiting);
        }
    }
}
