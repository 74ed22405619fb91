/* Rows that are logged, but partly, compressed, or by a way other than a plain transaction. */
#include "tests/scenarios/shop.h"

static void test_minimal_image_is_exact_for_the_primary_key(struct stack *s)
{
    shop_start(s);
    sql(s, "SET binlog_row_image = MINIMAL");
    expect_exact(s, "UPDATE users SET name = 'A' WHERE id = 1");
    expect_exact(s, "DELETE FROM users WHERE id = 1");
    expect_exact(s, "INSERT INTO users (id) VALUES (1)");
    cache_fill(s, "user:7");
    expect_exact(s, "UPDATE users SET id = 7 WHERE id = 1");
    expect_gone(s, "user:7");
}

static void test_minimal_image_sweeps_only_what_it_hides(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ALTER email SET DEFAULT 'none@x'");
    start(s, "[{table: shop.users, delete: ['user:<id>', 'email:<email>', 'both:<id>:<email>']}]");
    sql(s, "SET binlog_row_image = MINIMAL");

    cache_fill(s, "email:ann@x", "email:new@x", "both:1:ann@x", "both:1:new@x", "both:2:bob@x");
    expect_exact(s, "UPDATE users SET email = 'new@x' WHERE id = 1");
    expect_gone(s, "email:ann@x", "email:new@x", "both:1:ann@x", "both:1:new@x");
    expect_kept(s, "both:2:bob@x");

    cache_fill(s, "email:new@x");
    expect_exact(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "email:new@x");

    cache_fill(s, "email:none@x", "both:1:none@x");
    expect_exact(s, "INSERT INTO users (id) VALUES (1)");
    expect_gone(s, "email:none@x", "both:1:none@x");
    expect_kept(s, "both:2:bob@x");
}

static void test_changed_under_minimal_image(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: shop.users, changed: email, delete: 'user:<id>'}]");
    sql(s, "SET binlog_row_image = MINIMAL");
    expect_nothing(s, "UPDATE users SET name = 'A' WHERE id = 1");
    expect_exact(s, "UPDATE users SET email = NULL WHERE id = 1");
}

static void test_noblob_image(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users MODIFY email TEXT");
    start(s, USERS_RULE EMAIL_RULE "- {table: shop.users, delete: 'name:<name>'}\n");
    sql(s, "SET binlog_row_image = NOBLOB");

    cache_fill(s, "email:ann@x", "name:Ann", "name:A", "name:Bob");
    expect_exact(s, "UPDATE users SET name = 'A' WHERE id = 1");
    expect_gone(s, "email:ann@x", "name:Ann", "name:A");
    cache_fill(s, "email:ann@x", "email:new@x");
    expect_exact(s, "UPDATE users SET email = 'new@x' WHERE id = 1");
    expect_gone(s, "email:ann@x", "email:new@x");
    expect_kept(s, "name:Bob");
}

static void test_partial_json_update(struct stack *s)
{
    sql(s, "CREATE TABLE users (a JSON, b JSON, id INT PRIMARY KEY, name TEXT);"
           "INSERT INTO users SELECT doc, doc, n, 'Ann' FROM (SELECT JSON_OBJECT('x', 'old', 'pad', REPEAT('p', 500)) "
           "doc) d,"
           "(SELECT 1 n UNION SELECT 2 UNION SELECT 3) ids");
    start(s, "- {table: shop.users, changed: b, delete: ['user:<id>', 'name:<name>']}\n");
    sql(s, "SET binlog_row_value_options = PARTIAL_JSON");

    expect_nothing(s, "UPDATE users SET a = JSON_SET(a, '$.x', 'new') WHERE id = 1");
    cache_fill(s, "user:3", "name:Ann", "name:A", "name:Bob");
    expect_exact(s, "UPDATE users SET b = JSON_SET(b, '$.x', 'new'), name = 'A' WHERE id IN (1, 3)");
    expect_gone(s, "user:3", "name:Ann", "name:A");
    expect_exact(s, "UPDATE users SET a = NULL, b = JSON_REMOVE(b, '$.x') WHERE id = 1");
    expect_kept(s, "name:Bob");
}

