#include "tests/unit/unit.h"

#include "invalidator/rules/schema_check.h"
#include "invalidator/rules/sweep_matcher.h"

/* The ops of one row of d.t whose only column, v, is of this type and prints as this. NULL data is NULL. */
static struct batch *row_plan(const struct ruleset *rules, const char *type, struct bytes value)
{
    g_autofree char *columns = g_strconcat("v ", type, NULL);
    g_autoptr(Catalog) catalog = catalog_of(table_of("d", "t", columns));
    struct column column = {"v", TYPE_VARCHAR, .charset = charset_by_name("binary")};
    struct layout layout = {1, .columns = &column, .named = true};
    struct cell cell = {value.data, (uint32_t)value.size, value.data ? CELL_VALUE : CELL_NULL};
    struct collector *collector = collector_new(rules, MAX_BATCH_OPS);
    struct planner planner;
    planner_init(&planner, rules, SELECT_ALL, collector);
    struct plan *plan = plan_new(&planner, catalog, catalog_find(catalog, "d", "t"), &layout);
    planner_add_row(&planner, plan, &(struct rows){EVENT_INSERT, &cell, &cell, .layout = &layout});
    struct batch *batch = collector_take(collector);
    plan_free(plan);
    planner_clear(&planner);
    collector_free(collector);
    return batch;
}

static struct ruleset *rule_deleting(const char *redis, const char *template)
{
    g_autofree char *rule = g_strdup_printf("- {table: d.t, let: {l: 'x<v>'}, delete: '%s'}", template);
    return rules_of(redis, rule);
}

static bool sweep_takes(const struct ruleset *rules, const char *type, struct bytes key)
{
    g_autofree char *columns = g_strconcat("v ", type, NULL);
    g_autoptr(Catalog) catalog = catalog_of(table_of("d", "t", columns));
    g_autoptr(Batch) batch = batch_of_everything(rules, catalog, SELECT_ALL);
    g_autoptr(GString) ops = g_string_new(NULL);
    size_t open = SIZE_MAX;
    struct sweep_matcher *matcher = sweep_matcher_new(text_from(((struct op_list *)batch->lists->pdata[0])->ops, 0));
    bool taken = sweep_matcher_apply(matcher, rules->keyspaces, key, ops, &open);
    sweep_matcher_free(matcher);
    return taken;
}

static struct bytes first_key(const struct batch *batch)
{
    struct cursor c = cursor_over(text_from(((struct op_list *)batch->lists->pdata[0])->ops, 0));
    struct op op;
    assert_true(op_next(&c, &op));
    return op_arg(op, 0);
}

