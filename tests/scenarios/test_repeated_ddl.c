/*
 * A sweep that rests on a table's old definition must be repeated when its part of the binlog is read again, although
 * the saved schema is by then the new one.
 */
#include "tests/scenarios/shop.h"

#define ITEM_RULES "- {table: shop.item, delete: 'item:<id>'}\n" USERS_RULE

static void unlogged(struct stack *s, const char *statement)
{
    sql(s, "SET sql_log_bin = 0; %s; SET sql_log_bin = 1", statement);
}

static void items_start(struct stack *s, const char *columns)
{
    shop_create(s);
    sql(s, "CREATE TABLE item (%s)", columns);
    start(s, ITEM_RULES);
    cache_refill(s, "item:5", "item:count", "user:1");
}

/* Redis refuses SCAN until unstale has saved a checkpoint past the statements, and has been killed. */
static void crash_before_the_sweep(struct stack *s, const char *statements)
{
    s->redis->spoiled = true;
    redis(s->redis, "ACL SETUSER default -scan");
    sql(s, "%s", statements);
    const char *end = strrchr(database_position(s->mysql), ':') + 1;
    eventually(matches(file_read(text("%s/checkpoint.json", s->state_dir)), text("^    \"offset\": %s,", end)),
               "the checkpoint does not pass the statements");
    crash(s);
    redis(s->redis, "ACL SETUSER default +scan");
    assert_true(key_exists(s->redis, "item:5"));
    start_again(s);
}

static void expect_swept_once(struct stack *s)
{
    settle(s);
    assert_false(key_exists(s->redis, "item:5"));
    expect_kept(s, "item:count", "user:1");
    cache_fill(s, "item:5", "item:6");
    sql(s, "ALTER TABLE item COMMENT 'later'; INSERT INTO item (id) VALUES (6)");
    expect_gone(s, "item:6");
    expect_kept(s, "item:5");
}

static void test_harmless_alter_reveals_ddl_before_a_crash(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT");
    unlogged(s, "ALTER TABLE item ADD note INT DEFAULT 1");
    crash_before_the_sweep(s, "ALTER TABLE item ADD INDEX (qty)");
    expect_swept_once(s);
}

static void test_row_reveals_ddl_before_a_crash(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT");
    unlogged(s, "ALTER TABLE item ADD note TEXT FIRST");
    crash_before_the_sweep(s, "INSERT INTO item (id) VALUES (1)");
    expect_swept_once(s);
}

static void test_keys_of_the_old_type_before_a_crash(struct stack *s)
{
    items_start(s, "id DATE PRIMARY KEY, qty INT");
    cache_fill(s, "item:2026-01-05");
    crash_before_the_sweep(s, "ALTER TABLE item MODIFY id INT");
    expect_gone(s, "item:2026-01-05");
    expect_swept_once(s);
}

static void test_harmless_alter_reveals_ddl_before_a_rollback(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT");
    redis(s->redis, "SAVE");
    unlogged(s, "ALTER TABLE item ADD note INT DEFAULT 1");
    sql(s, "ALTER TABLE item ADD INDEX (qty)");
    expect_gone(s, "item:5");
    settle(s);
    server_kill(s->redis);
    server_restart(s->redis);
    expect_gone(s, "item:5");
    expect_swept_once(s);
}

/* DDL on a parent has its children read again. */
static void test_alter_of_a_parent_reveals_ddl_on_a_child(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT, FOREIGN KEY (qty) REFERENCES orders (id) ON DELETE CASCADE");
    unlogged(s, "ALTER TABLE item ADD note INT DEFAULT 1");
    crash_before_the_sweep(s, "ALTER TABLE orders ADD note INT");
    expect_swept_once(s);
}

static void test_harmless_alter_reveals_a_cascade(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT");
    unlogged(s, "INSERT INTO item VALUES (5, 1);"
                "ALTER TABLE item ADD FOREIGN KEY (qty) REFERENCES orders (id) ON DELETE CASCADE");
    crash_before_the_sweep(s, "DELETE FROM orders WHERE id = 1; ALTER TABLE item COMMENT 'harmless'");
    expect_swept_once(s);
}

static void test_later_foreign_key_in_a_backlog_keeps_the_cache(struct stack *s)
{
    items_start(s, "id INT PRIMARY KEY, qty INT");
    stop(s);
    sql(s, "ALTER TABLE item ADD INDEX (qty);"
           "ALTER TABLE item ADD CONSTRAINT f FOREIGN KEY (qty) REFERENCES orders (id) ON DELETE CASCADE");
    start_again(s);
    expect_kept(s, "item:5");
}

SCENARIOS(SCENARIO(test_harmless_alter_reveals_ddl_before_a_crash, ON_BOTH),
          SCENARIO(test_row_reveals_ddl_before_a_crash, ON_BOTH),
          SCENARIO(test_keys_of_the_old_type_before_a_crash, ON_BOTH),
          SCENARIO(test_harmless_alter_reveals_ddl_before_a_rollback, ON_MARIADB),
          SCENARIO(test_alter_of_a_parent_reveals_ddl_on_a_child, ON_MARIADB),
          SCENARIO(test_harmless_alter_reveals_a_cascade, ON_BOTH),
          SCENARIO(test_later_foreign_key_in_a_backlog_keeps_the_cache, ON_BOTH))
