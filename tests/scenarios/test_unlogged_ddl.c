/* DDL that never reaches the binlog, and columns whose type or labels cannot be told. */
#include "tests/scenarios/shop.h"

#define ITEM_RULE "- {table: shop.item, delete: 'item:<id>'}\n"

static void unlogged(struct stack *s, const char *statement)
{
    sql(s, "SET sql_log_bin = 0; %s; SET sql_log_bin = 1", statement);
}

static void items_start(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE item (id INT PRIMARY KEY, qty INT)");
    start(s, ITEM_RULE USERS_RULE);
    cache_refill(s, "item:5", "item:9", "item:count", "user:1");
}

/* The types still fit, so no row event shows that anything has changed. */
static void columns_swap(struct stack *s)
{
    unlogged(s, "ALTER TABLE item MODIFY qty INT FIRST");
}

static void expect_adopted(struct stack *s)
{
    expect_gone(s, "item:5", "item:9");
    expect_kept(s, "item:count", "user:1");
    for (int restarts = 0; restarts < 2; restarts++) {
        cache_fill(s, "item:5", "item:6");
        sql(s, "REPLACE INTO item (id, qty) VALUES (5, %d)", 6 + restarts);
        expect_gone(s, "item:5");
        expect_kept(s, "item:6");
        stop(s);
        start_again(s);
    }
}

static void test_found_while_running(struct stack *s)
{
    items_start(s);
    sql(s, "USE mysql; ALTER TABLE shop.item MODIFY qty INT FIRST; USE shop; INSERT INTO item (id, qty) VALUES (5, 1)");
    expect_log(s, "shop.item was changed by DDL that is not in the binlog");
    expect_adopted(s);
    const char *advice = expect_exit(unstale(s, "check"), 0).out;
    expect_match(advice, "^warning .*binlog-do-db hides DDL");
    expect_match(advice, "^warning .*binlog_row_metadata=FULL");
}

static void test_found_at_a_start(struct stack *s)
{
    items_start(s);
    stop(s);
    columns_swap(s);
    sql(s, "INSERT INTO item (id, qty) VALUES (5, 1)");
    start_again(s);
    settle(s);
    assert_false(key_exists(s->redis, "item:5"));
    expect_adopted(s);
}

static void test_found_at_a_reload(struct stack *s)
{
    items_start(s);
    columns_swap(s);
    hang_up(s, "reloaded");
    settle(s);
    assert_false(key_exists(s->redis, "item:5"));
    expect_adopted(s);
}

static void test_found_on_sweep(struct stack *s)
{
    items_start(s);
    columns_swap(s);
    expect_exit(unstale(s, "sweep --table shop.item"), 0);
    settle(s);
    expect_match(process_log(s->sidecar), "not in the binlog");
    expect_adopted(s);
}

static void test_found_by_a_row_that_does_not_fit(struct stack *s)
{
    items_start(s);
    unlogged(s, "ALTER TABLE item ADD note TEXT FIRST");
    sql(s, "INSERT INTO item (id, qty) VALUES (5, 1)");
    settle(s);
    assert_false(key_exists(s->redis, "item:9"));
    expect_adopted(s);
}

static void test_found_behind_harmless_ddl(struct stack *s)
{
    items_start(s);
    columns_swap(s);
    sql(s, "INSERT INTO item (id, qty) VALUES (5, 1); ALTER TABLE item ADD INDEX (qty)");
    settle(s);
    assert_false(key_exists(s->redis, "item:5"));
    expect_adopted(s);
}

static void test_dropped_table_and_new_foreign_key(struct stack *s)
{
    items_start(s);
    unlogged(s, "ALTER TABLE item ADD FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE");
    hang_up(s, "reloaded");
    expect_gone(s, "item:5");
    sql(s, "INSERT INTO item VALUES (1, 1)");
    cache_refill(s, "item:1", "item:2");
    sql(s, "DELETE FROM orders WHERE id = 1");
    expect_gone(s, "item:1");
    expect_kept(s, "item:2");

    unlogged(s, "DROP TABLE item");
    hang_up(s, "reloaded");
    expect_gone(s, "item:2");
    expect_kept(s, "item:count", "user:1");
}

