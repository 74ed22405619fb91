#include "cdc/schema/revision.h"

enum { MAX_REVISIONS = 8 };

static void revision_free(void *pointer)
{
    struct revision *revision = pointer;
    position_unref(revision->until);
    g_array_unref(revision->columns);
    g_free(revision);
}

static void revision_append(GPtrArray *list, const struct revision *revision)
{
    struct revision copy = {position_ref(revision->until), g_array_ref(revision->columns), revision->unlogged};
    g_ptr_array_add(list, g_memdup2(&copy, sizeof copy));
}

/* Copies of a table share the list, so this always builds a new one. */
void table_add_revision(struct table *table, const struct revision *revision)
{
    g_autoptr(GPtrArray) old = table->revisions;
    GPtrArray *list = table->revisions = g_ptr_array_new_with_free_func(revision_free);
    for (guint i = 0; old && i < old->len; i++)
        revision_append(list, old->pdata[i]);
    revision_append(list, revision);
    if (list->len > MAX_REVISIONS) { /* the next one concerns all the transactions that the oldest did */
        ((struct revision *)list->pdata[1])->unlogged |= ((struct revision *)list->pdata[0])->unlogged;
        g_ptr_array_remove_index(list, 0);
    }
}

void table_inherit_revisions(struct table *table, const struct table *older)
{
    g_clear_pointer(&table->revisions, g_ptr_array_unref);
    table->revisions = older->revisions ? g_ptr_array_ref(older->revisions) : NULL;
}

void table_revise(struct table *table, const struct table *older, const struct position *here, bool unlogged)
{
    g_autoptr(GArray) columns = g_array_copy(older->columns);
    g_array_append_vals(columns, older->former->data, older->former->len);
    table_add_revision(table, &(struct revision){(struct position *)here, columns, unlogged});
}

void table_renew_revisions(struct table *table, const struct table *older)
{
    for (guint i = 0; older->revisions && i < older->revisions->len; i++) {
        const struct revision *revision = older->revisions->pdata[i];
        table_add_revision(table, &(struct revision){table->since, revision->columns, false});
    }
    if (table_retypes(table, older))
        table_revise(table, older, table->since, false);
}

bool table_hides_ddl(const struct table *table, const struct position *here)
{
    for (guint i = 0; table->revisions && i < table->revisions->len; i++) {
        const struct revision *revision = table->revisions->pdata[i];
        if (revision->unlogged && position_covers(revision->until, here))
            return true;
    }
    return false;
}

GPtrArray *table_earlier_forms(const struct table *table, const struct position *here)
{
    GPtrArray *forms = g_ptr_array_new_with_free_func(table_unref);
    for (guint i = 0; table->revisions && i < table->revisions->len; i++) {
        const struct revision *revision = table->revisions->pdata[i];
        if (here && !position_covers(revision->until, here))
            continue;
        struct table *form = table_copy(table);
        g_array_unref(form->columns);
        form->columns = g_array_ref(revision->columns);
        g_ptr_array_add(forms, form);
    }
    return forms;
}
