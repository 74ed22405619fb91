/* Rows that a foreign key deletes or changes, which servers before MySQL 9.6 do not log. */
#include "tests/scenarios/shop.h"

#define CASCADE "ON DELETE CASCADE ON UPDATE CASCADE"

/* Users 1 and 2 have carts 10 and 20, which hold items 100 and 200. */
static void create_carts(struct stack *s, const char *actions)
{
    shop_create(s);
    sql(s,
        "CREATE TABLE carts (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id) %s);"
        "CREATE TABLE items (id INT PRIMARY KEY, cart_id INT, FOREIGN KEY (cart_id) REFERENCES carts (id) " CASCADE ");"
        "INSERT INTO carts VALUES (10, 1), (20, 2); INSERT INTO items VALUES (100, 10), (200, 20)",
        actions);
}

static void test_foreign_key_alone_gives_exact_keys(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "[{table: shop.carts, delete: 'carts-of:<user_id>'}]");
    cache_fill(s, "carts-of:1", "carts-of:2", "carts-of:7", "carts-of:999");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "carts-of:1");
    expect_kept(s, "carts-of:2");
    sql(s, "UPDATE users SET id = 7 WHERE id = 2");
    expect_gone(s, "carts-of:2", "carts-of:7");
    expect_kept(s, "carts-of:999");
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
}

static void test_sweep_is_narrowed_by_the_foreign_key(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "[{table: shop.carts, delete: 'cart:<user_id>:<id>'}]");
    cache_fill(s, "cart:1:10", "cart:2:20", "cart:11:10", "cart:1:total");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "cart:1:10");
    expect_kept(s, "cart:2:20", "cart:11:10", "cart:1:total");
}

static void test_several_levels(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "- {table: shop.items, delete: ['item:<id>', 'items-of:<cart_id>']}\n" ORDERS_RULE);
    cache_fill(s, "item:100", "items-of:10", "item:count", "order:1");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "item:100", "items-of:10");
    expect_kept(s, "item:count", "order:1");

    /* This changes carts.user_id, to which items do not refer. */
    cache_fill(s, "item:200");
    sql(s, "UPDATE users SET id = 7 WHERE id = 2");
    expect_kept(s, "item:200");
}

static void test_set_null_is_an_update_of_the_child(struct stack *s)
{
    create_carts(s, "ON DELETE SET NULL");
    start(s, "- {table: shop.carts, events: update, delete: ['cart:<id>', 'of:<user_id|default(nobody)>']}\n"
             "- {table: shop.items, delete: 'item:<id>'}\n");
    cache_fill(s, "cart:10", "of:1", "of:nobody", "of:2", "item:100");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "cart:10", "of:1", "of:nobody");
    expect_kept(s, "of:2", "item:100");
}

static void test_what_does_not_cascade_removes_nothing(struct stack *s)
{
    create_carts(s, "ON UPDATE CASCADE");
    start(s, "[{table: shop.carts, delete: ['cart:<id>', 'carts-of:<user_id>']}]");
    cache_fill(s, "cart:10", "carts-of:1", "carts-of:3", "carts-of:4");
    sql(s, "UPDATE users SET name = 'A'; INSERT INTO users (id) VALUES (4); DELETE FROM users WHERE id = 3;"
           "SET binlog_row_image = MINIMAL; UPDATE users SET name = 'B'");
    expect_kept(s, "cart:10", "carts-of:1", "carts-of:3", "carts-of:4");
}

static void test_replace_of_a_parent(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "[{table: shop.carts, delete: 'carts-of:<user_id>'}]");
    cache_fill(s, "carts-of:1", "carts-of:2");
    sql(s, "REPLACE INTO users VALUES (1, 'new@x', 'Ann')");
    assert_string_equal(sql(s, "SELECT COUNT(*) FROM carts WHERE user_id = 1"), "0");
    expect_gone(s, "carts-of:1");
    expect_kept(s, "carts-of:2");
}

static void test_composite_key_from_another_database(struct stack *s)
{
    sql(s, "CREATE DATABASE geo; CREATE TABLE geo.towns (id INT PRIMARY KEY, zip INT, land INT, UNIQUE (land, zip));"
           "CREATE TABLE shops (z INT, l INT, FOREIGN KEY (l, z) REFERENCES geo.towns (land, zip) " CASCADE ");"
           "INSERT INTO geo.towns VALUES (1, 100, 49), (2, 200, 49), (3, 300, 49);"
           "INSERT INTO shops VALUES (100, 49), (200, 49), (300, 49)");
    start(s, "[{table: shop.shops, delete: 'shops:<l>:<z>'}]");
    cache_fill(s, "shops:49:100", "shops:49:101", "shops:100:49", "shops:49:200");
    sql(s, "UPDATE geo.towns SET zip = 101 WHERE id = 1");
    expect_gone(s, "shops:49:100", "shops:49:101");
    expect_kept(s, "shops:100:49", "shops:49:200");

    /* Now the log holds only the parent's primary key. */
    sql(s, "SET binlog_row_image = MINIMAL; DELETE FROM geo.towns WHERE id = 2");
    expect_gone(s, "shops:49:200");
}

