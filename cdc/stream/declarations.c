#include "cdc/stream/declarations.h"

#include "cdc/schema/load.h"

enum { MAX_DECLARED_TABLES = 10000 };

struct declarations {
    struct server *server;
    struct catalog *tables; /* never shared or sealed */
};

struct declarations *declarations_new(struct server *server, bool fold_case)
{
    struct declarations declarations = {server, catalog_new(fold_case, NULL, NULL)};
    return g_memdup2(&declarations, sizeof declarations);
}

void declarations_free(struct declarations *d)
{
    catalog_unref(d->tables);
    g_free(d);
}

const struct table *declarations_find(const struct declarations *d, const char *db, const char *name)
{
    return catalog_find(d->tables, db, name);
}

/* The sweep of a renamed table needs its columns under both names, so only a CREATE forgets the earlier ones. */
static void columns_give(struct declarations *d, const struct mention *to, const struct table *from)
{
    const struct table *known = to->effects & EFFECT_CREATE ? NULL : declarations_find(d, to->db, to->name);
    struct table *table = table_new(to->db, to->name);
    table_inherit(table, from);
    if (known)
        table_inherit(table, known);
    catalog_put(d->tables, table);
}

static void declared_note(struct declarations *d, const struct statement *statement)
{
    g_autoptr(Table) table = table_new("", "");
    for (guint i = 0; i < statement->declared->len; i++) {
        const struct declared_column *column = statement->declared->pdata[i];
        struct column_spec spec = {g_intern_string(column->name), g_intern_string(column->type),
                                   .charset = column->text ? g_intern_string("utf8mb4") : NULL};
        g_array_append_val(table->columns, spec);
    }
    columns_give(d, statement->subject, table);
}

/* NULL if the server does not answer, which only costs a less exact sweep. */
static struct table *table_ask(struct declarations *d, const struct mention *m)
{
    g_autoptr(Catalog) scratch = catalog_new(d->tables->fold_case, NULL, NULL);
    g_autoptr(GPtrArray) one = g_ptr_array_new_with_free_func(table_unref);
    g_ptr_array_add(one, table_new(m->db, m->name));
    return catalog_reload(scratch, d->server, one, NULL) ? table_ref(catalog_find(scratch, m->db, m->name)) : NULL;
}

static void copy_note(struct declarations *d, const struct column_copy *copy, const struct catalog *catalog)
{
    const struct table *known = declarations_find(d, copy->from->db, copy->from->name),
                       *listed = catalog_find(catalog, copy->from->db, copy->from->name),
                       *made = catalog_find(catalog, copy->to->db, copy->to->name);
    bool asks = d->server && !known && !listed && copy->from->effects & EFFECT_MODEL && made && made->dropped;
    g_autoptr(Table) from = asks ? table_ask(d, copy->from) : table_ref(known ? known : listed);
    if (from)
        columns_give(d, copy->to, from);
}

void declarations_note(struct declarations *d, const struct statement *statement, const struct catalog *catalog)
{
    if (d->tables->tables.size > MAX_DECLARED_TABLES)
        name_map_clear(&d->tables->tables);
    if (statement->subject && statement->declared->len)
        declared_note(d, statement);
    for (guint i = 0; i < statement->copies->len; i++)
        copy_note(d, &g_array_index(statement->copies, struct column_copy, i), catalog);
}
