#include "invalidator/lookup/query.h"

/* An InnoDB index ends in the primary key, so its rows for one value lie in the order of the rest of that key. */
static void order_find(struct row_query *query, const GPtrArray *columns, guint matched)
{
    const struct table_access *access = query->form->table->access;
    const struct table_index *primary = table_access_primary(access), *index = query->index;
    if (!primary || !access->transactional || !index->whole)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = matched; i < index->columns->len + primary->columns->len; i++) {
        char *name =
            i < index->columns->len ? index->columns->pdata[i] : primary->columns->pdata[i - index->columns->len];
        if (names_find(primary->columns, name) < 0)
            return;
        if (names_find(names, name) < 0 && names_find(columns, name) < 0)
            g_ptr_array_add(names, name);
    }
    bool usable = column_list_init(&query->order, query->form, names);
    for (guint i = 0; usable && i < query->order.count; i++) {
        const struct column *column = &query->form->layout.declared[query->order.columns[i]];
        usable =
            column_is_comparable(column) && column->type != TYPE_ENUM; /* which sorts by number, but compares as text */
    }
    query->order.count = usable ? query->order.count : 0;
}

bool query_init(struct row_query *query, const struct row_form *form, const GPtrArray *columns, GError **error)
{
    const struct table *table = form->table;
    guint matched = 0;
    query->form = form;
    query->index = table_access_index_for(table->access, columns, &matched);
    query->order.count = 0;
    if (!form->readable)
        return fail(error, ERROR_REFUSED, "this user may not SELECT from %s.%s", table->db, table->name);
    if (!query->index || !column_list_init(&query->by, form, columns))
        return fail(error, ERROR_REFUSED, "no index of %s.%s serves the query", table->db, table->name);
    for (guint i = 0; i < query->by.count; i++)
        if (!column_is_comparable(&form->layout.declared[query->by.columns[i]]))
            return fail(error, ERROR_REFUSED, "rows cannot be looked up by a column of the type that %s of %s.%s has",
                        (char *)columns->pdata[i], table->db, table->name);
    order_find(query, columns, matched);
    return true;
}

bool sql_add_literal(const struct column *column, struct bytes value, GString *sql)
{
    if (column_is_exact_number(column)) {
        size_t digits = 0, points = 0, sign = value.size && value.data[0] == '-';
        for (size_t i = sign; i < value.size; i++) {
            digits += g_ascii_isdigit(value.data[i]) != 0;
            points += value.data[i] == '.';
        }
        text_add(sql, value);
        return digits && points < 2 && sign + digits + points == value.size;
    }
    bool string = column->type == TYPE_VARCHAR || column->type == TYPE_STRING || column->type == TYPE_BLOB;
    bool binary = string && !column->form && column->charset && charset_is_binary(column->charset);
    text_add(sql, bytes_of_string(binary ? "X'" : "_utf8mb4 X'"));
    text_add_hex(sql, value);
    text_add_char(sql, '\'');
    const char *at = (const char *)value.data, *end = at + value.size;
    while (!binary && at != end && !g_utf8_validate_len(at, (gsize)(end - at), &at))
        if (*at++) /* GLib also stops at a NUL */
            return false;
    return true;
}

static bool comparison_add(const struct row_form *form, guint column, const char *operator, const struct cell * value,
                           GString *sql)
{
    sql_add_name(sql, form->names->pdata[column]);
    g_string_append(sql, operator);
    return sql_add_literal(&form->layout.declared[column], cell_bytes(value), sql);
}

bool query_add_values(const struct row_query *query, const struct cell *values, GString *list)
{
    size_t start = list->len;
    bool single = query->by.count == 1, possible = true;
    g_string_append(list, !start ? "" : single ? "," : " OR ");
    for (guint i = 0; possible && i < query->by.count; i++) {
        g_string_append(list, i ? " AND " : "");
        possible =
            values[i].state == CELL_VALUE &&
            (single ? sql_add_literal(&query->form->layout.declared[query->by.columns[0]], cell_bytes(values), list)
                    : comparison_add(query->form, query->by.columns[i], " = ", &values[i], list));
    }
    list->len = possible ? list->len : start;
    return possible;
}

static void columns_add(const struct row_form *form, GString *sql)
{
    for (guint i = 0; i < form->printed; i++) {
        uint8_t type = form->layout.declared[i].type;
        bool large = type == TYPE_BLOB || type == TYPE_JSON;
        g_string_append(g_string_append(sql, i ? ", " : ""), large ? "LEFT(" : "");
        sql_add_name(sql, form->names->pdata[i]);
        if (large)
            g_string_append_printf(sql, ", %d)", MAX_VALUE_BYTES + 1);
        g_string_append(sql, type == TYPE_BIT ? " + 0" : "");
    }
}

/* Spelled out, since older servers use no index for (a, b) > (1, 2). */
static void after_add(const struct row_query *query, const struct cell *row, GString *sql)
{
    g_string_append(sql, " AND (");
    for (guint last = 0; last < query->order.count; last++) {
        for (guint i = 0; i <= last; i++) {
            guint column = query->order.columns[i];
            g_string_append(sql, i ? " AND " : last ? " OR " : "");
            comparison_add(query->form, column, i < last ? " = " : " > ", &row[column], sql);
        }
    }
    g_string_append_c(sql, ')');
}

char *query_text(const struct row_query *query, const GString *list, bool paged, const struct cell *after,
                 unsigned limit)
{
    const struct row_form *form = query->form;
    GString *sql = g_string_new("SELECT ");
    g_autofree char *table = table_sql_name(form->table);
    columns_add(form, sql);
    g_string_append_printf(sql, " FROM %s FORCE INDEX (", table);
    sql_add_name(sql, query->index->name);
    g_string_append(sql, ") WHERE ");
    if (query->by.count == 1)
        sql_add_name(sql, form->names->pdata[query->by.columns[0]]);
    g_string_append(sql, query->by.count == 1 ? " IN (" : "(");
    g_string_append_c(g_string_append_len(sql, list->str, (gssize)list->len), ')');
    if (after)
        after_add(query, after, sql);
    for (guint i = 0; paged && i < query->order.count; i++)
        sql_add_name(g_string_append(sql, i ? ", " : " ORDER BY "), form->names->pdata[query->order.columns[i]]);
    g_string_append_printf(sql, " LIMIT %u", limit);
    return g_string_free(sql, FALSE);
}
