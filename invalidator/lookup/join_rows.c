/*
 * First up the joins, to the rule's own rows. Then, if keys use columns of included tables, down again to every row of
 * those. The snapshot and the history together have both the old and the new rows, so this gives the old keys too.
 */
#include "invalidator/lookup/resolver.h"
#include "invalidator/lookup/steps.h"
#include "invalidator/rules/include.h"

struct walk {
    struct resolver *resolver;
    struct forms *forms;
    const struct join *root;
    enum view view;
    struct slot *slots;
    struct column columns[MAX_SLOTS];
    /* For each slot, the number of its join in the tree, and its column in that table's form or -1. */
    struct {
        guint join;
        int column;
    } places[MAX_SLOTS];
    const struct row_form *forms_by_join[MAX_INCLUDES + 1];
    GString *scratch;
};

/* One search along a join, and the rows that it has found so far. */
struct hop {
    struct walk *walk;
    const struct join *to;
    const GArray *tuples; /* on the way down: struct bytes, each a packed row for every join before `to` */
    GString *found;
};

static const struct row_form *form_of(const struct walk *w, const struct join *join)
{
    return w->forms_by_join[join - w->root];
}

static void cells_fill(const struct walk *w, const struct join *join, struct bytes row, struct cell *by_slot)
{
    struct cell cells[MAX_FORM_COLUMNS];
    row_unpack(row, cells, form_of(w, join)->names->len);
    for (guint i = 0; i < w->root->rule->scope.slot_names->len; i++)
        if (w->root + w->places[i].join == join)
            by_slot[i] = w->places[i].column < 0 ? (struct cell){0} : cells[w->places[i].column];
}

static bool row_passes(const struct walk *w, const struct join *join, struct bytes row)
{
    const GArray *conditions = join->include ? join->include->conditions : join->rule->conditions;
    struct cell cells[MAX_SLOTS];
    if (conditions->len)
        cells_fill(w, join, row, cells);
    return !conditions->len ||
           conditions_pass(conditions, &(struct image){w->slots, 0, w->columns, cells, cells}, w->scratch);
}

/* A tuple has a packed row for the root, and for each join whose columns are in keys. */
static bool is_in_tuples(const struct walk *w, const struct join *join)
{
    return !join->include || (join->include->in_keys && w->view == VIEW_BEFORE);
}

static void tuples_emit(struct walk *w, const GString *tuples)
{
    const struct rule *rule = w->root->rule;
    struct cell cells[MAX_SLOTS] = {0};
    for (struct cursor c = cursor_over(text_from(tuples, 0)); cursor_left(&c);) {
        for (const struct join *join = w->root; join <= w->root + rule->includes->len; join++)
            if (is_in_tuples(w, join))
                cells_fill(w, join, row_next(&c), cells);
        planner_add_image(w->resolver->planner, rule, &(struct image){w->slots, 0, w->columns, cells, cells});
        resolver_flush_if_full(w->resolver);
    }
}

static bool walk_down(struct walk *w, const struct join *next, const GString *tuples, GError **error);

static void on_row_below(void *pointer, guint source, struct bytes row)
{
    struct hop *hop = pointer;
    if (!row_passes(hop->walk, hop->to, row))
        return;
    text_add(hop->found, g_array_index(hop->tuples, struct bytes, source));
    text_add(hop->found, row);
}

static bool on_page_below(void *pointer, GError **error)
{
    struct hop *hop = pointer;
    bool done = walk_down(hop->walk, hop->to + 1, hop->found, error);
    hop->found->len = 0;
    return done;
}