static void test_logged_alter_undoes_a_widening(struct stack *s)
{
    shop_start(s);
    unlogged(s, "ALTER TABLE users MODIFY email VARCHAR(200)");
    shop_fill(s);
    hang_up(s, "reloaded");
    expect_kept(s, "user:1");
    expect_sweep(s, "ALTER TABLE users MODIFY email VARCHAR(100)");
}

static void test_logged_ddl_is_no_drift(struct stack *s)
{
    items_start(s);
    stop(s);
    sql(s, "ALTER TABLE users ADD age INT FIRST; CREATE TABLE other (id INT PRIMARY KEY);"
           "ALTER TABLE item ADD FOREIGN KEY (qty) REFERENCES other (id) ON DELETE CASCADE");
    start_again(s);
    expect_gone(s, "user:1");
    hang_up(s, "reloaded");
    expect_kept(s, "item:5", "item:9");
    expect_no_match(process_log(s->sidecar), "not in the binlog");
}

static void test_vector_column(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users ADD embedding VECTOR(3) AFTER id");
    start(s, USERS_RULE ORDERS_RULE);
    expect_exact(s, "UPDATE users SET embedding = x'0000803f0000803f0000803f' WHERE id = 1");
}

static void test_labels_that_information_schema_garbles(struct stack *s)
{
    g_autoptr(GString) many = g_string_new("'why?'");
    for (int i = 0; i < 2000; i++)
        g_string_append_printf(many, ", 'label%d'", i);
    sql(s, "CREATE TABLE faq (id INT PRIMARY KEY, topic ENUM('news', 'why?', 'ok😀', 'é'), tag ENUM(%s))", many->str);
    start(s, "[{table: shop.faq, delete: ['faq:<topic>', 'upper:<topic|upper>', 'tag:<tag>']}]");
    cache_refill(s, "faq:why?", "upper:WHY?", "tag:why?", "faq:count", "upper:COUNT", "tag:count", "faq:ok");
    sql(s, "INSERT INTO faq VALUES (1, 'why?', 'why?')");
    expect_gone(s, "faq:why?", "upper:WHY?", "tag:why?");
    cache_refill(s, "faq:ok😀", "upper:É", "tag:label1999");
    sql(s, "INSERT INTO faq VALUES (2, 'ok😀', NULL); TRUNCATE faq");
    expect_gone(s, "faq:ok😀", "upper:É", "tag:label1999");
    expect_kept(s, "faq:count", "upper:COUNT", "tag:count", "faq:ok");
}

static void test_names_in_square_brackets(struct stack *s)
{
    shop_start(s);
    sql(s, "SET sql_mode = MSSQL");
    expect_sweep(s, "TRUNCATE TABLE [users]");
    expect_sweep(s, "ALTER TABLE [shop].[users] ADD [a]]b] INT");
    expect_nothing(s, "CREATE TABLE [x]] users] (id INT); TRUNCATE [x]] users]");
}

static void test_unusual_table_names(struct stack *s)
{
    sql(s, "CREATE TABLE `a``b` (id INT PRIMARY KEY)");
    write_settings(s, "[{table: mysql.user, delete: 'login:<User>'}]");
    expect_match(expect_exit(unstale(s, "check"), 2).err, "mysql is one of the server's own databases");
    start(s, "[{table: 'shop.`a``b`', delete: 'ab:<id>'}]");
    cache_refill(s, "ab:1", "ab:2");
    sql(s, "INSERT INTO `a``b` VALUES (1)");
    expect_gone(s, "ab:1");
    expect_kept(s, "ab:2");
}

