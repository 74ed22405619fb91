/* Rows are read with the columns that they were written with, or else their table is swept. */
#include "tests/scenarios/shop.h"

#define PAIRS_RULE "- {table: shop.pairs, delete: 'pair:<a>'}\n"
/* Keeps the number and the types of the columns, so the log alone cannot show it. */
#define SWAP_COLUMNS "ALTER TABLE pairs MODIFY b INT FIRST"

static void start_on_pairs(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE pairs (a INT, b INT)");
    start(s, PAIRS_RULE USERS_RULE);
    sql(s, "INSERT INTO pairs VALUES (0, 0)");
    settle(s);
}

static void expect_pairs_exact(struct stack *s)
{
    cache_refill(s, "pair:7", "pair:8");
    sql(s, "INSERT INTO pairs (a, b) VALUES (7, 8)");
    expect_gone(s, "pair:7");
    expect_kept(s, "pair:8");
}

static void test_reorder_while_running(struct stack *s)
{
    start_on_pairs(s);
    cache_fill(s, "pair:1", "user:1");
    sql(s, SWAP_COLUMNS "; INSERT INTO pairs (a, b) VALUES (1, 2)");
    expect_gone(s, "pair:1");
    expect_pairs_exact(s);
    expect_kept(s, "user:1");
}

static void write_around_a_reorder(struct stack *s)
{
    cache_fill(s, "pair:1", "pair:3");
    shop_fill(s);
    sql(s, "INSERT INTO pairs (a, b) VALUES (1, 2); " SWAP_COLUMNS "; INSERT INTO pairs (a, b) VALUES (3, 4);"
           "DELETE FROM users WHERE id = 1");
}

static void expect_reorder_handled(struct stack *s)
{
    expect_gone(s, "pair:1", "pair:3");
    expect_only_user_1_gone(s);
    expect_pairs_exact(s);
}

static void test_reorder_while_stopped(struct stack *s)
{
    start_on_pairs(s);
    stop(s);
    write_around_a_reorder(s);
    start_again(s);
    expect_reorder_handled(s);
}

static void test_reorder_while_behind(struct stack *s)
{
    start_on_pairs(s);
    process_signal(s->sidecar, SIGSTOP);
    write_around_a_reorder(s);
    process_signal(s->sidecar, SIGCONT);
    expect_reorder_handled(s);
}

static void test_logged_names_are_used(struct stack *s)
{
    sql(s, "SET GLOBAL binlog_row_metadata = FULL");
    start_on_pairs(s);
    /* The sweep for the ALTER would hide a wrong key, so there is none. */
    stop(s);
    start(s, "[{table: shop.pairs, delete: 'pair:<a>', sweep: off}]");
    process_signal(s->sidecar, SIGSTOP);
    cache_fill(s, "pair:2", "pair:4", "pair:6", "pair:5");
    write_around_a_reorder(s);
    sql(s, "ALTER TABLE pairs MODIFY a INT FIRST; INSERT INTO pairs (a, b) VALUES (5, 6)");
    process_signal(s->sidecar, SIGCONT);
    expect_gone(s, "pair:1", "pair:3", "pair:5");
    expect_kept(s, "pair:2", "pair:4", "pair:6");
    sql(s, "SET GLOBAL binlog_row_metadata = DEFAULT");
}

static void test_new_labels_and_signs(struct stack *s)
{
    sql(s, "CREATE TABLE things (size ENUM('s', 'l'), n TINYINT)");
    start(s, "[{table: shop.things, delete: 'thing:<size>:<n>'}]");
    sql(s, "INSERT INTO things VALUES ('l', 1); ALTER TABLE things MODIFY size ENUM('s', 'm', 'l'), MODIFY n TINYINT "
           "UNSIGNED");
    cache_refill(s, "thing:m:200", "thing:l:200", "thing:m:-56");
    sql(s, "INSERT INTO things VALUES ('m', 200)");
    expect_gone(s, "thing:m:200");
    expect_kept(s, "thing:l:200", "thing:m:-56");
}

