#include "invalidator/lookup/resolver.h"
#include "invalidator/lookup/steps.h"

/* InnoDB refuses a cascade that goes deeper than 15 tables. */
enum { MAX_DEPTH = 16 };

struct cascade {
    struct resolver *resolver;
    const struct row_form *parent, *child;
    const struct foreign_key *key;
    enum row_event event;
    struct column_list from, to;
    GArray *new_parents; /* struct bytes */
    GString *implied, *scratch;
    unsigned depth;
    struct row_set *deleted;
};

static bool change_cascades(const struct row_form *form, struct change *change, const struct foreign_key *key)
{
    if (!foreign_key_reacts(key, change->event, change->flags))
        return false;
    struct rows row = change_rows(form, change);
    bool changed = change->event == EVENT_DELETE;
    for (guint i = 0; !changed && i < key->parent_columns->len; i++) {
        int column = names_find(form->names, key->parent_columns->pdata[i]);
        changed = column < 0 || rows_column_changed(&row, (size_t)column);
    }
    return changed;
}

/* The history can show a cycle of rows that never existed at one time. */
static bool is_first_delete(struct cascade *c, struct bytes row)
{
    const struct table *table = c->child->table;
    if (!catalog_children(c->child->forms->joins->catalog, table->db, table->name))
        return true;
    const struct cell cells[] = {{(const uint8_t *)&c->child->id, sizeof c->child->id, CELL_VALUE},
                                 {row.data, (uint32_t)row.size, CELL_VALUE}};
    c->scratch->len = 0;
    row_pack(c->scratch, cells, G_N_ELEMENTS(cells));
    return row_set_add(c->deleted, text_from(c->scratch, 0));
}

static void on_row(void *pointer, guint source, struct bytes row)
{
    struct cascade *c = pointer;
    bool nulls = (c->event == EVENT_DELETE ? c->key->on_delete : c->key->on_update) == REACTION_SET_NULL;
    struct change change;
    change.event = nulls ? EVENT_UPDATE : c->event;
    change.flags = 0;
    if (change.event == EVENT_DELETE && !is_first_delete(c, row))
        return;
    row_unpack(row, change.before, c->child->names->len);
    if (change.event == EVENT_UPDATE) {
        struct cell parent[MAX_FORM_COLUMNS];
        row_unpack(g_array_index(c->new_parents, struct bytes, source), parent, c->parent->names->len);
        for (guint i = 0; i < c->child->names->len; i++) /* a generated column may follow the foreign key */
            change.after[i] = c->child->layout.declared[i].generated ? (struct cell){0} : change.before[i];
        for (guint i = 0; i < c->to.count; i++) {
            bool alike = column_prints_alike(&c->parent->layout.declared[c->from.columns[i]],
                                             &c->child->layout.declared[c->to.columns[i]]);
            change.after[c->to.columns[i]] = nulls   ? (struct cell){.state = CELL_NULL}
                                             : alike ? parent[c->from.columns[i]]
                                                     : (struct cell){0};
        }
        row_remember(c->resolver, c->child, change.after);
    }
    change_pack(c->implied, c->child, &change);
}

static bool on_page(void *pointer, GError **error G_GNUC_UNUSED)
{
    struct cascade *c = pointer;
    changes_apply(c->resolver, c->child, c->implied, c->depth + 1, c->deleted);
    c->implied->len = 0;
    return true;
}

static bool key_follow(struct cascade c, const GString *changes, GError **error)
{
    g_autoptr(GString) olds = g_string_new(NULL), news = g_string_new(NULL), implied = g_string_new(NULL),
                       scratch = g_string_new(NULL);
    struct change change;
    for (struct cursor packed = cursor_over(text_from(changes, 0)); change_next(&packed, c.parent, &change);) {
        if (!change_cascades(c.parent, &change, c.key))
            continue;
        c.event = change.event;
        row_pack(olds, change.before, c.parent->names->len);
        row_pack(news, change.after, c.parent->names->len);
    }
    if (!olds->len)
        return true;
    g_autoptr(GArray) sources = rows_list(olds), new_parents = rows_list(news);
    c.new_parents = new_parents;
    c.implied = implied;
    c.scratch = scratch;
    bool followed =
        c.resolver->needs & NEED_CASCADES && column_list_init(&c.from, c.parent, c.key->parent_columns) &&
        column_list_init(&c.to, c.child, c.key->columns) &&
        finder_search(&c.resolver->finder,
                      &(struct search){VIEW_BEFORE, c.parent, c.child, c.key->parent_columns, c.key->columns, sources,
                                       c.event == EVENT_DELETE, on_row, on_page, &c},
                      error);
    /* Rows at some depth may now have values that the history lacks. */
    if (!followed && c.child->readable && c.resolver->remembers)
        history_break(c.resolver->finder.history, c.resolver->finder.history->now);
    return followed;
}

bool cascades_follow(struct resolver *resolver, const struct row_form *form, const GString *changes, unsigned depth,
                     struct row_set *deleted, GError **error)
{
    const struct catalog *catalog = form->forms->joins->catalog;
    const GPtrArray *children =
        depth < MAX_DEPTH ? catalog_children(catalog, form->table->db, form->table->name) : NULL;
    bool followed = true;
    for (guint i = 0; children && i < children->len; i++) {
        const struct table *table = children->pdata[i];
        const struct row_form *child = forms_get(form->forms, table->db, table->name);
        for (guint j = 0; form_is_cascaded(child, resolver->needs) && j < table->foreign_keys->len; j++) {
            const struct foreign_key *key = table->foreign_keys->pdata[j];
            if (foreign_key_refers_to(catalog, key, form->table))
                followed &= key_follow((struct cascade){resolver, form, child, key, .depth = depth, .deleted = deleted},
                                       changes, *error ? NULL : error);
        }
    }
    return followed;
}
