#include "tests/unit/unit.h"

#include "cdc/schema/revision.h"
#include "invalidator/engine/ledger.h"
#include "invalidator/sidecar/checkpoint.h"
#include "invalidator/sidecar/state.h"
#include "invalidator/target/mark.h"
#include "retry/message.h"

static void on_owed(void *data G_GNUC_UNUSED, struct reread_range *owed G_GNUC_UNUSED)
{
}

TEST(test_a_version_1_checkpoint_is_read_whole)
{
    g_autoptr(GString) text = source_file("tests/formats/1/checkpoint.json");
    g_autoptr(Position) position = NULL;
    json_auto_t *targets = NULL;
    assert_true(checkpoint_parse(text_from(text, 0), &position, &targets, NULL));
    g_autofree char *gtids = gtid_set_text(position->gtids);
    assert_string_equal(position->file, "binlog.000004");
    assert_int_equal(position->offset, 1883);
    assert_int_equal(position->anchor_crc, 3382983566);
    assert_string_equal(gtids, "7f1ff7cb-068f-11f2-953b-02fc00000001:1-17:tg:1-2");
    struct ledger ledger;
    ledger_init(&ledger, on_owed, NULL);
    assert_true(ledger_from_json(&ledger, 0, json_object_get(json_object_get(targets, "redis"), "owed"), NULL));
    assert_int_equal(((struct reread_range *)ledger.owed->pdata[0])->range->from->offset, 1597);
    ledger_clear(&ledger);
}

TEST(test_no_change_of_one_digit_in_a_checkpoint_goes_unnoticed)
{
    g_autoptr(GString) text = source_file("tests/formats/1/checkpoint.json");
    for (size_t i = 0; i < text->len; i++) {
        g_autoptr(GError) error = NULL;
        struct position *position = NULL;
        json_t *targets = NULL;
        if (!g_ascii_isdigit(text->str[i]))
            continue;
        text->str[i] ^= 1;
        assert_false(checkpoint_parse(text_from(text, 0), &position, &targets, &error));
        assert_true(error_is(error, ERROR_DAMAGED));
        text->str[i] ^= 1;
    }
}

TEST(test_a_version_1_schema_is_read_whole)
{
    g_autoptr(Catalog) catalog = state_read_catalog(SOURCE_DIR "/tests/formats/1");
    assert_non_null(catalog);
    const struct table *orders = catalog_find(catalog, "shop", "orders");
    assert_string_equal(table_find(orders, "id", false)->type, "bigint");
    assert_null(table_find(orders, "note", false));
    assert_string_equal(table_find(orders, "note", true)->type, "varchar(9)");
    assert_int_equal(((struct foreign_key *)orders->foreign_keys->pdata[0])->on_delete, REACTION_CASCADE);
    assert_ptr_equal(catalog_children(catalog, "shop", "users")->pdata[0], orders);
    assert_int_equal(catalog_find(catalog, "shop", "users")->since->offset, 828);
    assert_true(g_hash_table_contains(catalog->accepted, "44aa2168891e2327"));
}

TEST(test_a_version_1_mark_is_read_whole)
{
    g_autoptr(GString) text = source_file("tests/formats/1/mark.json");
    g_autoptr(Position) position = mark_parse(text_from(text, 0));
    assert_non_null(position);
    assert_int_equal(position->offset, 1433);
    assert_int_equal(position_find_xa(position, "x'61',x'',1")->prepare->offset, 1021);
}

TEST(test_a_version_1_message_is_read_whole_and_written_alike)
{
    g_autoptr(GString) text = source_file("tests/formats/1/message.json");
    g_autoptr(Ruleset) rules = rules_of("", "- {table: d.t, script: {lua: 'return 1'}}");
    struct message message;
    assert_true(message_parse(text_from(text, 0), rules, &message, NULL));
    text_add(message.ops, text_from(message.sweeps, 0));
    g_autofree char *ops = ops_text(text_from(message.ops, 0));
    assert_string_equal(
        ops, "user:1\n\\xff\\x00\n# delete_tagged tag:1 app:\n# hdel h f\n# hdel_matching h f:*\n# incr v:1\n"
             "# script e0e1f9fabfc9d4800c877a703b823ac0578ff8db 1 k:1 x\n# publish c m\n"
             "# sweep k:* with incr\n# delete_matching c:1:*\n");
    g_autoptr(GPtrArray) again = messages_format("redis", text_from(message.ops, 0));
    assert_string_equal(again->pdata[0], text->str);
    message_clear(&message);
}

TEST(test_a_version_2_schema_is_read_whole)
{
    g_autoptr(Catalog) catalog = state_read_catalog(SOURCE_DIR "/tests/formats/2");
    assert_non_null(catalog);
    const struct table *orders = catalog_find(catalog, "shop", "orders"),
                       *users = catalog_find(catalog, "shop", "users");
    assert_string_equal(table_find(catalog_find(catalog, "shop2", "users"), "day", false)->type, "date");
    assert_string_equal(table_find(users, "day", false)->type, "int(11)");
    assert_string_equal(table_find(users, "email", false)->collation, "latin1_swedish_ci");
    assert_null(table_find(orders, "note", false));
    assert_ptr_equal(catalog_children(catalog, "shop", "users")->pdata[0], orders);
    assert_true(table_hides_ddl(orders, catalog->since));
    assert_false(table_hides_ddl(orders, users->since));
    assert_false(table_hides_ddl(users, catalog->since));
    g_autoptr(GPtrArray) earlier = table_earlier_forms(users, catalog->since);
    assert_int_equal(earlier->len, 1);
    assert_string_equal(table_find(earlier->pdata[0], "day", false)->type, "date");
}

TEST(test_the_optional_fields_of_a_checkpoint_and_a_mark_are_read)
{
    g_autoptr(GString) text = source_file("tests/formats/2/checkpoint.json"),
                       mark = source_file("tests/formats/2/mark.json");
    g_autoptr(Position) position = NULL, marked = mark_parse(text_from(mark, 0));
    json_auto_t *targets = NULL;
    assert_true(checkpoint_parse(text_from(text, 0), &position, &targets, NULL));
    assert_int_equal(position->offset, 995950);
    assert_non_null(position->unlogged);
    assert_int_equal(json_array_size(json_object_get(json_object_get(targets, "redis"), "bookmarks")), 1);
    assert_non_null(marked);
    assert_non_null(marked->unlogged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_version_1_checkpoint_is_read_whole),
        cmocka_unit_test(test_no_change_of_one_digit_in_a_checkpoint_goes_unnoticed),
        cmocka_unit_test(test_a_version_1_schema_is_read_whole),
        cmocka_unit_test(test_a_version_1_mark_is_read_whole),
        cmocka_unit_test(test_a_version_1_message_is_read_whole_and_written_alike),
        cmocka_unit_test(test_a_version_2_schema_is_read_whole),
        cmocka_unit_test(test_the_optional_fields_of_a_checkpoint_and_a_mark_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
