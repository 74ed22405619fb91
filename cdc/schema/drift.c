#include "cdc/schema/drift.h"

#include "cdc/schema/compare.h"
#include "cdc/schema/revision.h"

bool drift_leaves_stale_keys(const struct table *old, const struct table *new)
{
    return old && !old->dropped && !old->view &&
           (new->dropped || !table_has_same_columns(old, new) || !table_has_same_foreign_keys(old, new));
}

/* Such a change leaves no key stale, but the next ALTER must be compared with it. So must what 0.1.0 did not save. */
static bool has_widened(const struct table *old, const struct table *new)
{
    if (table_has_equal_columns(old, new))
        return false;
    for (guint i = 0; i < old->columns->len; i++) {
        const struct column_spec *spec = &g_array_index(old->columns, struct column_spec, i);
        if (spec->name && !spec->collation)
            return true;
    }
    return table_keeps_values(old, new);
}

static bool has_drifted(const struct table *old, const struct table *new)
{
    if (!old || old->dropped)
        return !new->dropped;
    return drift_leaves_stale_keys(old, new) || old->in_memory != new->in_memory || old->view != new->view ||
           !table_has_same_access(old, new) || has_widened(old, new);
}

static void table_compare(const struct schema_comparison *c, const struct catalog *current, const struct table *fresh,
                          GPtrArray *found)
{
    const struct table *old = catalog_find(current, fresh->db, fresh->name);
    if (old != catalog_find(c->before, fresh->db, fresh->name) || (old && old->stale) || !has_drifted(old, fresh))
        return;
    struct table *table = old ? table_succeed(fresh, old) : table_ref(fresh);
    if (old)
        table_inherit_revisions(table, old);
    if (drift_leaves_stale_keys(old, fresh))
        table_revise(table, old, fresh->since, true);
    g_ptr_array_add(found, table);
}

GPtrArray *drift_find(const struct schema_comparison *c, const struct catalog *current)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(table_unref);
    g_autoptr(GPtrArray) fresh = catalog_list(c->fresh), known = catalog_list(current);
    for (guint i = 0; i < fresh->len; i++)
        table_compare(c, current, fresh->pdata[i], found);
    for (guint i = 0; i < known->len; i++) {
        const struct table *table = known->pdata[i];
        if (table->dropped || catalog_find(c->fresh, table->db, table->name) ||
            !c->filter.accepts(c->filter.data, table->db, table->name, current->fold_case))
            continue;
        g_autoptr(Table) gone = table_new(table->db, table->name);
        gone->dropped = true;
        gone->since = position_ref(c->fresh->since);
        table_compare(c, current, gone, found);
    }
    return found;
}
