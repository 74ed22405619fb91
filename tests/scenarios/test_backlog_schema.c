/* The schema that the server shows may be far ahead of the change that is being read, or still behind it. */
#include "tests/scenarios/shop.h"

/* Runs the statements while unstale is down. */
static void backlog(struct stack *s, const char *statements)
{
    settle(s);
    stop(s);
    shop_fill(s);
    sql(s, "%s", statements);
    start_again(s);
}

/* A delete from lands cascades through teams into users. */
static void start_with_parents(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE lands (id INT PRIMARY KEY); INSERT INTO lands VALUES (1), (2), (3);"
           "CREATE TABLE teams (id INT PRIMARY KEY, v INT, FOREIGN KEY (id) REFERENCES lands (id) ON DELETE CASCADE);"
           "INSERT INTO teams (id) VALUES (1), (2), (3);"
           "ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES teams (id) ON DELETE CASCADE");
    start(s, USERS_RULE ORDERS_RULE);
}

static void test_cascade_from_a_parent_that_is_renamed_later(struct stack *s)
{
    start_with_parents(s);
    backlog(s, "ALTER TABLE users ADD INDEX (name); DELETE FROM teams WHERE id = 1; RENAME TABLE teams TO crews");
    expect_users_swept(s);
    /* This time the new name is one that unstale already knows as dropped. */
    backlog(s, "ALTER TABLE users ADD INDEX (email); DELETE FROM crews WHERE id = 2; ALTER TABLE crews RENAME teams");
    expect_users_swept(s);
}

static void test_cascade_through_a_table_that_is_renamed_later(struct stack *s)
{
    start_with_parents(s);
    backlog(s, "ALTER TABLE teams ADD INDEX (v); DELETE FROM lands WHERE id = 1; RENAME TABLE teams TO crews");
    expect_users_swept(s);
}

static void test_renaming_a_parent_alone_sweeps_nothing(struct stack *s)
{
    start_with_parents(s);
    backlog(s, "DELETE FROM teams WHERE id = 1; RENAME TABLE teams TO crews");
    expect_only_user_1_gone(s);
}

SCENARIOS(SCENARIO(test_cascade_from_a_parent_that_is_renamed_later, ON_BOTH),
          SCENARIO(test_cascade_through_a_table_that_is_renamed_later, ON_BOTH),
          SCENARIO(test_renaming_a_parent_alone_sweeps_nothing, ON_BOTH))
