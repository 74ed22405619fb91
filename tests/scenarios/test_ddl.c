/* DDL that can change what SELECT returns sweeps the table's keys; other DDL sweeps nothing. */
#include "tests/scenarios/shop.h"

static void test_truncate(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "TRUNCATE TABLE users");
    expect_streaming(s);
}

static void test_spellings(struct stack *s)
{
    sql(s, "CREATE DATABASE other");
    shop_start(s);
    expect_sweep(s, "truncate users");
    expect_sweep(s, "/* app: orders */ -- drop orders\n # more\n TrUnCaTe\n\tTABLE/**/`shop` . `users`");
    expect_sweep(s, "/*!50000 TRUNCATE */ /*!40101 users */");
    expect_sweep(s, "SET sql_mode = ANSI_QUOTES; TRUNCATE \"shop\".\"users\"; SET sql_mode = DEFAULT");
    expect_sweep(s, "USE other; TRUNCATE shop.users; USE shop");
    if (server_is_mariadb(s->mysql)) {
        expect_sweep(s, "SET STATEMENT lock_wait_timeout = 5, sql_mode = '' FOR TRUNCATE users");
        expect_sweep(s, "/*M!100100 TRUNCATE users */");
    }
}

static void test_odd_table_names(struct stack *s)
{
    sql(s, "CREATE TABLE `my ``odd`` table` (id INT); CREATE TABLE `café` (id INT); CREATE TABLE `table` (id INT)");
    start(s, "[{table: ['shop.my `odd` table', shop.café, shop.table], delete: 'user:<id>'}]");
    expect_sweep(s, "TRUNCATE `my ``odd`` table`");
    expect_sweep(s, "TRUNCATE café");
    expect_sweep(s, "TRUNCATE shop.table");
    /* The log holds a statement in the client's character set. */
    sql(s, "SET NAMES latin1");
    expect_sweep(s, "TRUNCATE `caf\xe9`");
}

static void test_letter_case_where_the_server_ignores_it(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "TRUNCATE SHOP.Users");
    expect_exact(s, "INSERT INTO Shop.USERS (id) VALUES (1)");
}

static void test_drop_and_create(struct stack *s)
{
    sql(s, "CREATE TABLE scrap (id INT)");
    shop_start(s);
    expect_sweep(s, "DROP TABLE IF EXISTS scrap, missing, users");
    sql(s, "CREATE TABLE users (name TEXT, extra INT DEFAULT 2, id BIGINT PRIMARY KEY)");
    expect_streaming(s);

    shop_fill(s);
    sql(s, "DROP DATABASE shop");
    expect_all_swept(s);
}

static void test_create_as_select(struct stack *s)
{
    shop_create(s);
    start(s, "- {table: 'shop.copy*', delete: 'copy:<id>'}\n" USERS_RULE);
    cache_fill(s, "copy:1", "copy:3", "user:1");
    sql(s, "CREATE TABLE copy AS SELECT name, id FROM users");
    expect_gone(s, "copy:1", "copy:3");
    expect_kept(s, "user:1");
}

static void test_rename_and_online_swaps(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "RENAME TABLE users TO gone");
    expect_sweep(s, "ALTER TABLE gone RENAME TO users");

    /* As gh-ost and pt-online-schema-change do it: build a copy of another shape, then swap in one statement. */
    expect_nothing(s, "CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho ADD age INT DEFAULT 2 FIRST;"
                      "INSERT INTO _users_gho (id, email, name) SELECT * FROM users");
    expect_sweep(s, "rename /* gh-ost */ table `shop`.`users` to `shop`.`_users_del`, "
                    "`shop`.`_users_gho` to `shop`.`users`");
    expect_nothing(s, "DELETE FROM _users_del; DROP TABLE _users_del");
    expect_streaming(s);
}

