#include "invalidator/lookup/resolver.h"
#include "invalidator/lookup/steps.h"

/* A row that is updated all the time has as many recent versions, and each change is completed from each of them. */
enum { MAX_VERSIONS = 1000, MAX_BYTES = 2 << 20 };

struct completion {
    struct resolver *resolver;
    const struct row_form *form;
    GArray *partial;  /* struct bytes: the packed changes that are being looked up */
    GArray *versions; /* guint: how many rows each has been completed from */
    GString *out;
};

static bool lacks_values(const struct row_form *form, const struct cell *cells)
{
    for (guint i = 0; i < form->printed; i++)
        if (cells[i].state == CELL_ABSENT)
            return true;
    return false;
}

/* From here on, a value that is not known is absent. */
static void change_add(struct completion *c, struct change *change)
{
    for (guint i = 0; i < c->form->printed; i++) {
        change->before[i].state = change->before[i].state == CELL_DIFF ? CELL_ABSENT : change->before[i].state;
        change->after[i].state = change->after[i].state == CELL_DIFF ? CELL_ABSENT : change->after[i].state;
    }
    if (change->event != EVENT_DELETE)
        row_remember(c->resolver, c->form, change->after);
    change_pack(c->out, c->form, change);
}

/* The defaults are today's, so they hold only if the table was read before the change. */
static void defaults_fill(const struct completion *c, struct change *change)
{
    const struct table_access *access = c->form->table->access;
    for (guint i = 0; access && i < c->form->printed; i++) {
        const char *value = NULL;
        if (change->after[i].state == CELL_ABSENT && position_covers(c->resolver->from, access->since) &&
            table_access_default(access, c->form->names->pdata[i], &value))
            change->after[i] = (struct cell){(const uint8_t *)value, value ? (uint32_t)strlen(value) : 0,
                                             value ? CELL_VALUE : CELL_NULL};
    }
}

static void partial_get(const struct completion *c, guint source, struct change *change)
{
    struct cursor packed = cursor_over(g_array_index(c->partial, struct bytes, source));
    change_next(&packed, c->form, change);
}

static void on_row(void *pointer, guint source, struct bytes row)
{
    struct completion *c = pointer;
    struct change change;
    struct cell old[MAX_FORM_COLUMNS];
    guint *versions = &g_array_index(c->versions, guint, source);
    *versions = c->out->len > MAX_BYTES ? MAX_VERSIONS + 1 : *versions + 1;
    if (*versions > MAX_VERSIONS)
        return;
    row_unpack(row, old, c->form->names->len);
    for (int replaced = false; replaced <= true; replaced++) {
        partial_get(c, source, &change);
        if (replaced && !(change.flags & CHANGE_MAY_REPLACE))
            break;
        if (replaced)
            defaults_fill(c, &change);
        for (guint i = 0; i < c->form->printed; i++) {
            if (change.before[i].state == CELL_ABSENT)
                change.before[i] = old[i];
            if (change.after[i].state == CELL_ABSENT && !replaced && !c->form->layout.declared[i].generated)
                change.after[i] = change.before[i];
        }
        change_add(c, &change);
    }
}

static bool on_page(void *completion G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return true;
}

GString *changes_complete(struct resolver *resolver, const struct row_form *form, const GString *changes,
                          GError **error)
{
    g_autoptr(GArray) partial = g_array_new(FALSE, FALSE, sizeof(struct bytes)),
                      versions = g_array_new(FALSE, TRUE, sizeof(guint));
    g_autoptr(GString) keys = g_string_new(NULL);
    struct completion c = {resolver, form, partial, versions, g_string_sized_new(changes->len)};
    struct change change;
    struct cursor packed = cursor_over(text_from(changes, 0));
    for (const uint8_t *start = packed.at; change_next(&packed, form, &change); start = packed.at) {
        if (change.event == EVENT_INSERT && lacks_values(form, change.after))
            defaults_fill(&c, &change);
        if (change.event == EVENT_INSERT || !lacks_values(form, change.before)) {
            change_add(&c, &change);
            continue;
        }
        g_array_append_vals(partial, &(struct bytes){start, (size_t)(packed.at - start)}, 1);
        row_pack(keys, change.before, form->names->len);
    }
    const struct table_index *primary = table_access_primary(form->table->access);
    g_autoptr(GArray) sources = rows_list(keys);
    g_array_set_size(versions, partial->len);
    /* Without that need, the history lacks this table's rows. */
    bool found =
        !partial->len || (primary && resolver->needs & NEED_PARTIAL_IMAGES &&
                          finder_search(&resolver->finder,
                                        &(struct search){VIEW_BEFORE, form, form, primary->columns, primary->columns,
                                                         sources, false, on_row, on_page, &c},
                                        error));
    for (guint i = 0; i < partial->len; i++) {
        guint count = g_array_index(versions, guint, i);
        if (found && count && count <= MAX_VERSIONS)
            continue;
        partial_get(&c, i, &change);
        change_add(&c, &change);
    }
    return c.out;
}