static void test_compressed_transactions(struct stack *s)
{
    bool mariadb = server_is_mariadb(s->mysql);
    numbers_create(s, 20000);
    shop_start(s);
    sql(s, mariadb ? "SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10"
                   : "SET binlog_transaction_compression = ON");

    expect_exact(s, "UPDATE users SET name = REPEAT('a', 100) WHERE id = 1");
    expect_exact(s, "DELETE FROM users WHERE id = 1");
    keys_fill_range(s->redis, "order:", 1001, 21001);
    expect_exact(s, "BEGIN; INSERT INTO orders SELECT 1000 + n, 0 FROM numbers;"
                    "INSERT INTO users VALUES (1, '', REPEAT('a', 100)); COMMIT");
    expect_kept(s, "order:21001");
    assert_int_equal(keys_count(s->redis, "order:*"), 2);
    expect_sweep(s, text("TRUNCATE /* %0300d */ users", 0));
    if (mariadb)
        sql(s, "SET GLOBAL log_bin_compress = OFF");
}

static void test_event_over_16_mb(struct stack *s)
{
    sql(s, "CREATE TABLE users (a LONGBLOB, b LONGBLOB, c LONGBLOB, id INT PRIMARY KEY, name TEXT) ENGINE=MyISAM;"
           "INSERT INTO users SELECT x, x, x, 1, '' FROM (SELECT REPEAT('x', 4000000) x) big");
    start(s, USERS_RULE);
    expect_exact(s, "UPDATE users SET name = 'A'");
}

static void test_myisam_outlasts_rollback(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ENGINE=MyISAM");
    start(s, USERS_RULE ORDERS_RULE);
    expect_streaming(s);
    expect_exact(s, "BEGIN; DELETE FROM users WHERE id = 1; ROLLBACK");

    shop_fill(s);
    assert_int_not_equal(mysql_query(s->mysql->session, "INSERT INTO users (id) VALUES (1), (3)"), 0);
    expect_only_user_1_gone(s);
}

static void test_savepoints(struct stack *s)
{
    shop_start(s);
    cache_fill(s, "user:3");
    expect_exact(s, "BEGIN; DELETE FROM users WHERE id = 3; SAVEPOINT users; DELETE FROM users WHERE id = 2;"
                    "ROLLBACK TO users; DELETE FROM users WHERE id = 1; COMMIT");
    expect_gone(s, "user:3");
}

/* With a MyISAM write in between, the server logs ROLLBACK TO, which does not end the transaction. */
static void test_logged_rollback_to_savepoint(struct stack *s)
{
    sql(s, "CREATE TABLE audit (n INT) ENGINE=MyISAM");
    shop_start(s);
    expect_exact(s, "BEGIN; DELETE FROM orders WHERE id = 2; SAVEPOINT a; INSERT INTO audit VALUES (1);"
                    "DELETE FROM users WHERE id = 3; ROLLBACK TO a; DELETE FROM users WHERE id = 1; COMMIT");
}

static void test_replace_that_changes_the_primary_key(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ADD UNIQUE (email)");
    start(s, USERS_RULE);
    cache_fill(s, "user:7");
    expect_exact(s, "REPLACE INTO users VALUES (7, 'ann@x', 'Ann')");
    expect_gone(s, "user:7");
}

static void test_triggers_views_and_merge_tables(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ENGINE=MyISAM; CREATE TABLE merged " USERS_COLUMNS " ENGINE=MERGE UNION=(users);"
           "CREATE VIEW people AS SELECT name, id FROM users; CREATE TABLE visits (id INT) ENGINE=MyISAM;"
           "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW UPDATE users SET name = 'seen' WHERE id = NEW.id");
    start(s, USERS_RULE);
    expect_exact(s, "INSERT INTO visits VALUES (1)");
    expect_exact(s, "UPDATE people SET name = 'viewed' WHERE id = 1");
    expect_exact(s, "UPDATE merged SET name = 'merged' WHERE id = 1");
}

SCENARIOS(SCENARIO(test_minimal_image_is_exact_for_the_primary_key, ON_ALL),
          SCENARIO(test_minimal_image_sweeps_only_what_it_hides, ON_BOTH),
          SCENARIO(test_changed_under_minimal_image, ON_BOTH), SCENARIO(test_noblob_image, ON_BOTH),
          SCENARIO(test_partial_json_update, ON_80 | ON_96),
          SCENARIO(test_compressed_transactions, ON_BOTH | ON_80 | ON_96), SCENARIO(test_event_over_16_mb, ON_BOTH),
          SCENARIO(test_myisam_outlasts_rollback, ON_BOTH | ON_57), SCENARIO(test_savepoints, ON_BOTH),
          SCENARIO(test_logged_rollback_to_savepoint, ON_MARIADB | ON_57),
          SCENARIO(test_replace_that_changes_the_primary_key, ON_BOTH),
          SCENARIO(test_triggers_views_and_merge_tables, ON_BOTH))
