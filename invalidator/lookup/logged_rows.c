#include "invalidator/lookup/logged_rows.h"

enum { MAX_RUNS_PASSED = 16, RUN_BYTES = 200 };

struct logged_cascade {
    const struct foreign_key *key;
    const struct row_form *child;
    struct column_list referenced; /* none if the form lacks one */
};

static void cascades_list(struct logged_table *t)
{
    const struct catalog *catalog = t->form->forms->joins->catalog;
    const GPtrArray *children = catalog_children(catalog, t->form->table->db, t->form->table->name);
    for (guint i = 0; children && i < children->len; i++) {
        const struct table *child = children->pdata[i];
        for (guint j = 0; j < child->foreign_keys->len; j++) {
            struct logged_cascade cascade = {child->foreign_keys->pdata[j],
                                             .child = forms_get(t->form->forms, child->db, child->name)};
            if (!column_list_init(&cascade.referenced, t->form, cascade.key->parent_columns))
                cascade.referenced.count = 0;
            if (foreign_key_refers_to(catalog, cascade.key, t->form->table))
                g_array_append_val(t->cascades, cascade);
        }
    }
}

struct logged_table *logged_table_new(struct forms *forms, const struct table *table, struct layout *layout,
                                      bool mariadb)
{
    const struct row_form *form = forms_get(forms, table->db, table->name);
    bool linked = form && (form->cascaded || joins_of(forms->joins, table) ||
                           catalog_children(forms->joins->catalog, table->db, table->name));
    if (!linked && !(form && form->completed && form->readable))
        return NULL;
    struct logged_table *t = g_new(struct logged_table, 1);
    *t = (struct logged_table){form, .linked = linked, .mariadb = mariadb,
                               .cascades = g_array_new(FALSE, FALSE, sizeof(struct logged_cascade))};
    forms_ref(forms);
    for (guint i = 0; i < form->names->len; i++) {
        t->columns[i] = layout_find(layout, form->names->pdata[i]);
        if (t->columns[i] >= 0 && i < form->printed)
            layout->columns[t->columns[i]].printed = true;
        else if (t->columns[i] >= 0)
            layout->columns[t->columns[i]].compared = true;
    }
    cascades_list(t);
    return t;
}

void logged_table_free(struct logged_table *t)
{
    if (!t)
        return;
    g_array_unref(t->cascades);
    forms_unref(t->form->forms);
    g_free(t);
}

bool rows_are_partial(const struct rows *rows)
{
    return (rows->logged_event != EVENT_INSERT && rows->present_count[0] < rows->layout->count) ||
           (rows->logged_event != EVENT_DELETE && rows->present_count[1] < rows->layout->count);
}

/* A form starts with the primary key. */
static bool may_replace(const struct logged_table *t, const struct rows *row)
{
    return t->mariadb && row->event == EVENT_UPDATE && row->present_count[1] < row->layout->count &&
           t->form->completed && t->columns[0] >= 0 && bytes_bit(row->present[1], (size_t)t->columns[0]);
}

static bool has_changed(const struct logged_table *t, const struct rows *row, guint column)
{
    return t->columns[column] < 0 || rows_column_changed(row, (size_t)t->columns[column]);
}

bool logged_row_cascades(const struct logged_table *t, const struct rows *row, unsigned needs)
{
    for (guint i = 0; i < t->cascades->len; i++) {
        const struct logged_cascade *cascade = &g_array_index(t->cascades, struct logged_cascade, i);
        if (!foreign_key_reacts(cascade->key, row->event, row->flags) || !form_is_cascaded(cascade->child, needs))
            continue;
        bool changed = row->event == EVENT_DELETE || !cascade->referenced.count;
        for (guint j = 0; !changed && j < cascade->referenced.count; j++)
            changed = has_changed(t, row, cascade->referenced.columns[j]);
        if (changed)
            return true;
    }
    return false;
}

