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

/* When unstale reads the insert, the schema no longer shows the trigger that led from it to users. */
static void expect_hidden_trigger_swept(struct stack *s, const char *later)
{
    shop_create(s);
    sql(s,
        "CREATE DATABASE mail; CREATE TABLE mail.inbox (id INT); CREATE TRIGGER mail.seen AFTER INSERT ON mail.inbox "
        "FOR EACH ROW UPDATE shop.users SET name = 'seen' WHERE id = NEW.id");
    start(s, USERS_RULE ORDERS_RULE);
    backlog(s, text("SET binlog_format = STATEMENT; INSERT INTO mail.inbox VALUES (1); CREATE TABLE other (n INT); %s",
                    later));
    expect_all_swept(s);
}

static void test_trigger_of_a_dropped_table(struct stack *s)
{
    expect_hidden_trigger_swept(s, "DROP TABLE mail.inbox; CREATE TABLE mail.inbox (id INT)");
}

static void test_trigger_of_a_dropped_database(struct stack *s)
{
    expect_hidden_trigger_swept(s, "DROP DATABASE mail");
}

static void test_trigger_of_a_renamed_table(struct stack *s)
{
    expect_hidden_trigger_swept(s, "RENAME TABLE mail.inbox TO mail.old");
}

static void test_trigger_of_a_table_renamed_by_alter(struct stack *s)
{
    expect_hidden_trigger_swept(s, "ALTER TABLE mail.inbox RENAME TO mail.old");
}

static void test_trigger_of_a_replaced_table(struct stack *s)
{
    expect_hidden_trigger_swept(s, "CREATE OR REPLACE TABLE mail.inbox (id INT)");
}

static void test_ddl_that_hides_no_trigger_sweeps_nothing(struct stack *s)
{
    shop_start(s);
    backlog(s, "CREATE TABLE notes (n INT); CREATE TABLE a (n INT); CREATE DATABASE mail;"
               "SET binlog_format = STATEMENT; INSERT INTO notes VALUES (1);"
               "ALTER TABLE notes ADD m INT; RENAME TABLE a TO b; DROP TABLE b; DROP DATABASE mail");
    expect_kept(s, "user:1", "order:1");
    expect_nothing(s, "DROP TABLE notes");
}

/* The rows of CREATE TABLE ... SELECT come while no other session can see the table. */
static void test_table_that_is_filled_before_it_is_visible(struct stack *s)
{
    shop_create(s);
    start(s, "[{table: 'shop.items_*', delete: 'item:<id>'}]");
    cache_fill(s, "item:1");
    sql(s, "SET GLOBAL binlog_group_commit_sync_delay = 500000; CREATE TABLE items_1 SELECT id FROM users;"
           "SET GLOBAL binlog_group_commit_sync_delay = 0");
    expect_gone(s, "item:1");
    cache_refill(s, "item:7", "item:8", "item:count");
    sql(s, "INSERT INTO items_1 VALUES (7)");
    expect_gone(s, "item:7");
    expect_kept(s, "item:8", "item:count");
}

static void test_only_the_latest_dropped_tables_are_remembered(struct stack *s)
{
    sql(s, "CREATE TABLE t_0 (id INT); CREATE TABLE last (id INT)");
    start(s, "[{table: 'shop.*', delete: 'item:<id>'}]");
    g_autoptr(GString) renames = g_string_new("RENAME TABLE t_0 TO t_1");
    for (int i = 1; i < 1100; i++)
        g_string_append_printf(renames, ", t_%d TO t_%d", i, i + 1);
    sql(s, "%s", renames->str);
    settle(s);
    sql(s, "DROP TABLE last");
    settle(s);
    sql(s, "CREATE TABLE next (id INT)");
    settle(s);
    stop(s);
    start_again(s); /* which writes the file anew, as one section */
    const char *saved = file_read(text("%s/schema.json", s->state_dir));
    expect_match(saved, "\"tables\":1003,");
    expect_match(saved, "\"table\":\"last\"");
}

