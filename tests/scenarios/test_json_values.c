/* Random documents, changed by random partial updates: unstale must print each as the server's SELECT does. */
#include "tests/rig/scenario.h"

#include <string.h>

enum { DOCUMENTS = 40, UPDATES = 8 };

#define PICK(random, ...) pick(random, LIST(__VA_ARGS__))

static const char *pick(GRand *random, const char *const *choices)
{
    return choices[g_rand_int_range(random, 0, (gint32)g_strv_length((char **)choices))];
}

static const char *value_make(GRand *random, int depth)
{
    if (depth == 0 || g_rand_int_range(random, 0, 4) == 0)
        return PICK(random, "NULL", "TRUE", "-7", "70000", "-5000000000", "18446744073709551615", "1e100", "2.5e0",
                    "3e0", "-1.50", "''", "'a \"b\" \\\\ \\n é😀 ]}'", "CHAR(1 USING utf8mb4)", "DATE'2027-01-02'",
                    "TIME'-10:00:00.5'", "TIMESTAMP'2027-01-02 03:04:05'", "CAST(REPEAT('x', 70) AS BINARY)",
                    "REPEAT('long', 50)");
    const char *a = value_make(random, depth - 1), *b = value_make(random, depth - 1),
               *c = value_make(random, depth - 1);
    return g_rand_boolean(random) ? text("JSON_ARRAY(%s, %s, %s)", a, b, c)
                                  : text("JSON_OBJECT('a', %s, 'bb', %s, 'c d', %s)", a, b, c);
}

static const char *edit_make(GRand *random)
{
    const char *path = "$";
    for (int steps = g_rand_int_range(random, 1, 4); steps > 0; steps--)
        path = text("%s%s", path, PICK(random, ".a", ".bb", ".\"c d\"", "[0]", "[1]", "[2]"));
    if (g_rand_int_range(random, 0, 3) == 0)
        return text("JSON_REMOVE(doc, '%s', '$.bb.a')", path);
    return text("%s(doc, '%s', %s)", PICK(random, "JSON_SET", "JSON_REPLACE"), path, value_make(random, 0));
}

static void expect_printed(struct stack *s, GPtrArray *keys, int id)
{
    g_ptr_array_add(
        keys, (char *)sql(s, "SELECT CONCAT('doc:', id, ':', SHA2(CAST(doc AS CHAR), 256)) FROM t WHERE id = %d", id));
}

static void test_documents_and_their_partial_updates(struct stack *s)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    sql(s, "CREATE TABLE t (id INT PRIMARY KEY, doc JSON)");
    database_sql(s->mysql, "SET /*!80003 binlog_row_value_options = PARTIAL_JSON, */ @unused = 0");
    write_settings(s, "[{table: shop.t, delete: 'doc:<id>:<doc|sha256>'}]");
    const char *from = database_position(s->mysql);
    for (int id = 0; id < DOCUMENTS; id++) {
        /* One update for each row, so that no later old image stands in for a wrong new one. */
        for (int update = 0; update < UPDATES; update++) {
            int row = id * UPDATES + update;
            sql(s, "INSERT INTO t VALUES (%d, JSON_OBJECT('a', %s, 'bb', %s, 'pad', REPEAT('p', %d)))", row,
                value_make(random, 2), value_make(random, 2), id ? 300 : 70000);
            expect_printed(s, keys, row);
            sql(s, "UPDATE t SET doc = %s WHERE id = %d", edit_make(random), row);
            expect_printed(s, keys, row);
        }
    }
    const char *printed = expect_exit(unstale(s, "replay --dry-run --from-position %s", from), 0).out;
    assert_null(strchr(printed, '#'));
    for (guint i = 0; i < keys->len; i++)
        if (!strstr(printed, keys->pdata[i]))
            rig_fail("%s was not printed", (char *)keys->pdata[i]);
}

SCENARIOS(SCENARIO(test_documents_and_their_partial_updates, ON_57 | ON_80 | ON_84 | ON_96))