bool logged_row_is_new(const struct logged_table *t, const struct rows *row, unsigned needs)
{
    if (row->event == EVENT_DELETE || !form_is_remembered(t->form, needs))
        return false;
    bool changed = row->event == EVENT_INSERT || may_replace(t, row);
    for (guint i = 0; !changed && i < t->form->printed; i++)
        changed = has_changed(t, row, i);
    return changed;
}

/* The values are in `scratch`, which may move, so the cells get their data later. */
static void image_print(const struct logged_table *t, const struct rows *row, const struct cell *logged,
                        struct cell *cells, GString *scratch)
{
    for (guint i = 0; i < t->form->printed; i++) {
        int column = t->columns[i];
        size_t start = scratch->len;
        enum value_state state =
            column < 0
                ? VALUE_UNKNOWN
                : value_print((struct value){&row->layout->columns[column], &logged[column], &row->before[column]},
                              scratch);
        if (state == VALUE_KNOWN && scratch->len - start <= MAX_VALUE_BYTES) {
            cells[i] = (struct cell){NULL, (uint32_t)(scratch->len - start), CELL_VALUE};
            continue;
        }
        scratch->len = start;
        cells[i] = (struct cell){.state = state == VALUE_NULL                                  ? CELL_NULL
                                          : column >= 0 && logged[column].state == CELL_ABSENT ? CELL_ABSENT
                                                                                               : CELL_DIFF};
    }
}

static void change_make(const struct logged_table *t, const struct rows *row, struct change *change, GString *scratch)
{
    struct cell *images[] = {row->event == EVENT_INSERT ? NULL : change->before,
                             row->event == EVENT_DELETE ? NULL : change->after};
    change->event = row->event;
    change->flags = (row->flags & ~CHANGE_MAY_REPLACE) | (may_replace(t, row) ? CHANGE_MAY_REPLACE : 0);
    scratch->len = 0;
    for (int side = 0; side < 2; side++)
        if (images[side])
            image_print(t, row, side ? row->after : row->before, images[side], scratch);
    const uint8_t *data = (const uint8_t *)scratch->str;
    for (int side = 0; side < 2; side++) {
        for (guint i = 0; images[side] && i < t->form->names->len; i++) {
            if (i >= t->form->printed)
                images[side][i] = (struct cell){
                    .state = side && row->event == EVENT_UPDATE && has_changed(t, row, i) ? CELL_VALUE : CELL_NULL};
            images[side][i].data = data;
            data += images[side][i].size;
        }
    }
}

/*
 * A run shares its queries, so a change joins an earlier one where that loses nothing. It may pass the changes of other
 * tables, unless it or they cascade. A whole row that is only remembered may pass anything: that only finds more.
 */
static struct change_run *run_find(GArray *runs, struct change_run kind, bool whole)
{
    bool free = kind.only_remembered && whole;
    for (guint i = 0; i < MIN(runs->len, MAX_RUNS_PASSED); i++) {
        struct change_run *run = &g_array_index(runs, struct change_run, free ? i : runs->len - 1 - i);
        if (run->form == kind.form && run->event == kind.event && run->only_remembered == kind.only_remembered &&
            run->cascades == kind.cascades)
            return run;
        if (!free && (run->form == kind.form || run->cascades || kind.cascades))
            break;
    }
    kind.changes = g_string_new(NULL);
    guint at = free ? 0 : runs->len;
    return &g_array_index(g_array_insert_val(runs, at, kind), struct change_run, at);
}

size_t logged_row_add(const struct logged_table *t, const struct rows *row, struct change_run kind, GArray *runs,
                      GString *scratch)
{
    struct change change;
    change_make(t, row, &change, scratch);
    kind.form = t->form;
    kind.event = row->event;
    GString *changes = run_find(runs, kind, !rows_are_partial(row))->changes;
    size_t before = changes->len;
    change_pack(changes, t->form, &change);
    return changes->len - before + (before ? 0 : RUN_BYTES);
}

static void run_clear(void *run)
{
    text_free(((struct change_run *)run)->changes);
}

GArray *runs_new(void)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct change_run));
    g_array_set_clear_func(runs, run_clear);
    return runs;
}
