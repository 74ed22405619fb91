/* Keys that were made from a column's old type go, whichever sweep stands for the ALTER. */
#include "tests/rig/scenario.h"

#define ITEM_RULE "[{table: shop.item, delete: 'item:<id>'}]"
#define RETYPE "ALTER TABLE item MODIFY id INT"

static void items_start(struct stack *s, const char *rules)
{
    sql(s, "CREATE TABLE fair (id INT PRIMARY KEY, day DATE);"
           "CREATE TABLE item (id DATE PRIMARY KEY, fair_id INT, FOREIGN KEY (fair_id) REFERENCES fair (id))");
    start(s, rules);
    cache_refill(s, "item:2026-01-05", "item:count");
}

static void expect_old_keys_gone(struct stack *s)
{
    expect_gone(s, "item:2026-01-05");
    expect_kept(s, "item:count");
}

static void test_rule_with_includes(struct stack *s)
{
    items_start(s, "[{table: shop.item, delete: 'item:<id>', includes: fair}]");
    sql(s, RETYPE);
    expect_old_keys_gone(s);
}

static void test_column_of_an_included_table(struct stack *s)
{
    items_start(s, "[{table: shop.item, delete: 'item:<fair.day>', includes: fair}]");
    sql(s, "ALTER TABLE fair MODIFY day INT");
    expect_old_keys_gone(s);
}

static void test_alter_in_a_gap(struct stack *s)
{
    items_start(s, ITEM_RULE);
    stop(s);
    sql(s, RETYPE);
    database_purge(s->mysql);
    start_again(s);
    expect_old_keys_gone(s);
}

static void test_alter_before_a_takeover(struct stack *s)
{
    s->more_settings = "ha_group: shop";
    items_start(s, ITEM_RULE);
    struct stack *standby = stack_twin(s);
    stop(s);
    start(standby, ITEM_RULE);
    settle(standby);
    stop(standby);
    start_again(s);
    settle(s);
    stop(s);
    cache_fill(s, "item:2026-01-05");
    sql(s, RETYPE);
    start_again(standby);
    expect_old_keys_gone(standby);
}

/* As after a restore of Redis from before the ALTER. */
static void test_sweep_command(struct stack *s)
{
    items_start(s, ITEM_RULE);
    sql(s, RETYPE);
    expect_old_keys_gone(s);
    cache_refill(s, "item:2026-01-05", "item:count");
    expect_exit(unstale(s, "sweep"), 0);
    expect_old_keys_gone(s);
}

SCENARIOS(SCENARIO(test_rule_with_includes, ON_MARIADB), SCENARIO(test_column_of_an_included_table, ON_MARIADB),
          SCENARIO(test_alter_in_a_gap, ON_BOTH), SCENARIO(test_alter_before_a_takeover, ON_MARIADB),
          SCENARIO(test_sweep_command, ON_MARIADB))
