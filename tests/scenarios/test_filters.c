/* Which rows a rule selects, and how filters and encodings spell their keys. */
#include "tests/rig/scenario.h"

#include <string.h>

/* A template, and an SQL expression for the key that it must give. */
struct spelling {
    const char *template;
    const char *expected;
};

/* Inserts one row into `t`. Each template gets a prefix of its own, so that no two can stand in for each other. */
static void expect_spellings(struct stack *s, const char *row, const struct spelling *spellings)
{
    g_autoptr(GString) rules = g_string_new("- table: shop.t\n  delete:\n");
    for (const struct spelling *one = spellings; one->template; one++)
        g_string_append_printf(rules, "  - 'k%td:%s'\n", one - spellings, one->template);
    start(s, rules->str);

    sql(s, "CREATE TEMPORARY TABLE sample LIKE t; INSERT INTO sample VALUES (%s)", row);
    const char *const *keys = NULL;
    for (const struct spelling *one = spellings; one->template; one++)
        keys = list_join(keys, LIST(text("k%td:%s", one - spellings, sql(s, "SELECT %s FROM sample", one->expected))));
    keys_fill(s->redis, list_join(keys, LIST("k0:other")));

    sql(s, "INSERT INTO t VALUES (%s)", row);
    expect_kept(s, "k0:other");
    const redisReply *left = redis(s->redis, "KEYS k*");
    for (size_t i = 0; i < left->elements; i++)
        if (strcmp(left->element[i]->str, "k0:other") != 0)
            rig_fail("%s is still cached", left->element[i]->str);
}

static void test_text_filters(struct stack *s)
{
    sql(s, "CREATE TABLE t (name VARCHAR(40), old VARCHAR(9) CHARSET latin1, raw VARBINARY(9), nothing TEXT)");
    expect_spellings(s, "'Émile:A,b)c:', 'Ñu', x'00ff1a', NULL",
                     (const struct spelling[]){{"<name|lower>", "LOWER(name)"},
                                               {"<name|upper>", "UPPER(name)"},
                                               {"<old|lower>", "'ñu'"},
                                               {"<name|replace(:,-)>", "REPLACE(name, ':', '-')"},
                                               {"<name|replace(:,)>", "REPLACE(name, ':', '')"},
                                               {"<name|replace(\\,b\\),\\x20)>", "REPLACE(name, ',b)', ' ')"},
                                               {"<name|md5>", "MD5(name)"},
                                               {"<name|sha1>", "SHA1(name)"},
                                               {"<name|sha256>", "SHA2(name, 256)"},
                                               {"<name|lower|md5|upper>", "UPPER(MD5(LOWER(name)))"},
                                               {"<raw|hex>", "LOWER(HEX(raw))"},
                                               {"<raw|md5>", "MD5(raw)"},
                                               {"<nothing|default(none)>", "'none'"},
                                               {"<nothing|default()>", "''"},
                                               {"<nothing|lower|default(None)>", "'None'"},
                                               {"<old|default(none)>", "'Ñu'"},
                                               {"\\x41\\<\\\\{<old>}", "'A<\\\\{Ñu}'"},
                                               {0}});
}

static void test_number_and_time_filters(struct stack *s)
{
    sql(s, "CREATE TABLE t (id INT, big BIGINT UNSIGNED, yes BOOL, no BOOL, flag BIT(1), day DATE, at DATETIME(3))");
    expect_spellings(s, "42, 18446744073709551615, 1, 0, 1, '2024-02-29', '2024-12-31 23:05:09.250'",
                     (const struct spelling[]){{"<id|pad(8)>", "'00000042'"},
                                               {"<id|pad(4,x)>", "'xx42'"},
                                               {"<id|pad(1)>", "42"},
                                               {"<id|mod(16)>", "id % 16"},
                                               {"<big|mod(1000)|pad(4)>", "'0615'"},
                                               {"<yes|bool>", "'true'"},
                                               {"<no|bool>", "'false'"},
                                               {"<flag|bool(True,False)>", "'True'"},
                                               {"<no|bool(True,False)>", "'False'"},
                                               {"<at|date>", "DATE(at)"},
                                               {"<day|date(%Y%m%d)>", "'20240229'"},
                                               {"<at|date(%y/%j %H:%M:%S)>", "'24/366 23:05:09'"},
                                               {0}});
}

static void test_uuid_in_both_byte_orders(struct stack *s)
{
    sql(s, "CREATE TABLE t (plain BINARY(16), swapped BINARY(16));"
           "SET @id = '6ccd780c-baba-1026-9564-5b8c65600000'");
    expect_spellings(s, "UUID_TO_BIN(@id), UUID_TO_BIN(@id, 1)",
                     (const struct spelling[]){{"<plain|uuid>", "@id"}, {"<swapped|uuid(swap)>", "@id"}, {0}});
}

