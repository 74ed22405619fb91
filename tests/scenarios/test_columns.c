/* Tables whose logged columns are not simply the ones that SELECT * shows. All keys here are exact. */
#include "tests/scenarios/shop.h"

/* Creates `users` with these columns and options, and checks an insert, an update and a delete of user 1. */
static void expect_exact_keys_for(struct stack *s, const char *definition)
{
    sql(s, "CREATE TABLE users %s", definition);
    start(s, USERS_RULE);
    expect_exact(s, "INSERT INTO users (id, name) VALUES (1, 'Ann')");
    expect_exact(s, "UPDATE users SET name = 'A'");
    expect_exact(s, "DELETE FROM users");
}

static void test_invisible_column(struct stack *s)
{
    expect_exact_keys_for(s, "(hidden INT DEFAULT 2 INVISIBLE, id INT, name TEXT)");
}

static void test_generated_columns(struct stack *s)
{
    sql(s, "CREATE TABLE things (n INT, twice INT AS (n * 2) VIRTUAL, next INT AS (n + 1) STORED, id INT)");
    start(s, "[{table: shop.things, delete: 'thing:<id>:<twice>:<next>'}]");
    cache_fill(s, "thing:1:10:6", "thing:1:14:8", "thing:2:10:6");
    sql(s, "INSERT INTO things (n, id) VALUES (5, 1)");
    expect_gone(s, "thing:1:10:6");
    cache_refill(s, "thing:1:10:6");
    sql(s, "UPDATE things SET n = 7");
    expect_gone(s, "thing:1:10:6", "thing:1:14:8");
    expect_kept(s, "thing:2:10:6");
}

static void test_generated_primary_key(struct stack *s)
{
    sql(s, "SET sql_generate_invisible_primary_key = ON");
    expect_exact_keys_for(s, "(other BIGINT UNSIGNED DEFAULT 2, id BIGINT UNSIGNED, name TEXT)");
}

static void test_generated_primary_key_that_the_schema_hides(struct stack *s)
{
    sql(s, "SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF");
    test_generated_primary_key(s);
    sql(s, "SET GLOBAL show_gipk_in_create_table_and_information_schema = ON");
}

static void test_functional_and_fulltext_indexes(struct stack *s)
{
    expect_exact_keys_for(s, "(name VARCHAR(20), id INT, INDEX ((id + 1)), FULLTEXT (name))");
}

static void test_instantly_added_and_dropped_columns(struct stack *s)
{
    expect_exact_keys_for(s, "(old INT DEFAULT 2, id INT, name TEXT);"
                             "ALTER TABLE users ADD added INT DEFAULT 2 AFTER old, ALGORITHM=INSTANT;"
                             "ALTER TABLE users DROP old, ALGORITHM=INSTANT");
}

static void test_hidden_hash_of_a_long_unique_key(struct stack *s)
{
    expect_exact_keys_for(s, "(name TEXT, UNIQUE (name)); ALTER TABLE users ADD id INT");
}

static void test_versioned_table(struct stack *s)
{
    expect_exact_keys_for(s, "(id INT PRIMARY KEY, name TEXT, UNIQUE (name)) WITH SYSTEM VERSIONING");
}

/* Such a table logs a DELETE as an update of the hidden row_end. */
static void test_delete_from_a_versioned_table_counts_as_one(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ADD SYSTEM VERSIONING");
    start(s, "- {table: shop.users, changed: email, delete: 'user:<id>'}\n"
             "- {table: shop.users, events: delete, delete: 'deleted:<id>'}\n");
    cache_fill(s, "deleted:1", "deleted:2");
    expect_exact(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "deleted:1");
    expect_kept(s, "deleted:2");
}

/* The log gives no width for these columns. */
static void test_old_temporal_format(struct stack *s)
{
    sql(s, "SET GLOBAL mysql56_temporal_format = OFF;"
           "CREATE TABLE things (a DATETIME(3), b TIMESTAMP(6) NULL, c TIME(2), d DATETIME, e TIME, f TIMESTAMP NULL, "
           "id INT);"
           "SET GLOBAL mysql56_temporal_format = ON");
    start(s, "[{table: shop.things, delete: ['thing:<id>', 'a:<a>', 'b:<b>', 'c:<c>', 'd:<d>', 'e:<e>', 'f:<f>']}]");
    const char *const *keys = LIST("thing:1", "a:2024-02-29 01:02:03.450", "b:2024-02-29 01:02:03.000456",
                                   "c:-100:02:03.40", "d:2024-02-29 01:02:03", "e:-01:02:03", "f:2024-02-29 01:02:03");
    keys_fill(s->redis, keys);
    cache_fill(s, "thing:2", "a:2000-01-01 00:00:00.000");
    sql(s, "INSERT INTO things VALUES ('2024-02-29 01:02:03.45', '2024-02-29 01:02:03.000456', '-100:02:03.4',"
           "'2024-02-29 01:02:03', '-01:02:03', '2024-02-29 01:02:03', 1)");
    keys_expect_gone(s->redis, keys);
    expect_kept(s, "thing:2", "a:2000-01-01 00:00:00.000");
}

SCENARIOS(SCENARIO(test_invisible_column, ON_BOTH), SCENARIO(test_generated_columns, ON_BOTH | ON_57),
          SCENARIO(test_generated_primary_key, ON_84),
          SCENARIO(test_generated_primary_key_that_the_schema_hides, ON_84),
          SCENARIO(test_functional_and_fulltext_indexes, ON_84),
          SCENARIO(test_instantly_added_and_dropped_columns, ON_BOTH),
          SCENARIO(test_hidden_hash_of_a_long_unique_key, ON_MARIADB), SCENARIO(test_versioned_table, ON_MARIADB),
          SCENARIO(test_delete_from_a_versioned_table_counts_as_one, ON_MARIADB),
          SCENARIO(test_old_temporal_format, ON_MARIADB))