static void test_partitions(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE spare LIKE users; CREATE TABLE parted LIKE users;"
           "ALTER TABLE parted PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (100));"
           "CREATE TABLE events LIKE users; ALTER TABLE events PARTITION BY RANGE (id) "
           "(PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20), PARTITION c VALUES LESS THAN (30))");
    start(s, "- {table: [shop.users, shop.events], delete: 'user:<id>'}\n" ORDERS_RULE);
    expect_exact(s, "INSERT INTO events (id) VALUES (1)");
    expect_sweep(s, "ALTER TABLE events TRUNCATE PARTITION a");
    expect_sweep(s, "ALTER TABLE events DROP PARTITION b");
    expect_sweep(s, "ALTER TABLE events EXCHANGE PARTITION a WITH TABLE spare");
    expect_sweep(s, "ALTER TABLE parted EXCHANGE PARTITION p WITH TABLE users");
    if (server_is_mariadb(s->mysql))
        expect_sweep(s, "DELETE FROM users; INSERT INTO users (id) VALUES (150);"
                        "ALTER TABLE parted CONVERT TABLE users TO PARTITION q VALUES LESS THAN (200)");
}

static void test_alter_that_can_change_rows(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "ALTER TABLE users ADD age INT DEFAULT 7");
    expect_sweep(s, "ALTER TABLE users MODIFY age DECIMAL(5,2)");
    expect_sweep(s, "ALTER TABLE users ADD INDEX by_name (name, email), DROP age");
    expect_sweep(s, "ALTER TABLE users COMMENT 'it''s \\', ADD INDEX (', ADD `index` INT, ALGORITHM=COPY");
    expect_sweep(s, "ALTER TABLE users CONVERT TO CHARACTER SET latin1");
    expect_streaming(s);
    expect_sweep(s, "ALTER TABLE users DISCARD TABLESPACE");
}

static void test_harmless_alter(struct stack *s)
{
    shop_start(s);
    expect_nothing(s, "ALTER TABLE users ADD INDEX by_name (name(10), email), ADD UNIQUE KEY by_email (email)");
    expect_nothing(
        s, "ALTER TABLE users COMMENT = 'no more, DROP name', DROP INDEX by_name, ALGORITHM=INPLACE, LOCK=NONE");
    expect_nothing(s, "CREATE INDEX again ON users (name); DROP INDEX again ON users");
    expect_streaming(s);
}

/* The columns have the widths and the attributes that the cases below change. */
static void start_with_many_types(struct stack *s)
{
    shop_create(s);
    sql(s,
        "ALTER TABLE users ADD size ENUM('s', 'm'), ADD n INT NOT NULL, ADD twice INT AS (n * 2), ADD a INT, ADD b INT,"
        "MODIFY name VARCHAR(100) CHARSET utf8mb4");
    start(s, USERS_RULE ORDERS_RULE);
}

static void test_alter_that_keeps_every_value(struct stack *s)
{
    start_with_many_types(s);
    expect_nothing(s, "ALTER TABLE users ALTER COLUMN email SET DEFAULT 'none', ALTER a DROP DEFAULT");
    expect_nothing(s, "ALTER TABLE users MODIFY email VARCHAR(100) COMMENT 'where to write'");
    expect_nothing(s, "ALTER TABLE users MODIFY email VARCHAR(300)");
    expect_nothing(s, "ALTER TABLE users MODIFY size ENUM('s', 'm', 'l')");
    expect_nothing(s, "ALTER TABLE users CHANGE a a BIGINT, MODIFY email TEXT, MODIFY n INT NULL");
    expect_nothing(s, "ALTER TABLE users ENGINE=InnoDB");
    expect_nothing(s, "ALTER TABLE users ROW_FORMAT=COMPACT");
    if (server_is_mariadb(s->mysql))
        expect_nothing(s, "ALTER TABLE users ADD COLUMN IF NOT EXISTS email INT");
    expect_streaming(s);
}

static void test_partitions_that_keep_every_row(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN "
           "(9))");
    start(s, USERS_RULE ORDERS_RULE);
    expect_nothing(s, "ALTER TABLE users REBUILD PARTITION a, b");
    expect_nothing(s, "ALTER TABLE users REORGANIZE PARTITION a, b INTO (PARTITION c VALUES LESS THAN MAXVALUE)");
    expect_streaming(s);
}

/* The server deletes user 2, and logs no row for that. */
static void test_reorganized_list_partition_loses_rows(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users PARTITION BY LIST (id) (PARTITION a VALUES IN (1, 2), PARTITION b VALUES IN (3))");
    start(s, USERS_RULE ORDERS_RULE);
    expect_sweep(s, "ALTER TABLE users REORGANIZE PARTITION a INTO (PARTITION a VALUES IN (1))");
}