static bool walk_down(struct walk *w, const struct join *next, const GString *tuples, GError **error)
{
    const struct join *end = w->root + 1 + w->root->rule->includes->len;
    while (next < end && !is_in_tuples(w, next))
        next++;
    if (next == end || !tuples->len) {
        tuples_emit(w, tuples);
        return true;
    }
    if (next->problem)
        return fail(error, ERROR_REFUSED, "%s", next->problem->message);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct bytes)), parents = g_array_copy(list);
    g_autoptr(GString) found = g_string_new(NULL);
    struct cell nulls[MAX_FORM_COLUMNS];
    for (guint i = 0; i < MAX_FORM_COLUMNS; i++)
        nulls[i] = (struct cell){.state = CELL_NULL};
    for (struct cursor c = cursor_over(text_from(tuples, 0)); cursor_left(&c);) {
        const uint8_t *start = c.at;
        for (const struct join *join = w->root; join < next; join++) {
            struct bytes row = is_in_tuples(w, join) ? row_next(&c) : (struct bytes){0};
            if (join == next->parent)
                g_array_append_val(parents, row);
        }
        g_array_append_vals(list, &(struct bytes){start, (size_t)(c.at - start)}, 1);
        /* As in an outer join, since at some moment it may have had no such row. */
        text_add(found, bytes_of(start, (size_t)(c.at - start)));
        row_pack(found, nulls, form_of(w, next)->names->len);
    }
    struct hop hop = {w, next, list, found};
    return finder_search(&w->resolver->finder,
                         &(struct search){w->view, form_of(w, next->parent), form_of(w, next), next->parent_columns,
                                          next->columns, parents, false, on_row_below, on_page_below, &hop},
                         error);
}

static bool walk_up(struct walk *w, const struct join *join, const GString *rows, GError **error);

static void on_row_above(void *pointer, guint source G_GNUC_UNUSED, struct bytes row)
{
    struct hop *hop = pointer;
    if (row_passes(hop->walk, hop->to, row))
        text_add(hop->found, row);
}

static bool on_page_above(void *pointer, GError **error)
{
    struct hop *hop = pointer;
    bool done = walk_up(hop->walk, hop->to, hop->found, error);
    hop->found->len = 0;
    return done;
}

static bool walk_up(struct walk *w, const struct join *join, const GString *rows, GError **error)
{
    if (!join->parent)
        return walk_down(w, join + 1, rows, error);
    if (join->problem)
        return fail(error, ERROR_REFUSED, "%s", join->problem->message);
    g_autoptr(GArray) sources = rows_list(rows);
    g_autoptr(GString) found = g_string_new(NULL);
    struct hop hop = {w, join->parent, NULL, found};
    return finder_search(&w->resolver->finder,
                         &(struct search){w->view, form_of(w, join), form_of(w, join->parent), join->columns,
                                          join->parent_columns, sources, true, on_row_above, on_page_above, &hop},
                         error);
}

bool join_rows_emit(struct resolver *resolver, const struct join *join, const struct row_form *form,
                    const GString *rows, enum view view, GError **error)
{
    const struct rule *rule = join->rule;
    g_autoptr(GString) scratch = g_string_new(NULL), passed = g_string_new(NULL);
    struct walk w = {
        resolver,          form->forms, join->root, view, slots_of_joined_row(join->root, form->forms->joins->catalog),
        .scratch = scratch};
    for (guint i = 0; i <= rule->includes->len; i++)
        w.forms_by_join[i] = forms_get(w.forms, w.root[i].db, w.root[i].name);
    for (guint i = 0; i < rule->scope.slot_names->len; i++) {
        const struct join *owner = join_of_slot(w.root, i);
        w.columns[i] = (struct column){.type = TYPE_VARCHAR, .charset = charset_by_name("binary")};
        w.places[i].join = (guint)(owner - w.root);
        w.places[i].column = form_of(&w, owner) ? names_find(form_of(&w, owner)->names, slot_column(rule, i)) : -1;
    }
    for (struct cursor c = cursor_over(text_from(rows, 0)); cursor_left(&c);)
        on_row_above(&(struct hop){&w, join, NULL, passed}, 0, row_next(&c));
    bool done = walk_up(&w, join, passed, error);
    slots_free(rule, w.slots);
    return done;
}