static void test_glob_takes_a_table_without_the_column(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: 'shop.users*', delete: ['user:<id>', 'users:all']}]");
    sql(s, "CREATE TABLE users_log (at INT)");
    cache_refill(s, "user:1", "users:all");
    sql(s, "INSERT INTO users_log VALUES (1)");
    expect_gone(s, "users:all");
    expect_kept(s, "user:1");
    await_problem(s, "users_log has no column");
}

static void test_discarded_tablespace(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "ALTER TABLE users DISCARD TABLESPACE");
    MYSQL *session = session_open(s->mysql);
    assert_true(mysql_query(session, "SELECT * FROM shop.users") || !mysql_store_result(session));
    expect_match(mysql_error(session), "discarded");
    mysql_close(session);
    expect_sweep(s, "DROP TABLE users");
}

static void test_new_table_in_a_database_that_is_not_logged(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: 'shop*.users', delete: 'user:<id>'}]");
    sql(s, "CREATE DATABASE shop2; USE shop2; CREATE TABLE users (id INT PRIMARY KEY); USE shop");
    await_problem(s, "does not log database shop2");
    expect_no_match(process_log(s->sidecar), "cannot compare the schema");
}

static void test_silent_spare_host_does_not_delay_the_comparison(struct stack *s)
{
    struct proxy *spare = proxy_start(s->mysql);
    proxy_cut(spare);
    s->mysql_settings = text("hosts: ['%s', '127.0.0.1:%d'], " MYSQL_LOGIN, s->mysql->address, proxy_port(spare));
    items_start(s);
    proxy_resume(spare);
    proxy_silence(spare);
    for (int turn = 0; turn < 2; turn++) {
        hang_up(s, "reloaded");
        settle(s);
    }
    proxy_cut(spare);
    columns_swap(s);
    expect_gone(s, "item:5");
}

static void test_cascade_from_a_database_that_is_not_logged(struct stack *s)
{
    items_start(s);
    sql(s, "CREATE DATABASE core; CREATE TABLE core.parent (id INT PRIMARY KEY);"
           "SET foreign_key_checks = 0;"
           "ALTER TABLE orders ADD FOREIGN KEY (id) REFERENCES core.parent (id) ON DELETE CASCADE;"
           "ALTER TABLE item ADD FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE");
    await_problem(s, "does not log database core");
    expect_check_fails(s, "binlog-do-db=core");
}

SCENARIOS(SCENARIO_WITH(test_cascade_from_a_database_that_is_not_logged, ON_MARIADB, "--binlog-do-db=shop"),
          SCENARIO_WITH(test_new_table_in_a_database_that_is_not_logged, ON_MARIADB, "--binlog-do-db=shop"),
          SCENARIO(test_silent_spare_host_does_not_delay_the_comparison, ON_MARIADB),
          SCENARIO(test_found_at_a_start, ON_BOTH | ON_57), SCENARIO(test_found_at_a_reload, ON_BOTH),
          SCENARIO(test_found_on_sweep, ON_MARIADB), SCENARIO(test_found_by_a_row_that_does_not_fit, ON_BOTH),
          SCENARIO(test_found_behind_harmless_ddl, ON_BOTH), SCENARIO(test_dropped_table_and_new_foreign_key, ON_BOTH),
          SCENARIO(test_logged_ddl_is_no_drift, ON_ALL), SCENARIO(test_logged_alter_undoes_a_widening, ON_BOTH),
          SCENARIO(test_vector_column, ON_MARIADB_11 | ON_96),
          SCENARIO(test_labels_that_information_schema_garbles, ON_BOTH | ON_57),
          SCENARIO(test_names_in_square_brackets, ON_MARIADB), SCENARIO(test_unusual_table_names, ON_MARIADB),
          SCENARIO(test_glob_takes_a_table_without_the_column, ON_MARIADB), SCENARIO(test_discarded_tablespace, ON_57),
          SCENARIO_WITH(test_found_while_running, ON_BOTH, "--binlog-do-db=shop"))