static void test_reorganized_list_partitions_that_keep_every_value(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users DROP PRIMARY KEY; ALTER TABLE users PARTITION BY LIST COLUMNS (id, name) "
           "(PARTITION a VALUES IN ((1, 'Ann'), (2, 'Bob')), PARTITION b VALUES IN ((3, 'Cy'), (4, 'a,b')))");
    start(s, USERS_RULE ORDERS_RULE);
    expect_nothing(s,
                   "ALTER TABLE users REORGANIZE PARTITION a, b INTO (PARTITION c VALUES IN ((4, 'a,b'), (2, 'Bob')),"
                   "PARTITION d VALUES IN ((1, 'Ann'), (3, 'Cy'), (5, NULL)))");
    expect_sweep(s, "ALTER TABLE users REORGANIZE PARTITION c INTO (PARTITION c VALUES IN ((2, 'a,b'), (4, 'Bob')))");
}

/* By the time that unstale looks, the value is listed again, but its row is gone. */
static void test_list_value_that_is_dropped_and_added_again(struct stack *s)
{
    shop_create(s);
    sql(s, "ALTER TABLE users PARTITION BY LIST (id) (PARTITION a VALUES IN (1, 2), PARTITION b VALUES IN (3))");
    start(s, USERS_RULE ORDERS_RULE);
    settle(s);
    shop_fill(s);
    process_signal(s->sidecar, SIGSTOP);
    sql(s, "ALTER TABLE users REORGANIZE PARTITION a INTO (PARTITION a VALUES IN (1));"
           "ALTER TABLE users ADD PARTITION (PARTITION c VALUES IN (2))");
    process_signal(s->sidecar, SIGCONT);
    expect_users_swept(s);
}

static void test_modify_that_can_change_values(struct stack *s)
{
    start_with_many_types(s);
    sql(s, "SET sql_mode = ''");
    expect_sweep(s, "ALTER TABLE users MODIFY email VARCHAR(2)");
    expect_sweep(s, "ALTER TABLE users MODIFY a INT NOT NULL");
    expect_sweep(s, "ALTER TABLE users MODIFY twice INT AS (n * 3)");
    expect_sweep(s, "ALTER TABLE users MODIFY name VARCHAR(100) CHARSET latin1");
    expect_sweep(s, "ALTER TABLE users MODIFY size ENUM('s', 'x', 'l')");
    expect_sweep(s, "ALTER TABLE users MODIFY id INT AUTO_INCREMENT");
    expect_sweep(s, "ALTER TABLE users MODIFY b INT UNSIGNED");
    expect_sweep(s, "ALTER TABLE users MODIFY a INT NOT NULL AFTER b");
}

static void test_alter_that_changes_rows_but_no_column_type(struct stack *s)
{
    start_with_many_types(s);
    expect_sweep(s, "ALTER TABLE users DROP COLUMN b, ADD COLUMN b INT");
    expect_sweep(s, "ALTER TABLE users CHANGE a b INT AFTER twice, CHANGE b a INT AFTER twice");
    expect_sweep(s, "ALTER TABLE users DROP twice");
    expect_sweep(s, "ALTER TABLE users ENGINE=MEMORY");
    if (!server_is_mariadb(s->mysql)) /* there it is a plugin that is not loaded */
        expect_sweep(s, "ALTER TABLE users ENGINE=BLACKHOLE");
}

static void test_mariadb_alter_that_changes_values(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "ALTER TABLE users ADD IF NOT EXISTS a INT DEFAULT 1");
    expect_sweep(s, "ALTER TABLE users MODIFY a INT DEFAULT 1 INVISIBLE");
    expect_sweep(s, "ALTER IGNORE TABLE users ADD CHECK (id < 3)");
    expect_sweep(s, "ALTER TABLE users ADD usual INT AS (DEFAULT(a))");
    expect_sweep(s, "ALTER TABLE users ALTER a SET DEFAULT 2");
    expect_sweep(s, "ALTER TABLE users DROP usual");
    expect_sweep(s, "SET binlog_alter_two_phase = ON, sql_mode = ''; ALTER TABLE users MODIFY email VARCHAR(2)");
}

