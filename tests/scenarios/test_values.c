/* Keys hold values as SELECT prints them. The real server is the oracle: what it prints for random rows is cached,
 * the rows are written to a ruled table, and every such key must go without a sweep. SEED=N picks other rows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/scenarios/literals.h"
#include "tests/scenarios/shop.h"

#define ROWS 150

/* Caches v:ID:N:VALUE for each row of `query` (id, c0, c1, ...) and each of its columns N that is not NULL. */
static void cache_selected(struct stack *s, const char *query)
{
    assert_int_equal(mysql_query(s->mysql->session, query), 0);
    MYSQL_RES *result = mysql_store_result(s->mysql->session);
    for (MYSQL_ROW row = NULL; (row = mysql_fetch_row(result));) {
        const unsigned long *lengths = mysql_fetch_lengths(result);
        for (int i = 1; i < (int)mysql_num_fields(result); i++)
            if (row[i])
                redis(s->redis, "SET v:%s:%d:%b %s", row[0], i - 1, row[i], (size_t)lengths[i],
                      mysql_fetch_field_direct(result, (unsigned)i)->name);
    }
    mysql_free_result(result);
    assert_true(keys_count(s->redis, "v:*") > 0);
}

static void expect_exactly_all_gone(struct stack *s)
{
    settle(s);
    const redisReply *left = redis(s->redis, "KEYS v:*");
    for (size_t i = 0; i < MIN(left->elements, 25); i++) {
        const redisReply *key = left->element[i];
        printf("    %s: %.200s\n", redis(s->redis, "GET %b", key->str, (size_t)key->len)->str,
               (char *)rig_keep(g_strescape(key->str, NULL)));
    }
    if (left->elements)
        rig_fail("%zu keys stayed, so unstale spelled them differently", left->elements);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static GPtrArray *types_of(const struct stack *s, const struct column_type *types)
{
    GPtrArray *chosen = rig_keep(g_ptr_array_new());
    for (; types->definition; types++)
        if (!types->only || g_str_has_prefix(s->mysql->kind, types->only))
            g_ptr_array_add(chosen, (void *)types);
    return chosen;
}

static void append_literals(GString *insert, GRand *random, const GPtrArray *types)
{
    for (guint i = 0; i < types->len; i++) {
        const struct column_type *type = types->pdata[i];
        g_string_append_printf(insert, "%s, ", g_rand_int_range(random, 0, 10) ? type->literal(random, type) : "NULL");
    }
}

/* `samples` gets random rows, and `things` is an empty table like it: the opaque columns, then c0, c1, ... and id. */
static void create_samples(struct stack *s, const GPtrArray *types)
{
    const GPtrArray *opaque = types_of(s, opaque_types);
    const char *columns = "";
    for (guint i = 0; i < opaque->len; i++)
        columns = text("%s o%u %s NULL,", columns, i, ((struct column_type *)opaque->pdata[i])->definition);
    for (guint i = 0; i < types->len; i++)
        columns = text("%s c%u %s NULL,", columns, i, ((struct column_type *)types->pdata[i])->definition);
    sql(s, "SET sql_mode = ''; CREATE TABLE samples (%s id INT PRIMARY KEY); CREATE TABLE things LIKE samples",
        columns);

    guint32 seed = g_getenv("SEED") ? (guint32)strtoul(g_getenv("SEED"), NULL, 10) : 1;
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) insert = g_string_new("INSERT INTO samples VALUES ");
    for (int id = 1; id <= ROWS; id++) {
        g_string_append(insert, id > 1 ? ", (" : "(");
        append_literals(insert, random, opaque);
        append_literals(insert, random, types);
        g_string_append_printf(insert, "%d)", id);
    }
    sql(s, "%s", insert->str);
}

static void check_types(struct stack *s, const struct column_type *all_types)
{
    const GPtrArray *types = types_of(s, all_types);
    create_samples(s, types);
    const char *rules = "";
    const char *select = "SELECT id";
    for (guint i = 0; i < types->len; i++) {
        const char *definition = ((struct column_type *)types->pdata[i])->definition;
        rules = text("%s- {table: shop.things, delete: 'v:<id>:%u:<c%u>'}\n", rules, i, i);
        select =
            text("%s, c%u%s AS `%.40s.`", select, i, g_str_has_prefix(definition, "BIT") ? " + 0" : "", definition);
    }
    start(s, rules);

    for (const char *const *change = LIST("INSERT INTO things SELECT * FROM samples", "UPDATE things SET id = -id",
                                          "UPDATE things SET id = -id");
         *change; change++) {
        cache_selected(s, text("%s FROM samples", select));
        sql(s, "%s", *change);
        expect_exactly_all_gone(s);
    }
    stop(s);

    /* With only the last column in use, all the others are stepped over rather than decoded. */
    start(s, "[{table: shop.things, delete: 'v:<id>:0:<id>'}]");
    cache_selected(s, "SELECT id, id FROM samples");
    sql(s, "DELETE FROM things");
    expect_exactly_all_gone(s);
}

static void test_exact_types(struct stack *s)
{
    check_types(s, exact_types);
}

static void test_floats(struct stack *s)
{
    check_types(s, float_types);
}

static void test_exact_types_with_full_metadata(struct stack *s)
{
    sql(s, "SET GLOBAL binlog_row_metadata = FULL");
    check_types(s, exact_types);
    sql(s, "SET GLOBAL binlog_row_metadata = DEFAULT");
}

