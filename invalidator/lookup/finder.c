#include "invalidator/lookup/finder.h"

#include "invalidator/lookup/query.h"

/* From 1,000 values on, MariaDB turns a list into a subquery. */
enum { MAX_VALUES = 900, MAX_SQL_BYTES = 256 << 10, PAGE_ROWS = 10000 };
/* A value beyond ASCII matches all recent rows of its table, so many of both would multiply. */
enum { MAX_MATCHES = 100000 };

struct searching {
    const struct finder *finder;
    const struct search *search;
    struct row_query query;
    struct column_list from;
    GString *list, *answer;
    GArray *found;
};

GArray *rows_list(const GString *rows)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct bytes));
    for (struct cursor c = cursor_over(text_from(rows, 0)); cursor_left(&c);) {
        struct bytes row = row_next(&c);
        g_array_append_val(list, row);
    }
    return list;
}

/* Returns the least of their states, which is CELL_VALUE only if all have one. */
static enum cell_state values_get(const struct searching *s, guint source, struct cell *values)
{
    struct cell cells[MAX_FORM_COLUMNS];
    bool null = false, unknown = false;
    row_unpack(g_array_index(s->search->sources, struct bytes, source), cells, s->search->from->names->len);
    for (guint i = 0; i < s->from.count; i++) {
        values[i] = cells[s->from.columns[i]];
        null |= values[i].state == CELL_NULL;
        unknown |= values[i].state != CELL_VALUE;
    }
    return null ? CELL_NULL : unknown ? CELL_ABSENT : CELL_VALUE;
}

/* Lists the values of as many sources from `first` on as go into one query, and sets *end behind them. */
static bool list_make(struct searching *s, guint first, guint most, guint *end, GError **error)
{
    g_autoptr(RowSet) seen = row_set_new();
    g_autoptr(GString) packed = g_string_new(NULL);
    struct cell values[MAX_FORM_COLUMNS];
    guint count = 0;
    s->list->len = 0;
    for (*end = first; *end < s->search->sources->len && count < most && s->list->len < MAX_SQL_BYTES; (*end)++) {
        enum cell_state state = values_get(s, *end, values);
        if (state == CELL_ABSENT)
            return fail(error, ERROR_REFUSED, "a value that links %s to %s is not known", s->search->from->table->name,
                        s->search->to->table->name);
        /* Its rows could not be told from the others'. */
        bool alone =
            state == CELL_VALUE && !s->search->unordered && values_are_inexact(s->search->to, &s->query.by, values);
        if (alone && count)
            break;
        packed->len = 0;
        row_pack(packed, values, s->from.count);
        count += state == CELL_VALUE && row_set_add(seen, text_from(packed, 0)) &&
                 query_add_values(&s->query, values, s->list);
        most = alone ? 0 : most;
    }
    return true;
}

static GArray *answer_fetch(struct searching *s, bool paged, const struct cell *after, GError **error)
{
    g_autofree char *sql = s->list->len ? query_text(&s->query, s->list, paged, after, PAGE_ROWS) : NULL;
    s->answer->len = 0;
    return !sql || s->finder->calls->query(s->finder->data, s->search->view, s->search->to, sql, s->answer, error)
               ? rows_list(s->answer)
               : NULL;
}