static void test_statements_that_touch_no_ruled_rows(struct stack *s)
{
    sql(s, "CREATE DATABASE other; CREATE TABLE other.users (id INT); CREATE TABLE users_log (users INT)");
    shop_start(s);
    expect_nothing(s,
                   "TRUNCATE other.users; USE other; TRUNCATE users; DROP TABLE users; USE shop; DROP DATABASE other");
    expect_nothing(s, "TRUNCATE /* users */ users_log; ALTER TABLE users_log MODIFY users BIGINT COMMENT 'users'");
    expect_nothing(s, "ANALYZE TABLE users; OPTIMIZE TABLE users; FLUSH TABLES; FLUSH PRIVILEGES");
    expect_nothing(s, "CREATE TABLE IF NOT EXISTS users (id INT); CREATE DATABASE IF NOT EXISTS shop");
    expect_nothing(s, "CREATE USER reader; GRANT DELETE, DROP ON shop.users TO reader; DROP USER reader");
    expect_nothing(s, "CREATE VIEW people AS SELECT * FROM users; DROP VIEW people;"
                      "CREATE PROCEDURE wipe() BEGIN DELETE FROM users; TRUNCATE users; END; DROP PROCEDURE wipe;"
                      "CREATE TRIGGER t AFTER INSERT ON users_log FOR EACH ROW DELETE FROM users; DROP TRIGGER t");
    expect_nothing(s, "CREATE TEMPORARY TABLE users (id INT); DROP TEMPORARY TABLE users");
    expect_streaming(s);
}

static void test_mariadb_forms(struct stack *s)
{
    shop_start(s);
    expect_sweep(s, "UPDATE users SET name = 'same' WHERE id = 3; ALTER IGNORE TABLE users ADD UNIQUE (name)");
    expect_sweep(s, "SET binlog_alter_two_phase = ON; ALTER ONLINE TABLE IF EXISTS users NOWAIT ADD age INT FIRST");
    expect_streaming(s);
    expect_sweep(s, "CREATE OR REPLACE TABLE users " USERS_COLUMNS);
    expect_streaming(s);
}

/* The successor has no saved schema, and the server no longer shows what tables the database held. */
static void test_database_dropped_before_a_takeover(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE DATABASE shop_7; CREATE TABLE shop_7.users " USERS_COLUMNS);
    s->more_settings = "ha_group: shop";
    const char *rules = "- {table: 'shop_*.users', delete: 'user:<id>'}\n" ORDERS_RULE;
    start(s, rules);
    settle(s);
    eventually(keys_count(s->redis, "unstale:mark:*") == 1, "no mark is written");
    stop(s);

    shop_fill(s);
    sql(s, "DROP DATABASE shop_7");
    struct stack *successor = stack_twin(s);
    start(successor, rules);
    expect_gone(successor, "user:1", "user:999");
    expect_kept(successor, "user:count");
}

SCENARIOS(SCENARIO(test_alter_that_keeps_every_value, ON_ALL), SCENARIO(test_partitions_that_keep_every_row, ON_ALL),
          SCENARIO(test_reorganized_list_partition_loses_rows, ON_ALL),
          SCENARIO(test_reorganized_list_partitions_that_keep_every_value, ON_ALL),
          SCENARIO(test_list_value_that_is_dropped_and_added_again, ON_BOTH),
          SCENARIO(test_modify_that_can_change_values, ON_ALL),
          SCENARIO(test_alter_that_changes_rows_but_no_column_type, ON_BOTH),
          SCENARIO(test_mariadb_alter_that_changes_values, ON_MARIADB),
          SCENARIO(test_database_dropped_before_a_takeover, ON_BOTH), SCENARIO(test_truncate, ON_ALL),
          SCENARIO(test_spellings, ON_BOTH), SCENARIO(test_odd_table_names, ON_BOTH),
          SCENARIO(test_drop_and_create, ON_BOTH | ON_57), SCENARIO(test_create_as_select, ON_ALL),
          SCENARIO(test_rename_and_online_swaps, ON_BOTH), SCENARIO(test_partitions, ON_BOTH),
          SCENARIO(test_alter_that_can_change_rows, ON_BOTH), SCENARIO(test_harmless_alter, ON_BOTH),
          SCENARIO(test_statements_that_touch_no_ruled_rows, ON_BOTH | ON_57), SCENARIO(test_mariadb_forms, ON_MARIADB),
          SCENARIO_WITH(test_letter_case_where_the_server_ignores_it, ON_MARIADB, "--lower-case-table-names=1"))
