/* A write logged as SQL text sweeps the ruled tables that it may reach, and no others. */
#include "tests/scenarios/shop.h"

static void start_with_statements(struct stack *s)
{
    start(s, USERS_RULE ORDERS_RULE);
    sql(s, "SET binlog_format = STATEMENT");
}

static void test_plain_writes(struct stack *s)
{
    shop_create(s);
    start_with_statements(s);
    expect_sweep(s, "UPDATE users SET name = 'A' WHERE id = 1");
    expect_sweep(s, "/* app */ insert into `shop`.`users` (id) values (4)");
    expect_sweep(s, "BEGIN; REPLACE users (id) VALUES (4); COMMIT");
    expect_sweep(s, "DELETE LOW_PRIORITY QUICK FROM users WHERE id = 4");
    expect_sweep(s, "SET binlog_format = MIXED; UPDATE users SET name = 'B' WHERE id = 1");
    sql(s, "SET binlog_format = ROW");
    expect_streaming(s);
}

static void test_writes_with_several_tables(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE bans (id INT); INSERT INTO bans VALUES (1), (2)");
    start_with_statements(s);
    expect_sweep(s, "UPDATE bans b JOIN users AS u USING (id) SET u.name = 'banned'");
    expect_sweep(s, "UPDATE bans, shop.users SET name = 'again' WHERE bans.id = users.id");
    expect_sweep(s, "DELETE u FROM bans, users u WHERE bans.id = u.id AND u.id = 2");
    if (!server_is_mariadb(s->mysql))
        expect_sweep(s, "WITH b AS (SELECT 1 AS id) DELETE FROM users WHERE id IN (SELECT id FROM b)");
}

static void test_heartbeat_and_checksum_tools_sweep_nothing(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE DATABASE tools; CREATE TABLE tools.heartbeat (id INT PRIMARY KEY, ts VARCHAR(26));"
           "CREATE TABLE tools.checksums (db CHAR(64), tbl CHAR(64), n INT, crc CHAR(40), PRIMARY KEY (db, tbl))");
    start_with_statements(s);
    expect_nothing(s, "REPLACE INTO `tools`.`heartbeat` (ts, id) VALUES (NOW(), 1);"
                      "UPDATE tools.heartbeat SET ts = 'UPDATE users' WHERE id = 1");
    expect_nothing(
        s, "REPLACE INTO `tools`.`checksums` (db, tbl, n, crc) SELECT 'shop', 'users', COUNT(*) AS cnt, "
           "COALESCE(LOWER(CONV(BIT_XOR(CAST(CRC32(CONCAT_WS('#', `id`, `email`, ISNULL(`name`))) AS UNSIGNED)), "
           "10, 16)), 0) AS crc FROM `shop`.`users` /*checksum table*/");
}

static void test_triggers_views_and_functions(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE VIEW people AS SELECT id, name FROM users; CREATE VIEW folk AS SELECT * FROM people;"
           "CREATE TABLE visits (id INT); CREATE TABLE clicks (id INT); CREATE TABLE notes (n INT);"
           "CREATE PROCEDURE rename_user(who INT) UPDATE users SET name = CONCAT(name, '.') WHERE id = who;"
           "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW CALL rename_user(NEW.id);"
           "CREATE TRIGGER clicked AFTER INSERT ON clicks FOR EACH ROW INSERT INTO visits VALUES (NEW.id);"
           "CREATE FUNCTION touch(who INT) RETURNS INT DETERMINISTIC "
           "BEGIN UPDATE users SET name = CONCAT(name, '!') WHERE id = who; RETURN 1; END");
    start_with_statements(s);
    expect_sweep(s, "UPDATE folk SET name = 'A' WHERE id = 1");
    expect_sweep(s, "CALL rename_user(1)");
    /* Only a routine's owner may read its body, so these may reach any table for all that unstale can tell. */
    for (const char *const *write =
             LIST("INSERT INTO clicks VALUES (1)", "SELECT touch(1)", "INSERT INTO notes VALUES (touch(1))");
         *write; write++) {
        cache_refill(s, "user:1", "user:count");
        sql(s, "%s", *write);
        expect_gone(s, "user:1");
        expect_kept(s, "user:count");
    }
    expect_nothing(s, "INSERT INTO notes VALUES (1)");
}

