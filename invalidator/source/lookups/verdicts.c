#include "invalidator/source/lookups/verdicts.h"

#include "invalidator/lookup/query.h"

enum { SAMPLE_ROWS = 500, SAMPLED_CHARACTERS = 300, MAX_VALUES = 900 };

static char *column_name(const struct evidence *e)
{
    GString *name = g_string_new(NULL);
    sql_add_name(name, e->db);
    sql_add_name(g_string_append_c(name, '.'), e->table);
    sql_add_name(g_string_append_c(name, '.'), e->column);
    return g_string_free(name, FALSE);
}

static void table_add(const struct evidence *e, GString *sql)
{
    sql_add_name(g_string_append(sql, " FROM "), e->db);
    sql_add_name(g_string_append_c(sql, '.'), e->table);
}

bool sample_take(struct samples *samples, struct connection *connection, const struct evidence *e, int rows)
{
    g_autofree char *name = column_name(e);
    g_autoptr(GString) from = g_string_new(NULL);
    table_add(e, from);
    g_autoptr(Result) values =
        connection_query(connection, NULL,
                         "SELECT v FROM (SELECT LEFT(%s, %d) v%s LIMIT %d) s ORDER BY LOCATE(':', v) > 0 DESC LIMIT %d",
                         name, SAMPLED_CHARACTERS, from->str, rows, SAMPLE_ROWS);
    atomic_uint *looks = samples_of(samples, e->sample);
    while (values && result_next(values))
        *looks |= values->row[0] ? value_looks(result_bytes(values, 0)) | LOOKS_QUERIED : 0;
    return values;
}

/* Adds those of the values that have a row to `found`, spelled as the row has them; with whether that is still linked.
 */
static bool values_look_up(struct connection *connection, const GPtrArray *questions, guint first, GHashTable *found)
{
    const struct evidence *e = ((struct key_question *)questions->pdata[0])->evidence;
    g_autofree char *name = column_name(e);
    g_autoptr(GString) sql = g_string_new("SELECT DISTINCT "), list = g_string_new(NULL);
    struct column column;
    column_parse(&column, e->column, e->type, e->charset);
    for (guint i = first; i < MIN(questions->len, first + MAX_VALUES); i++) {
        const GString *value = ((struct key_question *)questions->pdata[i])->value;
        size_t start = list->len;
        text_add(list, bytes_of_string(start ? "," : ""));
        if (!sql_add_literal(&column, text_from(value, 0), list))
            list->len = start;
    }
    column_clear(&column);
    g_string_append_printf(sql, "%s, ", name);
    if (e->unlinked)
        sql_add_name(sql, e->unlinked);
    g_string_append(sql, e->unlinked ? " IS NOT NULL" : "1");
    table_add(e, sql);
    sql_add_name(g_string_append(sql, " FORCE INDEX ("), e->index);
    g_autoptr(Result) rows =
        list->len ? connection_query(connection, NULL, "%s) WHERE %s IN (%s)", sql->str, name, text_end(list)) : NULL;
    while (rows && result_next(rows))
        g_hash_table_insert(found, g_string_new_len(result_text(rows, 0), (gssize)result_bytes(rows, 0).size),
                            GINT_TO_POINTER(result_number(rows, 1) != 0));
    return rows || !list->len;
}

/* A URL, an IPv6 address or a timestamp is taken, unless MySQL has no row for it and the column's values look
 * different. */
static enum key_verdict near_miss_judge(const GString *value, unsigned sample, bool has_no_row)
{
    unsigned looks = value_looks(text_from(value, 0));
    if (looks & sample || (looks & LOOKS_UNMISTAKABLE && !(has_no_row && sample & LOOKS_QUERIED)))
        return KEY_TAKEN;
    return sample & LOOKS_QUERIED ? KEY_LEFT : KEY_UNDECIDED;
}

static bool pattern_judge(struct samples *samples, struct connection *connection, const GPtrArray *questions)
{
    const struct evidence *e = ((struct key_question *)questions->pdata[0])->evidence;
    g_autoptr(GHashTable) found =
        g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, text_free, NULL);
    bool answered = connection || !e->table, sampled = !e->table;
    for (guint first = 0; answered && e->index && first < questions->len; first += MAX_VALUES)
        answered = values_look_up(connection, questions, first, found);
    for (guint i = 0; i < questions->len; i++) {
        struct key_question *question = questions->pdata[i];
        void *linked = NULL;
        if (g_hash_table_lookup_extended(found, question->value, NULL, &linked)) {
            question->verdict = e->spares && linked ? KEY_LEFT : KEY_TAKEN;
            continue;
        }
        if (question->near_miss && answered && !sampled)
            answered = sample_take(samples, connection, e, SAMPLE_ROWS);
        sampled |= question->near_miss;
        question->verdict = question->near_miss ? near_miss_judge(question->value, *samples_of(samples, e->sample),
                                                                  answered && e->index)
                                                : KEY_TAKEN;
        if (!answered && question->verdict == KEY_LEFT) /* it may have a row that the sample lacks */
            question->verdict = KEY_UNDECIDED;
    }
    return answered;
}

bool verdicts_find(struct samples *samples, struct connection *connection, GArray *questions)
{
    g_autoptr(GHashTable) by_pattern = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < questions->len; i++) {
        struct key_question *question = &g_array_index(questions, struct key_question, i);
        GPtrArray *list = g_hash_table_lookup(by_pattern, GUINT_TO_POINTER(question->pattern));
        if (!list)
            g_hash_table_insert(by_pattern, GUINT_TO_POINTER(question->pattern), list = g_ptr_array_new());
        g_ptr_array_add(list, question);
    }
    GHashTableIter iter;
    void *list = NULL;
    bool answered = true;
    for (g_hash_table_iter_init(&iter, by_pattern); g_hash_table_iter_next(&iter, NULL, &list);)
        answered &= pattern_judge(samples, connection, list);
    return answered;
}