static void test_scratch_table_sweeps_nothing(struct stack *s)
{
    shop_start(s);
    backlog(s, "SET binlog_format = STATEMENT; CREATE TABLE staging (n INT); INSERT INTO staging VALUES (1);"
               "DROP TABLE staging");
    expect_kept(s, "user:1", "order:1");
}

static void test_trigger_of_a_scratch_table(struct stack *s)
{
    shop_start(s);
    backlog(s, "SET binlog_format = STATEMENT; CREATE TABLE staging (n INT);"
               "CREATE TRIGGER seen AFTER INSERT ON staging FOR EACH ROW UPDATE users SET name = 'seen';"
               "INSERT INTO staging VALUES (1); DROP TABLE staging");
    expect_all_swept(s);
}

static void test_new_columns_of_a_parent_sweep_nothing(struct stack *s)
{
    start_with_parents(s);
    backlog(s, "ALTER TABLE teams ADD a INT; ALTER TABLE teams ADD b INT; ALTER TABLE teams ADD c INT");
    expect_kept(s, "user:1", "order:1");
}

/* The binlog holds a write that ran a trigger, a delete of order 1, the text "halfway", and then `removal`. */
static struct proxy *hidden_trigger_prepare(struct stack *s, const char *removal)
{
    shop_create(s);
    sql(s, "CREATE TABLE visits (id INT); CREATE TABLE notes (note TEXT);"
           "CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW UPDATE users SET name = 'seen' WHERE id = NEW.id");
    struct proxy *proxy = stack_proxy_mysql(s);
    start(s, USERS_RULE ORDERS_RULE);
    settle(s);
    stop(s);
    shop_fill(s);
    sql(s,
        "SET binlog_format = STATEMENT; INSERT INTO visits VALUES (1); SET binlog_format = ROW;"
        "DELETE FROM orders WHERE id = 1; INSERT INTO notes VALUES (REPEAT('halfway', 100)); %s",
        removal);
    return proxy;
}

static void test_reconnect_between_a_write_and_the_drop_of_its_trigger(struct stack *s)
{
    struct proxy *proxy = hidden_trigger_prepare(s, "DROP TRIGGER seen");
    proxy_cut_at(proxy, "halfway");
    start_again(s);
    expect_all_swept(s);
    assert_false(proxy_armed(proxy));
}

static void test_restart_between_a_write_and_the_drop_of_its_table(struct stack *s)
{
    struct proxy *proxy = hidden_trigger_prepare(s, "DROP TABLE visits");
    proxy_silence_at(proxy, "halfway");
    start_again(s);
    eventually(keys_count(s->redis, "order:1") == 0, "the stream has not passed the write");
    stop(s);
    start_again(s);
    expect_all_swept(s);
}

static void test_dropped_trigger_with_no_write_before_it_sweeps_nothing(struct stack *s)
{
    shop_start(s);
    sql(s, "CREATE TABLE visits (id INT); CREATE TRIGGER seen AFTER INSERT ON visits FOR EACH ROW DELETE FROM users");
    backlog(s, "DROP TRIGGER seen; SET binlog_format = STATEMENT; INSERT INTO visits VALUES (1)");
    expect_kept(s, "user:1", "order:1");
}

static void test_harmless_alter_in_a_backlog(struct stack *s)
{
    shop_start(s);
    backlog(s, "ALTER TABLE users MODIFY email VARCHAR(200); ALTER TABLE users ALTER name SET DEFAULT 'x';"
               "ALTER TABLE users ENGINE=InnoDB");
    expect_kept(s, "user:1", "user:999");
}

/* The saved definition and today's are the same, but the values were cut off in between. */
static void test_column_narrowed_and_widened_again(struct stack *s)
{
    shop_start(s);
    backlog(
        s, "SET sql_mode = ''; ALTER TABLE users MODIFY email VARCHAR(2); ALTER TABLE users MODIFY email VARCHAR(100)");
    expect_users_swept(s);
    /* The definition that is read for the index already has the narrow column. */
    backlog(s, "ALTER TABLE users ADD INDEX (name); ALTER TABLE users MODIFY email VARCHAR(1)");
    expect_users_swept(s);
}

