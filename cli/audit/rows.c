#include "cli/audit/rows.h"

#include "invalidator/lookup/query.h"
#include "invalidator/source/lookups/session.h"

enum {
    LOOKUPS_A_QUERY = 100,
    LISTS_A_QUERY = 25,
    MAX_PLAIN_DIGITS = 19,
    MAX_ROWS_A_CALL = 20000,
    MAX_CHARACTERS = 16000,
    KEPT_SAMPLES = 64
};

bool database_prepare(struct database *database, struct server *server, const struct settings *settings, GError **error)
{
    *database = (struct database){.connection = server->connection,
                                  .samples = g_hash_table_new_full(NULL, NULL, NULL, array_unref)};
    bool zone_is_set = false; /* if not, times are merely not recognised */
    g_autoptr(Result) now =
        session_prepare_reading(server, server->connection, settings->mysql.time_zone, &zone_is_set, error)
            ? connection_query_row(server->connection, error, "SELECT NOW() + INTERVAL 1 MINUTE")
            : NULL;
    g_strlcpy(database->soon, now ? result_text(now, 0) : "", sizeof database->soon);
    return now;
}

void database_clear(struct database *database)
{
    g_clear_pointer(&database->samples, g_hash_table_unref);
    g_clear_error(&database->error);
}

static void select_add(const struct audit_table *table, const char *place, int characters, GString *sql)
{
    g_autofree char *name = table_sql_name(table->table);
    g_string_append_printf(sql, "(SELECT %s", place);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct column *column = &audit_column(table, i)->declared;
        bool large = column->type == TYPE_BLOB || column->type == TYPE_JSON;
        if (!column->type || column->type == TYPE_GEOMETRY || column->type == TYPE_VECTOR) {
            g_string_append(sql, ",NULL");
            continue;
        }
        sql_add_name(g_string_append(sql, large ? ",LEFT(" : ","), column->name);
        if (large)
            g_string_append_printf(sql, ",%d)", characters);
        g_string_append(sql, column->type == TYPE_BIT ? "+0" : "");
    }
    g_string_append_printf(sql, " FROM %s", name);
}

/* False if no row can have these values. */
static bool condition_add(const struct audit_table *table, const struct column_set *by, const struct bytes *values,
                          GString *sql)
{
    for (guint i = 0; i < by->count; i++) {
        const struct audit_column *column = audit_column(table, by->at[i]);
        sql_add_name(g_string_append(sql, i ? " AND " : " WHERE "), column->spec->name);
        if (!values[i].data || !sql_add_literal(&column->declared, values[i], g_string_append_c(sql, '=')))
            return false;
    }
    return true;
}

static struct bytes *row_copy(const struct result *result, guint columns)
{
    const unsigned long *sizes = mysql_fetch_lengths(result->set) + 1;
    size_t size = columns * sizeof(struct bytes);
    for (guint i = 0; i < columns; i++)
        size += sizes[i];
    struct bytes *row = g_malloc(size + 1);
    uint8_t *at = (uint8_t *)(row + columns);
    for (guint i = 0; i < columns; at += sizes[i++])
        row[i] = bytes_of(result->row[i + 1] ? memcpy(at, result->row[i + 1], sizes[i]) : NULL, sizes[i]);
    return row;
}

/* Each row starts with its place in `found`. Returns how many there were, or -1. */
static int query_run(struct database *database, const struct audit_table *table, GString *sql, const GPtrArray *found)
{
    struct connection *connection = database->connection;
    g_autoptr(GError) error = NULL;
    int64_t start_us = g_get_monotonic_time();
    g_autoptr(Result) result = database->lost ? NULL : connection_query(connection, &error, "%s", text_end(sql));
    sql->len = 0;
    database->queries++;
    database->busy_us += g_get_monotonic_time() - start_us;
    if (database->busy_us >= 1000)
        database->lost |= !cancel_sleep(connection->cancel, database->busy_us / 1000);
    database->busy_us %= 1000;
    if (!result) {
        database->failures++;
        if (!database->error && error) /* the server's own words may repeat a value */
            fail(&database->error, ERROR_FAILED, "MySQL error %u on %s.%s", mysql_errno(connection->mysql),
                 table->table->db, table->table->name);
        database->lost = database->lost || mysql_ping(connection->mysql);
        return -1;
    }
    int count = 0;
    for (; result_next(result); count++)
        if ((uint64_t)result_number(result, 0) < found->len)
            g_ptr_array_add(found->pdata[result_number(result, 0)], row_copy(result, table->columns->len));
    return count;
}

