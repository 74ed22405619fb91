/* A row changes and its keys go: the rule keys `table`, `events`, `changed` and `delete`. */
#include <stdlib.h>

#include "tests/rig/topology.h"
#include "tests/scenarios/shop.h"

static void test_insert_update_and_delete(struct stack *s)
{
    shop_create(s);
    start(s, USERS_RULE EMAIL_RULE);
    cache_fill(s, "user:1", "user:2", "user:3", "user:4", "email:ann@x", "email:new@x", "email:bob@x", "email:cy@x",
               "email:di@x");

    sql(s, "UPDATE users SET email = 'new@x' WHERE id = 1");
    expect_gone(s, "user:1", "email:ann@x", "email:new@x");
    sql(s, "DELETE FROM users WHERE id = 2");
    expect_gone(s, "user:2", "email:bob@x");
    sql(s, "INSERT INTO users VALUES (4, 'di@x', 'Di')");
    expect_gone(s, "user:4", "email:di@x");
    expect_kept(s, "user:3", "email:cy@x");
}

static void test_old_and_new_row_are_never_mixed(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, delete: 'pair:{<id>}:<name>'}]");
    cache_fill(s, "pair:{1}:Ann", "pair:{7}:Zed", "pair:{1}:Zed", "pair:{7}:Ann");
    sql(s, "UPDATE users SET id = 7, name = 'Zed' WHERE id = 1");
    expect_gone(s, "pair:{1}:Ann", "pair:{7}:Zed");
    expect_kept(s, "pair:{1}:Zed", "pair:{7}:Ann");
}

static void test_null_skips_only_its_key(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, delete: ['email:<email>', 'user:<id>']}]");
    cache_fill(s, "user:4", "email:", "email:NULL");
    sql(s, "INSERT INTO users VALUES (4, NULL, 'Di')");
    expect_gone(s, "user:4");
    expect_kept(s, "email:", "email:NULL");
    assert_true(status_number(s, "rules.0.skips") >= 1);
}

static void test_what_changes_no_ruled_row_removes_nothing(struct stack *s)
{
    sql(s, "CREATE DATABASE other; CREATE TABLE other.users " USERS_COLUMNS "; CREATE TABLE users2 " USERS_COLUMNS);
    shop_start(s);
    expect_nothing(s, "BEGIN; DELETE FROM users; ROLLBACK; UPDATE users SET name = name");
    expect_nothing(s, "INSERT INTO other.users (id) VALUES (1); INSERT INTO users2 (id) VALUES (1)");
    expect_streaming(s);
}

static void test_first_start_begins_now(struct stack *s)
{
    shop_fill(s);
    shop_start(s);
    expect_kept(s, "user:1", "user:2", "user:999", "order:1");
}

static void test_events(struct stack *s)
{
    shop_create(s);
    start(s, "- {table: shop.users, events: insert, delete: 'i:<id>'}\n"
             "- {table: shop.users, events: [update], delete: 'u:<id>'}\n"
             "- {table: shop.users, events: [insert, delete], delete: ['id:<id>']}\n");
    cache_fill(s, "i:1", "u:1", "id:1", "i:2", "u:2", "id:2", "i:4", "u:4", "id:4");
    sql(s,
        "UPDATE users SET name = 'A' WHERE id = 1; DELETE FROM users WHERE id = 2; INSERT INTO users (id) VALUES (4)");
    expect_gone(s, "u:1", "id:2", "i:4", "id:4");
    expect_kept(s, "i:1", "id:1", "i:2", "u:2", "u:4");
}

static void test_changed(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, changed: email, delete: 'user:<id>'}]");
    expect_nothing(s, "UPDATE users SET name = 'Anna' WHERE id = 1");
    expect_exact(s, "UPDATE users SET email = 'ANN@x' WHERE id = 1");
    expect_exact(s, "UPDATE users SET email = NULL WHERE id = 1");
    expect_exact(s, "UPDATE users SET email = '' WHERE id = 1");
    expect_exact(s, "DELETE FROM users WHERE id = 1");
    expect_exact(s, "INSERT INTO users (id) VALUES (1)");
}

static void test_table_lists_and_globs(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE DATABASE shop_eu; CREATE TABLE shop_eu.orders_1 (id INT); CREATE TABLE shop_eu.orders_2 (a INT, id "
           "INT);"
           "CREATE TABLE shop_eu.old_orders_1 (id INT); CREATE TABLE shop.orders_1 (id INT)");
    start(s, "- {table: [shop.users, shop.orders], delete: 'either:<id>'}\n"
             "- {table: 'shop_*.orders_*', delete: 'shard:<id>'}\n");
    cache_fill(s, "either:1", "either:2", "either:3", "shard:1", "shard:2", "shard:3", "shard:4");
    sql(s, "DELETE FROM users WHERE id = 1; DELETE FROM orders WHERE id = 2;"
           "INSERT INTO shop_eu.orders_1 VALUES (1); INSERT INTO shop_eu.orders_2 VALUES (3, 2);"
           "INSERT INTO shop_eu.old_orders_1 VALUES (3); INSERT INTO shop.orders_1 VALUES (4)");
    expect_gone(s, "either:1", "either:2", "shard:1", "shard:2");
    expect_kept(s, "either:3", "shard:3", "shard:4");
}

static void test_one_statement_on_two_tables(struct stack *s)
{
    shop_start(s);
    cache_fill(s, "user:1", "user:2", "order:1", "order:2");
    sql(s, "UPDATE users, orders SET name = 'A', total = 0 WHERE users.id = 1 AND orders.id = 2");
    expect_gone(s, "user:1", "order:2");
    expect_kept(s, "user:2", "order:1");
}