/* The handler may add to the history, so what is found there is copied first. */
static bool answer_deliver(struct searching *s, guint first, guint end, const GArray *answer, bool with_history,
                           GError **error)
{
    const struct search *search = s->search;
    g_autoptr(RowSet) answered = row_set_new(), delivered = row_set_new();
    g_autoptr(GString) copies = g_string_new(NULL);
    struct cell values[MAX_FORM_COLUMNS];
    guint matches = 0;
    bool matched = !search->unordered && end - first > 1;
    for (guint i = 0; i < answer->len; i++) {
        if (matched)
            row_set_add(answered, g_array_index(answer, struct bytes, i));
        else
            search->row(search->data, first, g_array_index(answer, struct bytes, i));
    }
    for (guint source = first; source < end && (matched || (with_history && s->finder->history->periods.length));
         source++) {
        if (values_get(s, source, values) != CELL_VALUE)
            continue;
        g_array_set_size(s->found, 0);
        if (matched)
            row_set_find(answered, search->to, &s->query.by, values, s->found);
        if (with_history)
            history_find(s->finder->history, search->to, &s->query.by, values, s->found);
        if ((matches += s->found->len) > MAX_MATCHES)
            return fail(error, ERROR_FAILED, "too many rows of %s could match at once", search->to->table->name);
        copies->len = 0;
        for (guint i = 0; i < s->found->len; i++)
            if (!search->unordered || row_set_add(delivered, g_array_index(s->found, struct bytes, i)))
                text_add(copies, g_array_index(s->found, struct bytes, i));
        for (struct cursor c = cursor_over(text_from(copies, 0)); cursor_left(&c);)
            search->row(search->data, source, row_next(&c));
    }
    return true;
}

/* For one set of values that has more rows than a page. */
static bool pages_read(struct searching *s, guint first, guint end, GError **error)
{
    const struct table *table = s->search->to->table;
    if (!s->query.order.count)
        return fail(error, ERROR_FAILED,
                    "one change concerns over %d rows of %s.%s, and its index cannot give them in pages", PAGE_ROWS,
                    table->db, table->name);
    g_autoptr(GString) last = g_string_new(NULL);
    struct cell after[MAX_FORM_COLUMNS];
    for (;;) {
        g_autoptr(GArray) answer = answer_fetch(s, true, last->len ? after : NULL, error);
        if (!answer || !answer_deliver(s, first, end, answer, !last->len, error))
            return false;
        if (answer->len < PAGE_ROWS)
            return s->search->page(s->search->data, error);
        last->len = 0;
        text_add(last, g_array_index(answer, struct bytes, answer->len - 1));
        row_unpack(text_from(last, 0), after, s->search->to->names->len);
        if (!s->search->page(s->search->data, error))
            return false;
        if (s->finder->may_pause)
            s->finder->calls->pause(s->finder->data);
    }
}

static bool sources_search(struct searching *s, GError **error)
{
    guint most = MAX_VALUES, end = 0;
    for (guint first = 0; first < s->search->sources->len;) {
        g_autoptr(GArray) answer = list_make(s, first, most, &end, error) ? answer_fetch(s, false, NULL, error) : NULL;
        if (!answer)
            return false;
        if (answer->len == PAGE_ROWS && most > 1 && end - first > 1) {
            most = MAX(MIN(most, end - first) / 4, 1);
            continue;
        }
        if (answer->len < PAGE_ROWS && !answer_deliver(s, first, end, answer, true, error))
            return false;
        if (!(answer->len < PAGE_ROWS ? s->search->page(s->search->data, error) : pages_read(s, first, end, error)))
            return false;
        if (s->finder->may_pause && most < MAX_VALUES)
            s->finder->calls->pause(s->finder->data);
        most = answer->len < PAGE_ROWS / 4 ? MIN(2 * most, MAX_VALUES) : most;
        first = end;
    }
    return true;
}

bool finder_search(const struct finder *finder, const struct search *search, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL), answer = g_string_new(NULL);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct bytes));
    struct searching s = {finder, search, .list = list, .answer = answer, .found = found};
    if (!search->sources->len)
        return search->page(search->data, error);
    if (!search->to || !column_list_init(&s.from, search->from, search->from_columns))
        return fail(error, ERROR_REFUSED, "a table or a column that %s is linked by is gone",
                    search->from->table->name);
    if (search->view == VIEW_BEFORE && search->to->table->access && !search->to->table->access->transactional)
        return fail(error, ERROR_REFUSED, "%s is not an InnoDB table, so no snapshot shows its old rows",
                    search->to->table->name);
    return query_init(&s.query, search->to, search->to_columns, error) && sources_search(&s, error);
}