/* After the crash, the saved schema already has the narrow column. */
static void test_sweep_for_an_alter_survives_a_crash(struct stack *s)
{
    s->second_delete = "3s";
    shop_start(s);
    shop_fill(s);
    sql(s, "ALTER TABLE users MODIFY email VARCHAR(77)");
    eventually(strstr(file_read(text("%s/schema.json", s->state_dir)), "varchar(77)"), "the new schema is not saved");
    crash(s);
    shop_fill(s);
    start_again(s);
    expect_users_swept(s);
}

/* Release 0.1.0 did not save whether a column allows NULL. The first comparison with the server adds that. */
static void test_saved_schema_without_column_details(struct stack *s)
{
    shop_start(s);
    settle(s);
    stop(s);
    const char *path = text("%s/schema.json", s->state_dir);
    g_autoptr(GRegex) details = g_regex_new(",null,\\{\"collation\"[^}]*\\}", 0, 0, NULL);
    g_autofree char *older = g_regex_replace_literal(details, file_read(path), -1, 0, "", 0, NULL);
    file_write(path, older);
    start_again(s);
    expect_streaming(s);
    expect_nothing(s, "ALTER TABLE users MODIFY name VARCHAR(200)");
    expect_sweep(s, "ALTER TABLE users MODIFY email VARCHAR(100) NOT NULL");
}

/* The binlog has each ALTER 100 ms before other sessions see its result. */
static void test_alter_that_is_read_before_it_is_visible(struct stack *s)
{
    shop_start(s);
    sql(s, "SET GLOBAL binlog_group_commit_sync_delay = 100000");
    expect_nothing(s, "ALTER TABLE users MODIFY email VARCHAR(200)");
    expect_sweep(s, "ALTER TABLE users MODIFY email VARCHAR(50)");
    sql(s, "SET GLOBAL binlog_group_commit_sync_delay = 1000000");
    expect_sweep(s, "ALTER TABLE users MODIFY email VARCHAR(20)");
    sql(s, "SET GLOBAL binlog_group_commit_sync_delay = 0");
}

SCENARIOS(SCENARIO(test_saved_schema_without_column_details, ON_MARIADB),
          SCENARIO(test_reconnect_between_a_write_and_the_drop_of_its_trigger, ON_BOTH),
          SCENARIO(test_restart_between_a_write_and_the_drop_of_its_table, ON_BOTH),
          SCENARIO(test_dropped_trigger_with_no_write_before_it_sweeps_nothing, ON_BOTH),
          SCENARIO(test_harmless_alter_in_a_backlog, ON_BOTH),
          SCENARIO(test_column_narrowed_and_widened_again, ON_BOTH),
          SCENARIO(test_sweep_for_an_alter_survives_a_crash, ON_MARIADB),
          SCENARIO_WITH(test_alter_that_is_read_before_it_is_visible, ON_80 | ON_84, "--sync-binlog=0"),
          SCENARIO(test_cascade_from_a_parent_that_is_renamed_later, ON_BOTH),
          SCENARIO(test_cascade_through_a_table_that_is_renamed_later, ON_BOTH),
          SCENARIO(test_renaming_a_parent_alone_sweeps_nothing, ON_BOTH),
          SCENARIO(test_trigger_of_a_dropped_table, ON_BOTH), SCENARIO(test_trigger_of_a_dropped_database, ON_MARIADB),
          SCENARIO(test_trigger_of_a_renamed_table, ON_MARIADB),
          SCENARIO(test_trigger_of_a_table_renamed_by_alter, ON_MARIADB),
          SCENARIO(test_trigger_of_a_replaced_table, ON_MARIADB),
          SCENARIO(test_ddl_that_hides_no_trigger_sweeps_nothing, ON_BOTH),
          SCENARIO_WITH(test_table_that_is_filled_before_it_is_visible, ON_80 | ON_84, "--sync-binlog=0"),
          SCENARIO(test_only_the_latest_dropped_tables_are_remembered, ON_MARIADB),
          SCENARIO(test_scratch_table_sweeps_nothing, ON_MARIADB),
          SCENARIO(test_trigger_of_a_scratch_table, ON_MARIADB),
          SCENARIO(test_new_columns_of_a_parent_sweep_nothing, ON_MARIADB))