/* Lists mostly show the first rows or the latest, so half of the sample is from either end. */
static GPtrArray *sample_find(struct database *database, const struct audit_table *table)
{
    void *kept = NULL;
    if (g_hash_table_lookup_extended(database->samples, table, NULL, &kept))
        return kept ? g_ptr_array_ref(kept) : NULL;
    const struct table_index *primary = table_access_primary(table->table->access);
    primary = primary && primary->whole ? primary : NULL; /* the order of a prefix is not that of its column */
    g_autoptr(GString) sql = g_string_new(NULL);
    for (int latest = 0; latest <= (primary != NULL); latest++) {
        select_add(table, "0", MAX_WHOLE_CHARACTERS, g_string_append(sql, latest ? " UNION " : ""));
        for (guint i = 0; primary && i < primary->columns->len; i++) {
            sql_add_name(g_string_append(sql, i ? "," : " ORDER BY "), primary->columns->pdata[i]);
            g_string_append(sql, latest ? " DESC" : "");
        }
        g_string_append_printf(sql, " LIMIT %d)", SAMPLED_ROWS / 2);
    }
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(g_free), found = g_ptr_array_new();
    g_ptr_array_add(found, rows);
    if (query_run(database, table, sql, found) < 0) {
        g_hash_table_insert(database->samples, (void *)table, NULL);
        return NULL;
    }
    if (g_hash_table_size(database->samples) < KEPT_SAMPLES)
        g_hash_table_insert(database->samples, (void *)table, g_ptr_array_ref(rows));
    return g_steal_pointer(&rows);
}

/* Several lookups in one query. Each has a SELECT of its own, so that the server says which rows are whose, whatever
 * the collation. Integers in a unique column are listed in one SELECT, which costs the server far less. */
struct lookup_query {
    const struct audit_table *table;
    const struct column_set *by;
    const struct table_index *index;
    bool unique;
    GString *sql, *integers, *places;
};

static void lookup_select_add(struct lookup_query *q, const char *place, const char *condition)
{
    select_add(q->table, place, q->unique ? MAX_CHARACTERS : MAX_WHOLE_CHARACTERS,
               g_string_append(q->sql, q->sql->len ? " UNION ALL " : ""));
    sql_add_name(g_string_append(q->sql, " FORCE INDEX ("), q->index->name);
    g_string_append_printf(q->sql, ")%s LIMIT %d)", condition, MAX_ROWS_A_LOOKUP);
}

static void lookup_add(struct lookup_query *q, guint place, const struct bytes *values, const char *condition)
{
    g_autofree char *number = g_strdup_printf("%u", place);
    bool plain = q->unique && q->by->count == 1 &&
                 column_type_is_integer(audit_column(q->table, q->by->at[0])->declared.type) && values->data[0] > '0' &&
                 values->size < MAX_PLAIN_DIGITS && !memchr(values->data, '.', values->size);
    if (!plain) {
        lookup_select_add(q, number, condition);
        return;
    }
    g_string_append_printf(q->integers, ",%.*s", (int)values->size, (const char *)values->data);
    g_string_append_printf(q->places, ",%s", number);
}

static int lookups_run(struct lookup_query *q, struct database *database, const GPtrArray *found)
{
    if (q->integers->len) {
        g_autoptr(GString) column = g_string_new(NULL);
        sql_add_name(column, audit_column(q->table, q->by->at[0])->spec->name);
        g_autofree char *place = g_strdup_printf("ELT(FIELD(%s%s)%s)", column->str, q->integers->str, q->places->str),
                        *condition = g_strdup_printf(" WHERE %s IN (%s)", column->str, q->integers->str + 1);
        lookup_select_add(q, place, condition);
    }
    g_string_truncate(q->integers, 0);
    g_string_truncate(q->places, 0);
    return q->sql->len ? query_run(database, q->table, q->sql, found) : 0;
}

GPtrArray *rows_find(struct database *database, const struct audit_table *table, const struct column_set *by,
                     const GArray *values, guint count)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(array_unref);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) sql = g_string_new(NULL), integers = g_string_new(NULL), places = g_string_new(NULL),
                       condition = g_string_new(NULL);
    struct lookup_query q = {table, by, .sql = sql, .integers = integers, .places = places};
    q.index = audit_index_for(table, by, &q.unique);
    GPtrArray *results = g_ptr_array_new_with_free_func(array_unref);
    g_autoptr(GPtrArray) sample = by->count || !count ? NULL : sample_find(database, table);
    while (sample && results->len < count)
        g_ptr_array_add(results, g_ptr_array_ref(sample));
    guint answered = results->len;
    for (guint i = 0, rows = 0, asked = 0; i < count && q.index && rows < MAX_ROWS_A_CALL; i++) {
        const struct bytes *own_values = &g_array_index(values, struct bytes, i * by->count);
        bool possible = condition_add(table, by, own_values, g_string_truncate(condition, 0));
        const char *name = possible ? text_end(condition) : "none";
        GPtrArray *own = g_hash_table_lookup(known, name);
        if (!own && possible)
            lookup_add(&q, found->len, own_values, name);
        if (!own) {
            g_ptr_array_add(found, own = g_ptr_array_new_with_free_func(g_free));
            g_hash_table_insert(known, g_strdup(name), own);
        }
        g_ptr_array_add(results, g_ptr_array_ref(own));
        if (i + 1 < count && found->len - asked < (q.unique ? LOOKUPS_A_QUERY : LISTS_A_QUERY))
            continue;
        int got = lookups_run(&q, database, found);
        if (got < 0)
            break;
        rows += (guint)got;
        asked = found->len;
        answered = i + 1;
    }
    g_ptr_array_set_size(results, (gint)answered);
    g_ptr_array_set_size(results, (gint)count);
    return results;
}