static void test_json(struct stack *s)
{
    sql(s, "CREATE TABLE t (doc JSON, large JSON)");
    expect_spellings(s,
                     "'{\"a\": {\"b\": [7, \"x\\\\u00e9\\\\\"y\"]}, \"big\": 18446744073709551615, \"minus\": -70000, "
                     "\"half\": 1.5, \"on\": true, \"two words\": 2, \"nil\": null}', "
                     "JSON_OBJECT('filler', REPEAT('x', 70000), 'id', 70000)",
                     (const struct spelling[]){{"<doc|json($.a.b[0])>", "7"},
                                               {"<doc|json($.a.b[1])>", "'xé\"y'"},
                                               {"<doc|json($.big)>", "'18446744073709551615'"},
                                               {"<doc|json($.minus)>", "-70000"},
                                               {"<doc|json($.half)>", "'1.5'"},
                                               {"<doc|json($.on)>", "'true'"},
                                               {"<doc|json($.\"two words\")>", "2"},
                                               {"<doc|json($.a.b[2])|default(none)>", "'none'"},
                                               {"<doc|json($.absent)|default(none)>", "'none'"},
                                               {"<large|json($.id)>", "70000"},
                                               {0}});
}

static void test_partial_json_updates(struct stack *s)
{
    sql(s,
        "CREATE TABLE t (id INT PRIMARY KEY, doc JSON); SET binlog_row_value_options = PARTIAL_JSON;"
        "INSERT INTO t VALUES (1, JSON_OBJECT('owner', 'ada', 'tags', JSON_ARRAY('x', 'y'), 'z', REPEAT('z', 999)))");
    start(s, "[{table: shop.t, delete: ['owner:<doc|json($.owner)>', 'tag:<doc|json($.tags[0])>']}]");
    cache_fill(s, "owner:ada", "owner:bob", "owner:eve", "tag:y");
    sql(s, "UPDATE t SET doc = JSON_REPLACE(doc, '$.owner', 'bob')");
    expect_gone(s, "owner:ada", "owner:bob");
    expect_kept(s, "tag:y");

    cache_fill(s, "tag:x", "tag:z");
    sql(s, "UPDATE t SET doc = JSON_REMOVE(doc, '$.tags[0]')");
    expect_gone(s, "tag:x", "tag:y");
    expect_kept(s, "owner:eve", "tag:z");
}

static void test_null_skips_only_its_key(struct stack *s)
{
    sql(s, "CREATE TABLE t (id INT, email TEXT)");
    start(s, "[{table: shop.t, delete: ['user:<id>', 'email:<email|lower>']}]");
    cache_fill(s, "user:1", "email:", "email:null");
    sql(s, "INSERT INTO t VALUES (1, NULL)");
    expect_gone(s, "user:1");
    expect_kept(s, "email:", "email:null");
    assert_int_equal(status_number(s, "rules.0.skips"), 1);
}

static void test_when_tests_each_row_image(struct stack *s)
{
    sql(s, "CREATE TABLE t (id INT, slug TEXT, state ENUM('draft', 'live', 'pinned'), site INT);"
           "INSERT INTO t VALUES (1, 'a', 'draft', 1), (2, 'b', 'live', NULL), (3, 'c', 'live', 2)");
    start(s, "[{table: shop.t, when: {state: [live, pinned], site: [1, null]}, delete: 'page:<slug>'}]");
    cache_fill(s, "page:a", "page:a2", "page:b", "page:b2", "page:c");
    sql(s, "UPDATE t SET slug = 'a2', state = 'pinned' WHERE id = 1;"
           "UPDATE t SET slug = 'b2', state = 'draft' WHERE id = 2; DELETE FROM t WHERE id = 3");
    expect_gone(s, "page:a2", "page:b");
    expect_kept(s, "page:a", "page:b2", "page:c");
}

static void test_table_regex_names_variables(struct stack *s)
{
    sql(s, "CREATE TABLE wp_7_posts (id INT); CREATE TABLE wp_7_posts_old (id INT)");
    start(s, "[{table_regex: '(?<app>[a-z]+)\\.wp_(?P<site>\\d+)_posts', delete: '<app|upper>:<site>:post:<id>'}]");
    cache_fill(s, "SHOP:7:post:1", "SHOP:7:post:2", "SHOP:8:post:1");
    sql(s, "INSERT INTO wp_7_posts VALUES (1); INSERT INTO wp_7_posts_old VALUES (2)");
    expect_gone(s, "SHOP:7:post:1");
    expect_kept(s, "SHOP:7:post:2", "SHOP:8:post:1");

    sql(s, "TRUNCATE wp_7_posts");
    expect_gone(s, "SHOP:7:post:2");
    expect_kept(s, "SHOP:8:post:1");

    sql(s, "CREATE TABLE wp_8_posts (id INT); INSERT INTO wp_8_posts VALUES (1)");
    expect_gone(s, "SHOP:8:post:1");
}