static void test_long_label_lists(struct stack *s)
{
    const char *labels = "'l1'";
    const char *members = NULL;
    for (int i = 2; i <= 300; i++) {
        labels = text("%s, 'l%d'", labels, i);
        members = i == 64 ? labels : members;
    }
    sql(s, "CREATE TABLE things (e ENUM(%s), m SET(%s), id INT)", labels, members);
    start(s, "[{table: shop.things, delete: 'v:<id>:<e>:<m>'}]");
    cache_fill(s, "v:1:l300:l1,l33,l64", "v:2:l256:");
    sql(s, "INSERT INTO things VALUES ('l300', 'l64,l1,l33', 1), ('l256', '', 2)");
    expect_exactly_all_gone(s);
}

static void test_timestamps_follow_the_servers_zone(struct stack *s)
{
    sql(s, "CREATE TABLE things (at TIMESTAMP NULL); SET GLOBAL time_zone = '+05:30'; SET time_zone = '+00:00'");
    const char *rule = "[{table: shop.things, delete: 'at:<at>'}]";
    start(s, rule);
    cache_fill(s, "at:2024-07-01 17:30:00", "at:2024-07-01 12:00:00");
    sql(s, "INSERT INTO things VALUES ('2024-07-01 12:00:00'), ('2024-01-01 12:00:00')");
    expect_gone(s, "at:2024-07-01 17:30:00");
    expect_kept(s, "at:2024-07-01 12:00:00");
    stop(s);

    s->mysql_settings = text("socket: %s, " MYSQL_LOGIN ", time_zone: Europe/Berlin", s->mysql->socket);
    start(s, rule);
    cache_refill(s, "at:2024-07-01 14:00:00", "at:2024-01-01 13:00:00", "at:2024-07-01 17:30:00");
    sql(s, "DELETE FROM things; SET GLOBAL time_zone = SYSTEM");
    expect_gone(s, "at:2024-07-01 14:00:00", "at:2024-01-01 13:00:00");
    expect_kept(s, "at:2024-07-01 17:30:00");
}

/* Every byte; and for a multi-byte set every pair of bytes, and all that it can hold of Unicode's first plane. */
static void fill_charset(struct stack *s, const char *charset, bool multibyte)
{
    const char *insert = text("INSERT IGNORE INTO text_%s SELECT", charset);
    bool unicode = g_str_has_prefix(charset, "utf") || strcmp(charset, "ucs2") == 0;
    sql(s, "CREATE TABLE text_%s (id VARCHAR(30) CHARACTER SET ascii, v TEXT CHARACTER SET %s) ENGINE=MyISAM", charset,
        charset);
    if (!unicode)
        sql(s, "%s CONCAT('%s-', n), CONVERT(CHAR(n - 1) USING %s) FROM numbers", insert, charset, charset);
    if (multibyte)
        sql(s, "%s CONCAT('%s-u', page), CONVERT(v USING %s) FROM unicode", insert, charset, charset);
    /* In EUC-JP, lower first bytes are shifts, with which these pairs would make ill-formed text. */
    if (multibyte && !unicode)
        sql(s,
            "%s CONCAT('%s-x', a.n), GROUP_CONCAT(CONVERT(CHAR(a.n - 1, b.n - 1) USING %s) SEPARATOR '') "
            "FROM numbers a, numbers b WHERE a.n > %d AND b.n > 64 GROUP BY a.n",
            insert, charset, charset, strstr("ujis eucjpms", charset) ? 0xa0 : 0x80);
}

static void test_every_character_set(struct stack *s)
{
    numbers_create(s, 256);
    sql(s, "SET sql_mode = '', group_concat_max_len = 100000;"
           "CREATE TABLE unicode (page INT, v TEXT) ENGINE=MyISAM;"
           "INSERT INTO unicode SELECT page, GROUP_CONCAT(CONVERT(UNHEX(LPAD(HEX(page * 256 + n - 1), 8, '0')) "
           "USING utf32) SEPARATOR '') FROM numbers, (SELECT n - 1 AS page FROM numbers UNION SELECT 502 UNION SELECT "
           "512) pages "
           "WHERE page NOT BETWEEN 216 AND 223 GROUP BY page");
    g_auto(GStrv) charsets = g_strsplit(sql(s, "SELECT GROUP_CONCAT(character_set_name, ',', maxlen) "
                                               "FROM information_schema.character_sets"),
                                        ",", -1);
    assert_true(g_strv_length(charsets) >= 2 * 30);
    for (char **charset = charsets; *charset; charset += 2) {
        fill_charset(s, charset[0], strcmp(charset[1], "1") != 0);
        cache_selected(s, text("SELECT id, v AS `%s` FROM text_%s", charset[0], charset[0]));
    }

    start(s, "[{table: 'shop.text_*', delete: 'v:<id>:0:<v>'}]");
    for (char **charset = charsets; *charset; charset += 2)
        sql(s, "DELETE FROM text_%s", charset[0]);
    expect_exactly_all_gone(s);
}

SCENARIOS(SCENARIO(test_exact_types, ON_ALL), SCENARIO(test_floats, ON_ALL),
          SCENARIO(test_exact_types_with_full_metadata, ON_BOTH | ON_96), SCENARIO(test_long_label_lists, ON_BOTH),
          SCENARIO(test_timestamps_follow_the_servers_zone, ON_BOTH),
          SCENARIO(test_every_character_set, ON_BOTH | ON_57))