/* The sweep must take whatever the template makes: that is what lets it stand in for unknown rows. */
TEST(test_each_filter_makes_its_key_and_a_shape_that_takes_it)
{
    static const char *const cases[][4] = {
        {"k:<v>", "int", "-42", "k:-42"},
        {"k:{< v | upper >}", "varchar(9)", "\xc3\xa9x", "k:{\xc3\x89X}"},
        {"k:<v|lower>", "enum('Paid','Sent')", "Paid", "k:paid"},
        {"k:<v>", "set('a','b')", "a,b", "k:a,b"},
        {"k:<v|replace(:,-)>", "text", "a:b:c", "k:a-b-c"},
        {"k:<v|replace(\\,,:)>", "text", "a,b", "k:a:b"},
        {"k:<v|replace( ,T)>", "datetime", "2027-01-02 03:04:05", "k:2027-01-02T03:04:05"},
        {"k:<v|md5>", "text", "a", "k:0cc175b9c0f1b6a831c399e269772661"},
        {"k:<l|sha1|upper>", "text", "", "k:11F6AD8EC52A2984ABAAFD7C3B516503785C2072"},
        {"k:<v|hex>", "varbinary(4)", "\xff:", "k:ff3a"},
        {"k:<v|uuid(swap)>", "binary(16)", "0123456789abcdef", "k:34353637-3233-3031-3839-616263646566"},
        {"k:<v>", "binary(3)", "a:b", "k:a:b"},
        {"k:<v|pad(5)>", "int", "-42", "k:-0042"},
        {"k:<v|mod(16)|pad(2)>", "bigint unsigned", "18446744073709551615", "k:15"},
        {"k:<v|date(%Y%m/%H:%M)>", "datetime(3)", "2027-01-02 03:04:05.678", "k:202701/03:04"},
        {"k:<v|date>", "datetime", "0000-00-00 00:00:00", "k:0000-00-00"},
        {"k:<v|json($.a[1].\"b c\")>", "text", "{\"a\": [0, {\"b c\": 12345678901234567890.10}]}",
         "k:12345678901234567890.10"},
        {"k:<v|json(a)>", "text", "{\"x\":\"}\",\"a\":\"\\u00e9\"}", "k:\xc3\xa9"},
        {"k:<v|json($.no)|default(-)>", "text", "{}", "k:-"},
        {"k:<v|default(none)>", "int", NULL, "k:none"},
        {"k:<v|bool(True,False)>", "tinyint(1)", "0", "k:False"},
        {"\\x01\\<*[<v>]\\\\", "decimal(5,2)", "1.50", "\x01<*[1.50]\\"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Ruleset) rules = rule_deleting("", cases[i][0]);
        g_autoptr(Batch) batch =
            row_plan(rules, cases[i][1], cases[i][2] ? bytes_of_string(cases[i][2]) : bytes_of(NULL, 0));
        g_autofree char *key = g_strndup((const char *)first_key(batch).data, first_key(batch).size);
        assert_string_equal(key, cases[i][3]);
        assert_string_equal(sweep_takes(rules, cases[i][1], first_key(batch)) ? key : "not swept", key);
    }
}

TEST(test_a_sweep_leaves_what_the_template_could_not_make)
{
    g_autoptr(Ruleset) rules = rule_deleting("prefix: 'a*', protect: ['user:7']", "user:<v>");
    assert_true(sweep_takes(rules, "int", BYTES("a*user:1")));
    const char *foreign[] = {"a*user:count", "a*user:1:x", "abuser:1", "a*user:", "a*user:1\n", "a*user:7"};
    for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++)
        assert_false(sweep_takes(rules, "int", bytes_of_string(foreign[i])));
    assert_false(sweep_takes(rules, "text", BYTES("a*user:login:abc")));
    assert_false(sweep_takes(rules, "enum('x')", BYTES("a*user:count")));
}

TEST(test_any_bytes_survive_java_encoding_and_its_sweep)
{
    g_autoptr(Ruleset) rules = rule_deleting("key_encoding: jdk", "k:<v>");
    g_autoptr(Batch) batch = row_plan(rules, "text", BYTES("\0\xf0\x9f\x98\x80"));
    assert_true(bytes_equal(first_key(batch), BYTES("\xac\xed\0\x05t\0\x0ak:\xc0\x80\xed\xa0\xbd\xed\xb8\x80")));
    assert_true(sweep_takes(rules, "text", first_key(batch)));
    assert_false(sweep_takes(rules, "text", BYTES("k:plain")));
}

TEST(test_row_values_stay_data_in_a_glob)
{
    g_autoptr(Ruleset) rules = rules_of("", "- {table: d.t, delete_matching: 'c:<v>:*'}");
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 300; round++) {
        char value[4];
        for (size_t i = 0; i < sizeof value; i++)
            value[i] = "*?[]\\^-.$(|\0\n\xff"[g_rand_int_range(random, 0, 14)];
        g_autoptr(Batch) batch = row_plan(rules, "text", bytes_of(value, sizeof value));
        g_autoptr(GString) own = g_string_append(g_string_append_len(g_string_new("c:"), value, sizeof value), ":1"),
                           ops = g_string_new(NULL);
        struct sweep_matcher *matcher =
            sweep_matcher_new(text_from(((struct op_list *)batch->lists->pdata[0])->ops, 0));
        size_t open = SIZE_MAX;
        assert_true(sweep_matcher_apply(matcher, rules->keyspaces, text_from(own, 0), ops, &open));
        own->str[2 + round % 4] = 'x';
        assert_false(sweep_matcher_apply(matcher, rules->keyspaces, text_from(own, 0), ops, &open));
        sweep_matcher_free(matcher);
    }
}

