#include "cdc/schema/table.h"

#include "base/log.h"
#include "base/text.h"
#include "cdc/value/temporal.h"

static void foreign_key_free(void *pointer)
{
    struct foreign_key *key = pointer;
    g_free(key->parent_db);
    g_free(key->parent_name);
    g_ptr_array_unref(key->columns);
    g_ptr_array_unref(key->parent_columns);
    g_free(key);
}

struct table *table_new(const char *db, const char *name)
{
    struct table *table = g_atomic_rc_box_new0(struct table);
    table->db = g_strdup(db);
    table->name = g_strdup(name);
    table->columns = g_array_new(FALSE, TRUE, sizeof(struct column_spec));
    table->former = g_array_new(FALSE, TRUE, sizeof(struct column_spec));
    table->foreign_keys = g_ptr_array_new_with_free_func(foreign_key_free);
    return table;
}

struct table *table_copy(const struct table *table)
{
    struct table *copy = g_atomic_rc_box_dup(sizeof *table, (void *)table);
    copy->db = g_strdup(table->db);
    copy->name = g_strdup(table->name);
    g_array_ref(copy->columns);
    g_array_ref(copy->former);
    g_ptr_array_ref(copy->foreign_keys);
    if (copy->revisions)
        g_ptr_array_ref(copy->revisions);
    position_ref(copy->since);
    table_access_ref(copy->access);
    return copy;
}

static void table_clear(void *pointer)
{
    struct table *table = pointer;
    g_free(table->db);
    g_free(table->name);
    g_array_unref(table->columns);
    g_array_unref(table->former);
    g_ptr_array_unref(table->foreign_keys);
    g_clear_pointer(&table->revisions, g_ptr_array_unref);
    position_unref(table->since);
    table_access_unref(table->access);
}

struct table *table_ref(const struct table *table)
{
    return table ? g_atomic_rc_box_acquire((void *)table) : NULL;
}

void table_unref(void *table)
{
    if (table)
        g_atomic_rc_box_release_full(table, table_clear);
}

struct foreign_key *table_add_foreign_key(struct table *table, const char *parent_db, const char *parent_name,
                                          int on_delete, int on_update)
{
    struct foreign_key *key = g_new(struct foreign_key, 1);
    *key = (struct foreign_key){
        g_strdup(parent_db), g_strdup(parent_name), g_ptr_array_new(), g_ptr_array_new(), on_delete, on_update};
    GPtrArray *list = on_delete || on_update || !table->access ? table->foreign_keys : table->access->references;
    g_ptr_array_set_free_func(list, foreign_key_free);
    g_ptr_array_add(list, key);
    return key;
}

bool table_has_same_access(const struct table *a, const struct table *b)
{
    return (a->access ? a->access->digest : 0) == (b->access ? b->access->digest : 0);
}

static const struct column_spec *spec_find(const GArray *specs, const char *name)
{
    for (guint i = 0; i < specs->len; i++) {
        const struct column_spec *spec = &g_array_index(specs, struct column_spec, i);
        if (spec->name && text_equal_caseless(spec->name, name))
            return spec;
    }
    return NULL;
}

const struct column_spec *table_find(const struct table *table, const char *name, bool ever)
{
    const struct column_spec *spec = table->dropped && !ever ? NULL : spec_find(table->columns, name);
    return spec || !ever ? spec : spec_find(table->former, name);
}

void table_inherit(struct table *table, const struct table *older)
{
    const GArray *lists[] = {older->columns, older->former};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; i < lists[list]->len; i++) {
            const struct column_spec *spec = &g_array_index(lists[list], struct column_spec, i);
            if (spec->name && !table_find(table, spec->name, true))
                g_array_append_vals(table->former, spec, 1);
        }
    }
}

struct table *table_succeed(const struct table *table, const struct table *older)
{
    struct table *copy = table_copy(table);
    g_array_unref(copy->former);
    copy->former = g_array_copy(table->former);
    table_inherit(copy, older);
    return copy;
}

static struct column spec_parse(const struct column_spec *spec)
{
    struct column column = {0};
    if (spec->name)
        column_parse(&column, spec->name, spec->type, spec->charset);
    column.generated = spec->generated;
    return column;
}

static bool specs_read_alike(const struct column_spec *a, const struct column_spec *b)
{
    if (!a->name || !b->name)
        return a->name == b->name;
    /* Interned strings are equal only if their addresses are. */
    if (a->name == b->name && a->type == b->type && a->charset == b->charset && a->generated == b->generated)
        return true;
    struct column x = spec_parse(a), y = spec_parse(b);
    bool alike = text_equal_caseless(a->name, b->name) && x.type == y.type && x.is_unsigned == y.is_unsigned &&
                 x.zerofill == y.zerofill && x.scale == y.scale && x.charset == y.charset && x.form == y.form &&
                 x.generated == y.generated && (!column_is_padded(&x) || x.precision == y.precision) &&
                 (!x.labels || a->type == b->type);
    column_clear(&x);
    column_clear(&y);
    return alike;
}

bool table_has_same_columns(const struct table *a, const struct table *b)
{
    bool same = a->columns->len == b->columns->len && a->versioned == b->versioned;
    for (guint i = 0; same && i < a->columns->len; i++)
        same = specs_read_alike(&g_array_index(a->columns, struct column_spec, i),
                                &g_array_index(b->columns, struct column_spec, i));
    return same;
}