/* The child may spell the value in any way that its collation takes for equal, so the key has to fold case. */
static void test_text_key_in_another_letter_case(struct stack *s)
{
    sql(s, "CREATE TABLE tags (name VARCHAR(20) PRIMARY KEY);"
           "CREATE TABLE posts (tag VARCHAR(20), FOREIGN KEY (tag) REFERENCES tags (name) " CASCADE ");"
           "INSERT INTO tags VALUES ('News'); INSERT INTO posts VALUES ('NEWS')");
    start(s, "[{table: shop.posts, delete: 'posts:<tag|lower>'}]");
    cache_fill(s, "posts:news", "posts:sport");
    sql(s, "DELETE FROM tags");
    expect_gone(s, "posts:news");
    expect_kept(s, "posts:sport");
}

static void test_table_that_refers_to_itself(struct stack *s)
{
    sql(s, "CREATE TABLE nodes (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES nodes (id) ON DELETE "
           "CASCADE);"
           "INSERT INTO nodes VALUES (1, NULL), (2, 1), (3, 2), (4, 3)");
    start(s, "[{table: shop.nodes, delete: ['node:<id>', 'children:<parent>']}]");
    cache_fill(s, "node:1", "node:2", "node:4", "children:1", "children:3", "node:count");
    sql(s, "DELETE FROM nodes WHERE id = 1");
    expect_gone(s, "node:1", "node:2", "node:4", "children:1", "children:3");
    expect_kept(s, "node:count");
}

static void test_foreign_key_added_later_between_unruled_tables(struct stack *s)
{
    create_carts(s, CASCADE);
    sql(s, "CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams VALUES (1), (2), (3)");
    start(s, "[{table: shop.items, delete: 'item:<id>'}]");
    sql(s,
        "INSERT INTO teams VALUES (4); ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES teams (id) ON DELETE CASCADE");
    cache_refill(s, "item:100", "item:count");
    sql(s, "DELETE FROM teams WHERE id = 1");
    expect_gone(s, "item:100");
    expect_kept(s, "item:count");
}

static void test_foreign_key_dropped_while_stopped(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "[{table: shop.items, delete: 'item:<id>'}]");
    stop(s);
    cache_fill(s, "item:100", "item:count");
    sql(s, "DELETE FROM users WHERE id = 1; ALTER TABLE carts DROP FOREIGN KEY carts_ibfk_1");
    start_again(s);
    expect_gone(s, "item:100");
    expect_kept(s, "item:count");
}

static void test_logged_cascades_need_no_sweep(struct stack *s)
{
    create_carts(s, CASCADE);
    start(s, "[{table: shop.items, delete: 'item:<id>'}]");
    cache_fill(s, "item:100", "item:200");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "item:100");
    expect_kept(s, "item:200");
}

static void test_cascades_left_to_innodb(struct stack *s)
{
    test_several_levels(s);
}

static void test_child_that_prints_the_key_differently(struct stack *s)
{
    sql(s, "CREATE TABLE parents (id INT(5) ZEROFILL PRIMARY KEY); INSERT INTO parents VALUES (7);"
           "CREATE TABLE kids (parent INT UNSIGNED, FOREIGN KEY (parent) REFERENCES parents (id) " CASCADE ");"
           "INSERT INTO kids VALUES (7)");
    start(s, "[{table: shop.kids, delete: 'kids:<parent>'}]");
    cache_fill(s, "kids:7", "kids:count");
    sql(s, "DELETE FROM parents");
    expect_gone(s, "kids:7");
    expect_kept(s, "kids:count");
}

SCENARIOS(SCENARIO(test_foreign_key_alone_gives_exact_keys, ON_ALL),
          SCENARIO(test_sweep_is_narrowed_by_the_foreign_key, ON_BOTH), SCENARIO(test_several_levels, ON_ALL),
          SCENARIO(test_set_null_is_an_update_of_the_child, ON_BOTH | ON_96),
          SCENARIO(test_what_does_not_cascade_removes_nothing, ON_BOTH), SCENARIO(test_replace_of_a_parent, ON_BOTH),
          SCENARIO(test_composite_key_from_another_database, ON_BOTH),
          SCENARIO(test_text_key_in_another_letter_case, ON_BOTH), SCENARIO(test_table_that_refers_to_itself, ON_BOTH),
          SCENARIO(test_foreign_key_added_later_between_unruled_tables, ON_BOTH),
          SCENARIO(test_foreign_key_dropped_while_stopped, ON_BOTH),
          SCENARIO(test_logged_cascades_need_no_sweep, ON_96),
          SCENARIO_WITH(test_cascades_left_to_innodb, ON_96, "--innodb-native-foreign-keys=ON"),
          SCENARIO(test_child_that_prints_the_key_differently, ON_MARIADB))