static void test_let(struct stack *s)
{
    sql(s, "CREATE TABLE t (id INT, lang TEXT)");
    start(s, "[{table: shop.t, let: {vary: '<id>:<lang|lower>:', whole: 'default:t'},"
             " delete: [':1:template.cache.card.<vary|md5>', ':1:<whole|sha1>']}]");
    const char *fragment = text(":1:template.cache.card.%s", sql(s, "SELECT MD5('1:fr:')"));
    const char *other = text(":1:template.cache.card.%s", sql(s, "SELECT MD5('2:fr:')"));
    const char *table = text(":1:%s", sql(s, "SELECT SHA1('default:t')"));
    const char *other_table = text(":1:%s", sql(s, "SELECT SHA1('default:u')"));
    cache_fill(s, fragment, other, table, other_table, ":1:template.cache.card.index");
    sql(s, "INSERT INTO t VALUES (1, 'FR')");
    expect_gone(s, fragment, table);
    expect_kept(s, other);

    sql(s, "TRUNCATE t");
    expect_gone(s, other);
    expect_kept(s, other_table, ":1:template.cache.card.index");
}

static GBytes *from_hex(const char *hex)
{
    GByteArray *bytes = g_byte_array_new();
    for (; *hex; hex += 2)
        g_byte_array_append(bytes, &(guint8){g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1])}, 1);
    return g_byte_array_free_to_bytes(bytes);
}

static void test_jdk_keys_match_java(struct stack *s)
{
    /* Java writes NUL and characters past U+FFFF in its own way, and strings past 65,535 bytes with another header. */
    const char *const *values = LIST("'ada'", "''", "'é漢'", "CONCAT('a', CHAR(0 USING utf8mb4), 'b')", "'😀'",
                                     "REPEAT('x', 300)", "REPEAT('😀', 11000)", "'only swept'");
    sql(s, "CREATE TABLE t (name MEDIUMTEXT)");
    s->redis_settings = text("url: 'redis://%s', prefix: 'app:', key_encoding: jdk", s->redis->address);
    start(s, "[{table: shop.t, delete: 'user:<name>'}]");

    const char *const *argv = LIST("java", source_path("tests/fixtures/JdkKeys.java"));
    for (const char *const *value = values; *value; value++)
        argv = list_join(argv, LIST(sql(s, "SELECT HEX(CONCAT('app:user:', %s))", *value)));
    argv = list_join(argv, LIST(sql(s, "SELECT HEX('app:login:abc')")));
    g_auto(GStrv) lines = g_strsplit(expect_exit(process_run(argv), 0).out, "\n", -1);
    for (char **line = lines; **line; line++) {
        g_autoptr(GBytes) key = from_hex(*line);
        redis(s->redis, "SET %b cached", g_bytes_get_data(key, NULL), g_bytes_get_size(key));
    }
    cache_fill(s, "app:user:ada");

    for (const char *const *value = values; value[1]; value++) {
        long before = keys_count(s->redis, "\xac\xed*");
        sql(s, "INSERT INTO t VALUES (%s)", *value);
        eventually(keys_count(s->redis, "\xac\xed*") == before - 1, "the key for %s differs from Java's", *value);
    }
    sql(s, "TRUNCATE t");
    expect_kept(s, "app:user:ada");
    assert_int_equal(keys_count(s->redis, "\xac\xed*user*"), 0);
    assert_int_equal(keys_count(s->redis, "\xac\xed*login*"), 1);
}

static void test_wrong_filters_are_refused(struct stack *s)
{
    for (const char *const *filter = LIST("lowr", "mod(0)", "mod(x)", "pad", "replace(a)", "uuid(big)", "json($.a[)",
                                          "md5(1)", "bool(a)", "default(x");
         *filter; filter++) {
        write_settings(s, text("[{table: shop.t, delete: 'k:<id|%s>'}]", *filter));
        struct result result = unstale(s, "check --offline");
        if (result.status != 2 || !matches(text("%s%s", result.out, result.err), "unstale.yaml:\\d+:\\d+: "))
            rig_fail("%s is not refused with its place: %s", *filter, result.err);
    }
}

static void test_when_ignores_letter_case_beyond_ascii(struct stack *s)
{
    sql(s, "CREATE TABLE t (id INT PRIMARY KEY, city VARCHAR(20) CHARSET utf8mb4)");
    start(s, "[{table: shop.t, when: {city: MÜNCHEN}, delete: 'page:<id>'}]");
    cache_fill(s, "page:1", "page:2");
    sql(s, "INSERT INTO t VALUES (1, 'München'), (2, 'Münster')");
    expect_gone(s, "page:1");
    expect_kept(s, "page:2");
}

SCENARIOS(SCENARIO(test_wrong_filters_are_refused, ON_NO_MYSQL), SCENARIO(test_text_filters, ON_BOTH),
          SCENARIO(test_number_and_time_filters, ON_BOTH), SCENARIO(test_uuid_in_both_byte_orders, ON_84),
          SCENARIO(test_json, ON_BOTH), SCENARIO(test_partial_json_updates, ON_84),
          SCENARIO(test_null_skips_only_its_key, ON_MARIADB), SCENARIO(test_when_tests_each_row_image, ON_MARIADB),
          SCENARIO(test_table_regex_names_variables, ON_MARIADB), SCENARIO(test_let, ON_MARIADB),
          SCENARIO(test_jdk_keys_match_java, ON_MARIADB),
          SCENARIO(test_when_ignores_letter_case_beyond_ascii, ON_MARIADB))