bool table_has_equal_columns(const struct table *table, const struct table *other)
{
    const GArray *a = table->columns, *b = other->columns;
    bool equal = a->len == b->len;
    for (guint i = 0; equal && i < a->len; i++) {
        const struct column_spec *x = &g_array_index(a, struct column_spec, i),
                                 *y = &g_array_index(b, struct column_spec, i);
        equal = x->name == y->name && x->type == y->type && x->charset == y->charset && x->generated == y->generated &&
                x->row_end == y->row_end && x->collation == y->collation && x->expression == y->expression &&
                x->nullable == y->nullable && x->auto_increment == y->auto_increment && x->invisible == y->invisible;
    }
    return equal;
}

bool table_retypes(const struct table *table, const struct table *older)
{
    for (guint i = 0; i < table->columns->len; i++) {
        const struct column_spec *spec = &g_array_index(table->columns, struct column_spec, i),
                                 *old = spec->name ? table_find(older, spec->name, true) : NULL;
        if (old && !specs_read_alike(spec, old))
            return true;
    }
    return false;
}

static bool names_are_same(const GPtrArray *a, const GPtrArray *b)
{
    return a->len == b->len && (!a->len || memcmp(a->pdata, b->pdata, a->len * sizeof *a->pdata) == 0);
}

bool foreign_keys_react_alike(const struct foreign_key *a, const struct foreign_key *b)
{
    return a->on_delete == b->on_delete && a->on_update == b->on_update && names_are_same(a->columns, b->columns);
}

bool table_has_same_foreign_keys(const struct table *a, const struct table *b)
{
    bool same = a->foreign_keys->len == b->foreign_keys->len;
    for (guint i = 0; same && i < a->foreign_keys->len; i++) {
        const struct foreign_key *x = a->foreign_keys->pdata[i], *y = b->foreign_keys->pdata[i];
        same = foreign_keys_react_alike(x, y) && g_str_equal(x->parent_db, y->parent_db) &&
               g_str_equal(x->parent_name, y->parent_name) && names_are_same(x->parent_columns, y->parent_columns);
    }
    return same;
}

void table_report_unlogged(const struct table *table)
{
    log_warning("%s.%s was changed by DDL that is not in the binlog; using its new definition, and sweeping its keys",
                table->db, table->name);
}

static bool spec_fits(const struct column_spec *spec, const struct column *logged)
{
    struct column declared = spec_parse(spec);
    column_clear(&declared);
    return column_fits(logged, &declared);
}

static void spec_apply(const struct column_spec *spec, struct layout *layout, size_t index)
{
    struct column declared = spec_parse(spec), *column = &layout->columns[index];
    if (!layout->named) {
        column_clear(column);
        column->name = declared.name;
        column->is_unsigned = declared.is_unsigned;
        column->charset = declared.type ? declared.charset : NULL;
        column->labels = g_steal_pointer(&declared.labels);
    }
    column->form = declared.form;
    column->zerofill = declared.zerofill;
    column->generated = declared.generated;
    bool old = column->type == TYPE_OLD_TIME || column->type == TYPE_OLD_DATETIME || column->type == TYPE_OLD_TIMESTAMP;
    if (declared.type && (old || column->type == TYPE_FLOAT || column->type == TYPE_DOUBLE))
        column->scale = declared.scale;
    if (old)
        layout->strides[index].size = (uint16_t)temporal_size(column->type, column->scale);
    if (column->type == TYPE_YEAR)
        column->precision = declared.precision;
    if (spec->row_end)
        layout->row_end = (int)index;
    column_clear(&declared);
}

bool table_describe(const struct table *table, struct layout *layout)
{
    size_t count = table->columns->len;
    bool fits = count && count <= layout->count;
    for (size_t i = 0; fits && i < layout->count; i++) {
        /* MariaDB logs hidden columns last: a versioned table's two times, and a hash for each long UNIQUE. */
        uint8_t type = layout->columns[i].type;
        fits = i < count ? spec_fits(&g_array_index(table->columns, struct column_spec, i), &layout->columns[i])
                         : type == TYPE_LONGLONG || (table->versioned && type == TYPE_TIMESTAMP);
    }
    if (!fits)
        return false;
    for (size_t i = 0; i < count; i++)
        spec_apply(&g_array_index(table->columns, struct column_spec, i), layout, i);
    if (table->versioned && layout->row_end < 0 && count + 2 <= layout->count)
        layout->row_end = (int)count + 1;
    layout->named = true;
    layout->guessed = false;
    return true;
}

void table_decorate(const struct table *table, struct layout *layout)
{
    bool whole = true;
    for (size_t i = 0; i < layout->count; i++) {
        const struct column_spec *spec = table_find(table, layout->columns[i].name, true);
        if (spec && spec_fits(spec, &layout->columns[i]))
            spec_apply(spec, layout, i);
        else
            whole = false;
    }
    if (table->versioned && layout->row_end < 0)
        layout->row_end = layout_find(layout, "row_end");
    layout->guessed &= !whole;
}

void sql_add_name(GString *sql, const char *name)
{
    g_string_append_c(sql, '`');
    for (; *name; name++)
        g_string_append_len(sql, *name == '`' ? "``" : name, *name == '`' ? 2 : 1);
    g_string_append_c(sql, '`');
}

char *table_sql_name(const struct table *table)
{
    GString *sql = g_string_new(NULL);
    sql_add_name(sql, table->db);
    sql_add_name(g_string_append_c(sql, '.'), table->name);
    return g_string_free(sql, FALSE);
}
