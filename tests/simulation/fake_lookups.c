#include "tests/simulation/fake_lookups.h"

#include "invalidator/lookup/logged_rows.h"
#include "tests/simulation/fake_source.h"

enum { RENEW_MS = 1000 };

static struct table *keyed_table_new(const char *name, const char *other_column, const struct position *since)
{
    struct table *table = table_new("d", name);
    const char *type = g_intern_static_string("int");
    struct column_spec columns[] = {{g_intern_static_string("id"), .type = type},
                                    {g_intern_static_string(other_column), .type = type}};
    g_array_append_vals(table->columns, columns, G_N_ELEMENTS(columns));
    table->since = position_ref(since);
    table->access = table_access_new();
    table->access->transactional = true;
    g_ptr_array_add(table_access_add_index(table->access, "PRIMARY")->columns, (char *)columns[0].name);
    return table;
}

void catalog_add_parts(struct catalog *catalog)
{
    struct table *parts = keyed_table_new("parts", "owner", catalog->since);
    struct foreign_key *key = table_add_foreign_key(parts, "d", "owners", REACTION_CASCADE, REACTION_NONE);
    struct table_index *index = table_access_add_index(parts->access, "owner");
    index->unique = false;
    g_ptr_array_add(index->columns, (char *)"owner");
    g_ptr_array_add(key->columns, (char *)"owner");
    g_ptr_array_add(key->parent_columns, (char *)"id");
    catalog_put(catalog, parts);
    catalog_put(catalog, keyed_table_new("owners", "name", catalog->since));
}

/* At first all parts are owner 0's. */
static unsigned owner_at(const struct database *database, unsigned place, unsigned row)
{
    return place ? database->log[place - 1].owners[row] : 0;
}

void parts_change(const struct database *database, struct transaction *t)
{
    unsigned moved = t->logged_as == LOGGED_MOVE ? t->rows & -t->rows : 0, owned = 0;
    for (unsigned row = 0; row < ROWS; row++) {
        unsigned owner = owner_at(database, database->head, row);
        owned |= (unsigned)(owner == t->owner) << row;
        t->owners[row] = (uint8_t)(moved >> row & 1                                           ? t->owner
                                   : t->logged_as == LOGGED_OWNER_DELETE && owner == t->owner ? NO_OWNER
                                                                                              : owner);
    }
    if (t->table == PARTS)
        t->rows = moved ? moved : owned;
}

static void cells_fill(struct cell *cells, unsigned id, unsigned owner)
{
    cells[0] = (struct cell){(const uint8_t *)"012" + id, 1, CELL_VALUE};
    cells[1] = (struct cell){(const uint8_t *)"012" + owner, 1, CELL_VALUE};
}

/* A snapshot was opened at each full second. It serves if it was before the commit, and the history completes it. */
static bool view_place(const struct fake_lookups *l, enum view view, unsigned *place)
{
    const struct database *d = &l->world->database;
    int64_t ms = view == VIEW_PRESENT ? world_now(l->world) : (d->log[l->place].commit_ms - 1) / RENEW_MS * RENEW_MS;
    *place = database_visible(d, 0, ms);
    return history_completes(&l->history, d->positions[*place]) && !d->down && (view == VIEW_PRESENT || l->live);
}

/* The only query is for the parts of one owner. */
static bool on_query(void *pointer, enum view view, const struct row_form *form, const char *sql, GString *rows,
                     GError **error)
{
    const struct fake_lookups *l = pointer;
    unsigned place = 0, owner = (unsigned)(strstr(sql, "`owner` IN (")[strlen("`owner` IN (")] - '0');
    if (!view_place(l, view, &place))
        return fail(error, ERROR_GAP, "there is no such view");
    for (unsigned row = 0; row < ROWS; row++) {
        struct cell cells[2];
        cells_fill(cells, row, owner);
        if (owner_at(&l->world->database, place, row) == owner)
            row_pack(rows, cells, form->names->len);
    }
    return true;
}

/* No answer here has pages, or fills a batch. */
static void on_nothing(void *lookups G_GNUC_UNUSED)
{
}

bool fake_lookups_are_ready(const struct fake_lookups *l)
{
    return database_visible(&l->world->database, 0, world_now(l->world)) >= l->start;
}

void fake_lookups_resolve(struct fake_lookups *l, struct planner *planner, const struct catalog *catalog,
                          unsigned place)
{
    static const struct database_calls calls = {on_query, on_nothing};
    const struct database *d = &l->world->database;
    const struct transaction *t = &d->log[place];
    if (!l->forms) {
        l->forms = forms_new(planner_joins(planner, catalog));
        history_break(&l->history, d->positions[l->start]);
    }
    struct change change;
    struct change_run run = {forms_get(l->forms, "d", t->logged_as == LOGGED_MOVE ? "parts" : "owners"),
                             t->logged_as == LOGGED_OWNER_DELETE ? EVENT_DELETE : EVENT_UPDATE,
                             .changes = g_string_new(NULL)};
    unsigned id = t->logged_as == LOGGED_MOVE ? (unsigned)__builtin_ctz(t->rows) : t->owner;
    change.event = run.event;
    change.flags = 0;
    cells_fill(change.before, id, owner_at(d, place, id));
    cells_fill(change.after, id, t->owner);
    change_pack(run.changes, run.form, &change);
    g_autoptr(GArray) runs = g_array_append_val(runs_new(), run);
    l->place = place;
    l->history.now = d->positions[place + 1];
    resolver_run(&(struct resolver){planner,
                                    {&calls, l, &l->history, false},
                                    on_nothing,
                                    NEED_CASCADES,
                                    d->positions[place],
                                    .remembers = true},
                 runs);
    planner->emitter.defers = false;
}

void fake_lookups_clear(struct fake_lookups *l)
{
    history_clear(&l->history);
    forms_unref(l->forms);
}