static void test_later_tables_that_match_a_glob(struct stack *s)
{
    shop_create(s);
    start(s, "- {table: 'shop_*.pairs_*', delete: 'pair:<a>'}\n" USERS_RULE);
    cache_fill(s, "pair:1", "user:1");
    sql(s, "CREATE DATABASE shop_eu; CREATE TABLE shop_eu.pairs_1 (b INT, a INT); INSERT INTO shop_eu.pairs_1 VALUES "
           "(2, 1)");
    expect_gone(s, "pair:1");
    cache_refill(s, "pair:3", "pair:4");
    sql(s, "INSERT INTO shop_eu.pairs_1 VALUES (4, 3)");
    expect_gone(s, "pair:3");
    expect_kept(s, "pair:4");

    stop(s);
    cache_fill(s, "pair:5");
    sql(s, "CREATE TABLE shop_eu.pairs_2 (a INT); INSERT INTO shop_eu.pairs_2 VALUES (5); DROP TABLE shop_eu.pairs_2");
    start_again(s);
    expect_gone(s, "pair:5");
    expect_kept(s, "user:1");
}

static void expect_emails_swept_and_ids_exact(struct stack *s)
{
    cache_refill(s, "email:anyone@x");
    expect_streaming(s);
    expect_gone(s, "email:anyone@x");
    expect_log(s, "error.*email");
    expect_match(status_text(s, "last_error"), "email");
}

static void test_dropped_column_breaks_only_its_templates(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, delete: ['email:<email>', 'user:<id>']}]");
    sql(s, "ALTER TABLE users DROP email");
    expect_emails_swept_and_ids_exact(s);
    stop(s);
    start_again(s);
    expect_emails_swept_and_ids_exact(s);

    sql(s, "ALTER TABLE users ADD email VARCHAR(100) DEFAULT 'back@x'");
    cache_refill(s, "email:back@x", "email:anyone@x");
    expect_streaming(s);
    expect_gone(s, "email:back@x");
    expect_kept(s, "email:anyone@x");
}

static void test_column_dropped_while_stopped(struct stack *s)
{
    shop_create(s);
    start(s, USERS_RULE EMAIL_RULE);
    stop(s);
    sql(s, "ALTER TABLE users DROP email");
    start_again(s);
    expect_emails_swept_and_ids_exact(s);
}

static void test_dropped_column_in_changed_lets_every_update_count(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, changed: email, delete: 'user:<id>'}]");
    sql(s, "ALTER TABLE users CHANGE email address VARCHAR(100)");
    cache_refill(s, "user:1", "user:count");
    sql(s, "UPDATE users SET address = 'new@x' WHERE id = 1");
    expect_gone(s, "user:1");
    expect_kept(s, "user:count");
}

static void test_dropped_table_stops_no_other_rule(struct stack *s)
{
    shop_start(s);
    sql(s, "DROP TABLE orders");
    settle(s);
    stop(s);
    start_again(s);
    expect_streaming(s);
    stop(s);
    start_again(s);
    expect_streaming(s);
}

SCENARIOS(SCENARIO(test_reorder_while_running, ON_BOTH | ON_57), SCENARIO(test_reorder_while_stopped, ON_BOTH | ON_57),
          SCENARIO(test_reorder_while_behind, ON_BOTH), SCENARIO(test_logged_names_are_used, ON_BOTH),
          SCENARIO(test_new_labels_and_signs, ON_BOTH), SCENARIO(test_later_tables_that_match_a_glob, ON_BOTH),
          SCENARIO(test_dropped_column_breaks_only_its_templates, ON_BOTH),
          SCENARIO(test_column_dropped_while_stopped, ON_MARIADB),
          SCENARIO(test_dropped_column_in_changed_lets_every_update_count, ON_MARIADB),
          SCENARIO(test_dropped_table_stops_no_other_rule, ON_MARIADB))