static void test_names_beyond_ascii(struct stack *s)
{
    sql(s, "CREATE TABLE `café-l'été` (`größe` INT, `Item ID` INT)");
    start(s, "[{table: \"shop.café-l'été\", delete: 'é:<größe>'}]");
    cache_fill(s, "é:1", "é:2");
    sql(s, "INSERT INTO `café-l'été` VALUES (1, 2)");
    expect_gone(s, "é:1");
    expect_kept(s, "é:2");
}

/* Past 250 columns, the counts in the log take more than one byte. */
static void test_wide_table(struct stack *s)
{
    const char *columns = "";
    for (int i = 0; i < 300; i++)
        columns = text("%s c%d VARCHAR(3) DEFAULT %s,", columns, i, i % 3 ? "'abc'" : "NULL");
    sql(s, "CREATE TABLE users (%s id INT PRIMARY KEY, name TEXT)", columns);
    start(s, USERS_RULE);
    expect_streaming(s);
    expect_streaming(s);
}

static void test_repeats_are_merged_into_few_commands(struct stack *s)
{
    numbers_create(s, 10000);
    s->second_delete = "off";
    const char *list = text("list:%01000d", 0);
    start(s, text("[{table: shop.numbers, delete: ['n:<n>', '%s']}]", list));
    keys_fill_range(s->redis, "n:", 1, 10001);
    cache_fill(s, list);

    sql(s, "DELETE FROM numbers");
    expect_gone(s, list, "n:10000");
    expect_kept(s, "n:10001");
    assert_int_equal(keys_count(s->redis, "n:*"), 1);
    assert_in_range(redis_calls(s->redis, "unlink"), 1, 500);
    /* Sent once a row, the long key alone would make 10 MB. */
    assert_in_range(strtol(redis_info(s->redis, "total_net_input_bytes"), NULL, 10), 1, 2000000);
}

static void test_tagged_gtids(struct stack *s)
{
    shop_start(s);
    expect_exact(s, "SET gtid_next = 'AUTOMATIC:blue'; UPDATE users SET name = 'A' WHERE id = 1");
    expect_exact(s, "SET gtid_next = 'AUTOMATIC:a_much_longer_tag_1'; UPDATE users SET name = 'B' WHERE id = 1");
    sql(s, "SET gtid_next = 'AUTOMATIC'");
    database_purge(s->mysql);
    await_mark(s, s->redis);
    stop(s);

    /* A position that lost its tags would now ask for purged transactions, and end in a sweep. */
    shop_fill(s);
    sql(s, "SET gtid_next = 'AUTOMATIC:blue'; UPDATE users SET name = 'C' WHERE id = 1");
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_checksums_switched_off_and_on(struct stack *s)
{
    shop_start(s);
    expect_exact(s, "SET GLOBAL binlog_checksum = NONE; UPDATE users SET name = 'A' WHERE id = 1");
    stop(s);
    start_again(s);
    expect_streaming(s);
    expect_exact(s, "SET GLOBAL binlog_checksum = CRC32; UPDATE users SET name = 'B' WHERE id = 1");
}

static void test_two_instances_do_not_evict_each_other(struct stack *s)
{
    shop_create(s);
    struct stack *twin = stack_twin(s);
    start(s, USERS_RULE);
    start(twin, ORDERS_RULE);
    const char *readers = "SELECT GROUP_CONCAT(id ORDER BY id) FROM information_schema.processlist "
                          "WHERE command LIKE 'Binlog Dump%'";
    settle(s);
    settle(twin);
    const char *before = sql(s, "%s", readers);

    cache_fill(s, "user:1", "user:2", "order:1", "order:2");
    sql(s, "DELETE FROM users WHERE id = 1; DELETE FROM orders WHERE id = 1");
    expect_gone(s, "user:1", "order:1");
    expect_kept(s, "user:2");
    expect_kept(twin, "order:2");
    /* Readers of earlier cases may have left since, but neither of these two has had to come back. */
    g_auto(GStrv) after = g_strsplit(sql(s, "%s", readers), ",", -1);
    assert_true(g_strv_length(after) >= 2);
    for (char **id = after; *id; id++)
        expect_match(before, text("\\b%s\\b", *id));
}

static void test_a_state_folder_has_one_owner(struct stack *s)
{
    shop_start(s);
    struct result second = expect_exit(unstale(s, "run"), 1);
    expect_match(second.err, s->state_dir);
    expect_no_match(second.err, "\\bready\\b");
    expect_streaming(s);
}

SCENARIOS(SCENARIO(test_insert_update_and_delete, ON_ALL), SCENARIO(test_old_and_new_row_are_never_mixed, ON_MARIADB),
          SCENARIO(test_null_skips_only_its_key, ON_MARIADB),
          SCENARIO(test_what_changes_no_ruled_row_removes_nothing, ON_BOTH),
          SCENARIO(test_first_start_begins_now, ON_BOTH | ON_57), SCENARIO(test_events, ON_BOTH),
          SCENARIO(test_changed, ON_MARIADB), SCENARIO(test_table_lists_and_globs, ON_BOTH),
          SCENARIO(test_one_statement_on_two_tables, ON_BOTH), SCENARIO(test_names_beyond_ascii, ON_BOTH),
          SCENARIO(test_wide_table, ON_BOTH), SCENARIO(test_repeats_are_merged_into_few_commands, ON_MARIADB),
          SCENARIO(test_tagged_gtids, ON_84 | ON_96), SCENARIO(test_checksums_switched_off_and_on, ON_BOTH | ON_57),
          SCENARIO(test_two_instances_do_not_evict_each_other, ON_BOTH),
          SCENARIO(test_a_state_folder_has_one_owner, ON_MARIADB))