static void test_trigger_created_later(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE visits (id INT)");
    start_with_statements(s);
    expect_nothing(s, "INSERT INTO visits VALUES (1)");
    sql(s, "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW UPDATE users SET name = 'seen' WHERE id = NEW.id");
    expect_sweep(s, "INSERT INTO visits VALUES (1)");
}

/* When unstale reads the write, the schema no longer shows the way that it took. */
static void test_trigger_dropped_while_stopped(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE visits (id INT)");
    start_with_statements(s);
    stop(s);
    cache_fill(s, "user:1", "user:count");
    sql(s, "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW UPDATE users SET name = 'seen' WHERE id = NEW.id;"
           "INSERT INTO visits VALUES (1); DROP TRIGGER seen");
    start_again(s);
    expect_gone(s, "user:1");
    expect_kept(s, "user:count");
}

static void test_statement_that_cascades(struct stack *s)
{
    shop_create(s);
    sql(s, "CREATE TABLE teams (id INT PRIMARY KEY); INSERT INTO teams VALUES (1), (2), (3);"
           "ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES teams (id) ON DELETE CASCADE");
    start_with_statements(s);
    expect_sweep(s, "DELETE FROM teams WHERE id = 1");
}

static void test_without_grants_to_see_triggers_all_is_swept(struct stack *s)
{
    shop_create(s);
    sql(s, "REVOKE SELECT, SHOW VIEW, TRIGGER ON *.* FROM unstale; CREATE TABLE visits (id INT);"
           "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW UPDATE users SET name = 'seen' WHERE id = NEW.id");
    start_with_statements(s);
    shop_fill(s);
    sql(s, "INSERT INTO visits VALUES (1)");
    expect_all_swept(s);
}

static void test_versioning_by_transaction_id(struct stack *s)
{
    sql(s,
        "CREATE TABLE users (id INT, name TEXT, since BIGINT UNSIGNED AS ROW START, until BIGINT UNSIGNED AS ROW END, "
        "PERIOD FOR SYSTEM_TIME (since, until)) WITH SYSTEM VERSIONING; INSERT INTO users (id) VALUES (1)");
    start(s, USERS_RULE);
    expect_sweep(s, "UPDATE users SET name = 'A'");
}

static void test_load_data(struct stack *s)
{
    shop_start(s);
    file_write(text("%s/rows", s->dir), "1\tnew@x\tAnn\n");
    const char *load = text("LOAD DATA INFILE '%s/rows' REPLACE INTO TABLE", s->dir);
    expect_exact(s, text("%s users", load));
    sql(s, "CREATE TABLE scrap LIKE users; SET binlog_format = STATEMENT");
    expect_sweep(s, text("%s users", load));
    expect_nothing(s, text("%s scrap", load));
}

/* Amazon RDS writes its own tables as statements, whatever the format. */
static void test_writes_to_the_mysql_schema_sweep_nothing(struct stack *s)
{
    shop_create(s);
    sql(s, "REVOKE SELECT, SHOW VIEW, TRIGGER ON *.* FROM unstale;"
           "CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT)");
    start_with_statements(s);
    expect_nothing(s, "INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 17) ON DUPLICATE KEY UPDATE value = 17");
    expect_nothing(s, "USE mysql; DELETE FROM rds_heartbeat2");
}

SCENARIOS(SCENARIO(test_writes_to_the_mysql_schema_sweep_nothing, ON_BOTH),
          SCENARIO(test_plain_writes, ON_BOTH | ON_57), SCENARIO(test_writes_with_several_tables, ON_BOTH),
          SCENARIO(test_heartbeat_and_checksum_tools_sweep_nothing, ON_BOTH | ON_57),
          SCENARIO(test_triggers_views_and_functions, ON_BOTH | ON_57), SCENARIO(test_trigger_created_later, ON_BOTH),
          SCENARIO(test_trigger_dropped_while_stopped, ON_MARIADB), SCENARIO(test_statement_that_cascades, ON_BOTH),
          SCENARIO(test_without_grants_to_see_triggers_all_is_swept, ON_BOTH),
          SCENARIO(test_versioning_by_transaction_id, ON_MARIADB),
          SCENARIO_WITH(test_load_data, ON_BOTH, "--secure-file-priv="))