TEST(test_a_key_past_the_limit_is_swept_instead)
{
    g_autoptr(Ruleset) rules = rule_deleting("", "k:<v>");
    g_autofree char *value = g_strnfill(MAX_KEY_BYTES, 'x');
    g_autoptr(Batch) batch = row_plan(rules, "text", bytes_of_string(value));
    g_autofree char *text = batch_text(batch);
    assert_string_equal(text, "# sweep k:*\n");
}

TEST(test_mistakes_name_their_place_and_fix)
{
    static const char *const cases[][2] = {
        {"- {table: d.t, delete: 'k:<v'}", "test.yaml:4:24: in 'k:<v': a < has no closing >"},
        {"- {table: d.t, delete: 'k:<v|lowr>'}", "did you mean \"lower\"?"},
        {"- {table: d.t, delete: 'k:<v|mod(0)>'}", "write mod(16)"},
        {"- {table: d.t, delete: '<v>'}", "would match every key"},
        {"- {table: d.t, delete_matching: '*'}", "matches every key"},
        {"- {table: d.t, let: {a: '<b>', b: '<a>'}, delete: 'k'}", "refers to itself"},
        {"- {table: users, delete: 'k'}", "is not database.table"},
        {"- {table: d.t, target: page, delete: 'k'}", "no target \"page\""},
        {"- {table: d.t, second_delete: 5, delete: 'k'}", "a number with a unit"},
        {"- {table: d.t, events: [], delete: 'k'}", "this list is empty"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(rules_try("", cases[i][0], &error));
        assert_true(error_is(error, ERROR_SETTINGS));
        assert_contains(error->message, cases[i][1]);
    }
}

TEST(test_input_past_a_limit_is_refused)
{
    g_autofree char *brackets = g_strnfill(100000, '['), *deep = g_strconcat("- ", brackets, NULL);
    g_autoptr(GString) aliases = g_string_new("- {table: d.t, delete: &a0 [k, k]}\n"),
                       lets = g_string_new("- table: d.t\n  delete: k\n  let:\n    l0: x\n");
    for (int i = 1; i < 40; i++) {
        g_string_append_printf(aliases, "x-%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        g_string_append_printf(lets, "    l%d: '<l%d><l%d>'\n", i, i - 1, i - 1);
    }
    const char *cases[][2] = {
        {deep, "levels deep"}, {aliases->str, "with aliases expanded"}, {lets->str, "with its lets expanded"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(rules_try("", cases[i][0], &error));
        assert_contains(error->message, cases[i][1]);
    }
}

TEST(test_protect_is_read_like_any_other_setting)
{
    g_setenv("UNSTALE_TEST_APP", "app", TRUE);
    g_autoptr(Ruleset) rules = rule_deleting("protect: ['${UNSTALE_TEST_APP}:session:*']", "app:<v>:<v>");
    assert_true(sweep_takes(rules, "text", BYTES("app:user:1")));
    assert_false(sweep_takes(rules, "text", BYTES("app:session:1")));
    g_autoptr(GError) error = NULL;
    assert_null(rules_try("protect: '${UNSTALE_TEST_UNSET}:*'", "- {table: d.t, delete: k}", &error));
    assert_contains(error->message, "UNSTALE_TEST_UNSET is not set");
}

TEST(test_replace_and_date_keep_a_shape_narrow)
{
    static const char *const cases[][4] = {
        {"k:<v|uuid|replace(-,)>", "binary(16)", "0123456789abcdef", "k:count k:42 k:"},
        {"k:<v|replace(.,_)>", "decimal(5,2)", "-1.50", "k:count k:1.50"},
        {"k:<v|replace(-,)|replace(:,)|replace( ,)>", "datetime", "2027-01-02 03:04:05", "k:count k:lock:1 k:42"},
        {"k:<v|replace(-,:)>", "date", "2027-01-02", "k:lock:1"},
        {"k:<v|replace( 00:00:00,)>", "datetime", "2027-01-02 00:00:00", "k:count k:lock:1"},
        {"k:<v|replace(0,)>", "int", "0", "k:count"},
        {"k:<v|upper|replace(AI,-)>", "enum('paid','sent')", "paid", "k:count"},
        {"k:<v|replace(a,b)|lower>", "enum('A','a')", "A", "k:count"},
        {"k:<l|replace(:,-)>", "text", "a:b", "k:count k:x:1"},
        {"k:<v|date(%b)>", "date", "2027-01-02", "k:lock:nightly k:top"},
        {"k:<v|date(%T)>", "datetime", "2027-01-02 03:04:05", "k:lock:1 k:count"},
        {"k:<v|date(%c)|replace( ,_)>", "datetime", "2027-01-02 03:04:05", "k:lock:1 k:count"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Ruleset) rules = rule_deleting("", cases[i][0]);
        g_autoptr(Batch) batch = row_plan(rules, cases[i][1], bytes_of_string(cases[i][2]));
        assert_string_equal(sweep_takes(rules, cases[i][1], first_key(batch)) ? "" : cases[i][0], "");
        g_auto(GStrv) foreign = g_strsplit(cases[i][3], " ", -1);
        for (char **key = foreign; *key; key++)
            assert_string_equal(sweep_takes(rules, cases[i][1], bytes_of_string(*key)) ? cases[i][0] : "", "");
    }
}

TEST(test_every_code_of_strftime_has_a_shape_that_takes_it)
{
    const char *flags[] = {"", "-", "_", "^", "#", "012", "30", "E", "O"};
    const char *values[] = {"2027-09-01 03:04:05", "1901-12-31 23:59:59", "0000-00-00 00:00:00"};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        for (const char *code = "aAbBcCdDeFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%Q"; *code; code++) {
            g_autofree char *template = g_strdup_printf("k:<v|date(%%%s%c)>", flags[i], *code);
            g_autoptr(Ruleset) rules = rule_deleting("", template);
            for (size_t j = 0; j < G_N_ELEMENTS(values); j++) {
                g_autoptr(Batch) batch = row_plan(rules, "datetime", bytes_of_string(values[j]));
                assert_string_equal(sweep_takes(rules, "datetime", first_key(batch)) ? "" : template, "");
            }
            assert_string_equal(sweep_takes(rules, "datetime", BYTES("k:lock:1")) ? template : "", "");
        }
    }
}

/* Each replace can make a shape longer. */
TEST(test_a_long_chain_of_replaces_still_has_a_shape)
{
    g_autoptr(GString) template = g_string_new("k:<v");
    for (int i = 0; i < 60; i++)
        g_string_append(template, "|replace(a,a)");
    g_autoptr(Ruleset) rules = rule_deleting("", g_string_append_c(template, '>')->str);
    assert_true(sweep_takes(rules, "enum('a')", BYTES("k:a")));
}

TEST(test_a_bare_word_is_no_sweep_glob)
{
    const char *off[] = {"off", "No", "false", "[off]"}, *globs[] = {"'k*'", "k:all", "['k:*', 'users']"},
               *refused[] = {"yes", "on", "none", "'never'", "0", "['k:*', off]"};
    for (size_t i = 0; i < G_N_ELEMENTS(off); i++) {
        g_autofree char *rule = g_strdup_printf("- {table: d.t, delete: 'k:<v>', sweep: %s}", off[i]);
        g_autoptr(Ruleset) rules = rules_of("", rule);
        assert_true(rules->rules->settings->sweep_off);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++) {
        g_autofree char *rule = g_strdup_printf("- {table: d.t, delete: 'k:<v>', sweep: %s}", globs[i]);
        g_autoptr(Ruleset) rules = rules_of("", rule);
        assert_true(rules->rules->sweep_globs->len);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autofree char *rule = g_strdup_printf("- {table: d.t, delete: 'k:<v>', sweep: %s}", refused[i]);
        g_autoptr(GError) error = NULL;
        assert_null(rules_try("", rule, &error));
        assert_contains(error->message, "sweep takes globs");
    }
}

/* The error for a file with these lines under `mysql:`, and more at the top; "" if there is none. */
static char *settings_error(const char *mysql, const char *more)
{
    g_autofree char *text = g_strdup_printf("mysql: {user: u, %s}\nredis: {url: 'redis://127.0.0.1'}\n"
                                            "rules: {table: d.t, delete: k}\n%s",
                                            mysql, more);
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_parse("test.yaml", bytes_of_string(text), SETTINGS_ALL, &error);
    return g_strdup(settings ? "" : error->message);
}

TEST(test_a_zone_whose_sign_would_be_reversed_is_refused)
{
    const char *refused[] = {"time_zone: GMT+8", "time_zone: 'utc-05:30'", "time_zone: UTC8", "time_zone: CST+8"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autofree char *error = settings_error(refused[i], "");
        assert_contains(error, "'+08:00'");
    }
    g_autofree char *offset = settings_error("time_zone: '+08:00'", ""), *name = settings_error("time_zone: GMT+0", "");
    assert_string_equal(offset, "");
    assert_string_equal(name, "");
}

/* Whether a rule of d.t, whose column v is of this type, fits if `error` is NULL, and else fails with it. */
static void expect_fit(const char *type, const char *keys, const char *error)
{
    g_autofree char *columns = g_strconcat("v ", type, NULL), *rule = g_strdup_printf("- {table: d.t, %s}", keys);
    g_autoptr(Catalog) catalog = catalog_of(table_of("d", "t", columns));
    g_autoptr(Ruleset) rules = rules_of("", rule);
    g_autoptr(GArray) rule_errors = rules_check_schema(rules, catalog, NULL);
    const char *text = rule_errors->len ? g_array_index(rule_errors, struct rule_error, 0).text : keys;
    if (error)
        assert_contains(text, error);
    else
        assert_string_equal(text, keys);
}

TEST(test_a_condition_that_can_never_hold_is_refused)
{
    static const char *const cases[][3] = {
        {"tinyint(1)", "yes", "is never \"yes\"; write a number, true or false"},
        {"bit(1)", "[1, 'true']", "is never \"true\""},
        {"decimal(5,2)", "'1,50'", "is never \"1,50\""},
        {"int", "[0, -1, '2', 1e3, TRUE, false, null]", NULL},
        {"date", "today", "is never \"today\""},
        {"time", "'-01:00:00'", NULL},
        {"enum('paid','sent')", "[sent, payed]", "did you mean \"paid\"?"},
        {"enum('Paid','müde','1.0')", "[PAID, MÜDE, 1, '', true, null]", NULL},
        {"enum('a','?')", "\xf0\x9f\x98\x80", NULL},
        {"set('a','b')", "['a,b', b, '']", NULL},
        {"set('a','b')", "'a,c'", "is never \"c\""},
        {"text", "yes", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *keys = g_strdup_printf("when: {v: %s}, delete: k", cases[i][1]);
        expect_fit(cases[i][0], keys, cases[i][2]);
    }
}

TEST(test_braces_around_a_column_are_refused_in_all_parts_of_a_key)
{
    const char *refused[] = {"delete: 'k:{v}'", "hdel: {key: k, field: '{v}'}",
                             "delete_tagged: {key: k, member_prefix: '${v}:'}", "delete: 'k:<v>', sweep: 'k:{v}*'",
                             "let: {l: 'u:{v}'}, delete: 'k:<l>'"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        expect_fit("int", refused[i], "write <v>");
    expect_fit("int", "publish: {channel: c, message: '{v}'}, script: {lua: 'return 1', args: ['{v}']}", NULL);
    expect_fit("int", "let: {l: '{\"v\": <v>}'}, hdel: {key: '{<v>}', field: '\\{v}'}", NULL);
}

TEST(test_a_mistyped_list_is_not_taken_for_one_key)
{
    static const char *const cases[][2] = {
        {"delete:\n    a:<v>\n    b:<v>", "write several as ['a', 'b']"},
        {"delete: c:<v>, d:<v>", "write several as"},
        {"incr: |-\n    a:<v>\n    b:<v>", "write several as"},
        {"delete: k\n  sweep: a:* b:*", "write several as"},
        {"hdel:\n    key: k\n    field: a, b", "write several as"},
        {"script:\n    lua: return 1\n    keys: a:\\<v b>", "write several as"},
        {"delete: >\n    e:<v>", "ends in a line break"},
        {"delete: k:<l>\n  let:\n    l: |\n      <v>", "ends in a line break"},
        {"delete: k:< v | replace(>, ) | replace(\\), ) >", NULL},
        {"delete: ['a b', \"c\\n\"]", NULL},
        {"delete: >-\n    e:<v>", NULL},
        {"publish:\n    channel: c\n    message: >\n      gone <v>", NULL},
        {"delete: k:<l|md5>\n  let:\n    l: SELECT <v>", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *rule = g_strconcat("- table: d.t\n  ", cases[i][0], NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(Ruleset) rules = rules_try("", rule, &error);
        assert_contains(rules ? "accepted" : error->message, cases[i][1] ? cases[i][1] : "accepted");
    }
    g_autoptr(GError) error = NULL;
    assert_null(rules_try("protect: a:* b:*", "- {table: d.t, delete: k}", &error));
    assert_contains(error->message, "write several as");
}

TEST(test_errors_do_not_repeat_a_piece_of_a_secret)
{
    static const char *const cases[][3] = {
        {"", "kafka: {brokers: b, properties: {sasl.password:cd9}}", "space after"},
        {"", "kafka: {brokers: b, properties: {sasl.password: ab,cd9}}", "comma"},
        {"", "kafka: {brokers: b, properties: {sasl.password: 'ab${cd9}'}}", "not set"},
        {"password: ab,cd9", "", "comma"},
        {"password: 'ab${cd9}x'", "", "password_file"},
        {"password: 'ab${cd9'", "", "password_file"},
        {"", "targets: {t: {url: 'redis://:ab${cd9}@h'}}", "password_file"},
        {"", "targets: {'redis://:cd9@h'}", "space after"},
        {"password: '${UNSTALE_TEST_UNSET}'", "", "UNSTALE_TEST_UNSET"},
        {"password_file: '${UNSTALE_TEST_UNSET}/mysql'", "", "UNSTALE_TEST_UNSET"},
        {"", "targets: {t: {url: 'redis://:${UNSTALE_TEST_UNSET}@h'}}", "UNSTALE_TEST_UNSET"},
        {"", "targets: {t: {url: 'redis://cache-${UNSTALE_TEST_UNSET}'}}", "UNSTALE_TEST_UNSET"},
        {"", "kafak:", "did you mean \"kafka\"?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *error = settings_error(cases[i][0], cases[i][1]);
        assert_string_equal(strstr(error, "cd9") ? error : "", "");
        assert_contains(error, cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_filter_makes_its_key_and_a_shape_that_takes_it),
        cmocka_unit_test(test_a_sweep_leaves_what_the_template_could_not_make),
        cmocka_unit_test(test_any_bytes_survive_java_encoding_and_its_sweep),
        cmocka_unit_test(test_row_values_stay_data_in_a_glob),
        cmocka_unit_test(test_a_key_past_the_limit_is_swept_instead),
        cmocka_unit_test(test_mistakes_name_their_place_and_fix),
        cmocka_unit_test(test_input_past_a_limit_is_refused),
        cmocka_unit_test(test_protect_is_read_like_any_other_setting),
        cmocka_unit_test(test_replace_and_date_keep_a_shape_narrow),
        cmocka_unit_test(test_every_code_of_strftime_has_a_shape_that_takes_it),
        cmocka_unit_test(test_a_long_chain_of_replaces_still_has_a_shape),
        cmocka_unit_test(test_a_bare_word_is_no_sweep_glob),
        cmocka_unit_test(test_a_zone_whose_sign_would_be_reversed_is_refused),
        cmocka_unit_test(test_a_condition_that_can_never_hold_is_refused),
        cmocka_unit_test(test_braces_around_a_column_are_refused_in_all_parts_of_a_key),
        cmocka_unit_test(test_a_mistyped_list_is_not_taken_for_one_key),
        cmocka_unit_test(test_errors_do_not_repeat_a_piece_of_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
