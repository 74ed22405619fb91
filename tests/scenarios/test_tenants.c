/* One rule for the same tables in many databases. What a start or a DDL costs must not grow with their number. */
#include "tests/rig/scenario.h"

#include <sys/stat.h>

#define TENANT_RULES                                                                                                   \
    "- {table_regex: 'tenant_(?P<tenant>\\d+)\\.users', delete: '<tenant>:user:<id>'}\n"                               \
    "- {table_regex: 'tenant_(?P<tenant>\\d+)\\.posts', delete: '<tenant>:post:<id>', includes: users}\n"

/* Only the odd tenants' posts go with their user, although every constraint has the same name. */
static void tenants_create(struct stack *s, int first, int last)
{
    for (int n = first; n <= last; n++)
        sql(s,
            "CREATE DATABASE tenant_%d; USE tenant_%d; CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(20));"
            "CREATE TABLE posts (id INT PRIMARY KEY, user INT, CONSTRAINT author FOREIGN KEY (user) REFERENCES users "
            "(id) "
            "ON DELETE %s); INSERT INTO users VALUES (1, 'Ann'); INSERT INTO posts VALUES (7, 1); USE shop",
            n, n, n % 2 ? "CASCADE" : "RESTRICT");
}

static long schema_queries_of_a_start(struct stack *s)
{
    s->mysql->spoiled = true;
    sql(s, "TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1");
    start_again(s);
    stop(s);
    return strtol(sql(s, "SET GLOBAL general_log = 0;"
                         "SELECT COUNT(*) FROM mysql.general_log WHERE argument LIKE '%%TABLE_NAME%%'"),
                  NULL, 10);
}

static void test_queries_at_a_start(struct stack *s)
{
    tenants_create(s, 1, 2);
    write_settings(s, TENANT_RULES);
    long few = schema_queries_of_a_start(s);
    tenants_create(s, 3, 60);
    start_again(s);
    settle(s);
    stop(s);
    assert_in_range(few, 1, 20);
    assert_int_equal(schema_queries_of_a_start(s), few);

    start_again(s);
    cache_refill(s, "41:user:1", "41:post:7", "42:user:1", "42:post:7", "43:post:7");
    sql(s, "DELETE FROM tenant_41.users; UPDATE tenant_42.users SET name = 'Bob'");
    expect_gone(s, "41:user:1", "41:post:7", "42:user:1", "42:post:7");
    expect_kept(s, "43:post:7");
}

/* The server never finishes describing its tables. */
static void test_keys_go_while_a_large_schema_is_read(struct stack *s)
{
    for (int n = 0; n <= 1000; n++)
        sql(s, "CREATE TABLE t%d (id INT PRIMARY KEY) ENGINE=MyISAM", n);
    struct proxy *link = stack_proxy_mysql(s);
    start(s, "[{table: 'shop.t*', delete: 'item:<id>', incr: changes}]");
    stop(s);
    cache_fill(s, "item:1", "item:2");
    sql(s, "INSERT INTO t7 VALUES (1)");
    proxy_silence_at(link, "GENERATION_EXPRESSION");
    s->sidecar = unstale_start(s, "run");
    expect_gone(s, "item:1");
    eventually(!proxy_armed(link), "the schema is not asked for");
    expect_no_match(process_log(s->sidecar), "ready");
    assert_false(key_exists(s->redis, "changes"));

    /* That start has settled nothing. */
    stop(s);
    cache_fill(s, "item:1");
    start_again(s);
    expect_gone(s, "item:1");
    expect_kept(s, "item:2", "changes");
}

static struct stat schema_file(const struct stack *s)
{
    struct stat file;
    assert_int_equal(stat(text("%s/schema.json", s->state_dir), &file), 0);
    return file;
}

static long bytes_saved_for_an_alter(struct stack *s, const char *column)
{
    struct stat before = schema_file(s);
    sql(s, "ALTER TABLE tenant_1.users ADD %s INT", column);
    eventually(strstr(file_read(text("%s/schema.json", s->state_dir)), column), "the new column is not saved");
    stop(s);
    assert_int_equal(schema_file(s).st_ino, before.st_ino);
    return schema_file(s).st_size - before.st_size;
}

static void test_bytes_for_one_ddl(struct stack *s)
{
    tenants_create(s, 1, 2);
    start(s, TENANT_RULES);
    long few = bytes_saved_for_an_alter(s, "first_new");
    sql(s, "ALTER TABLE tenant_1.users DROP first_new");
    tenants_create(s, 3, 60);
    start_again(s);
    settle(s);
    stop(s);
    start_again(s);
    /* Positions have grown by a few digits, and the dropped column is remembered. */
    assert_in_range(bytes_saved_for_an_alter(s, "other_new"), few, few + 200);

    /* The appended definition is the one that the next start reads the log with. */
    cache_fill(s, "1:user:1", "1:user:2");
    sql(s, "UPDATE tenant_1.users SET other_new = 1");
    start_again(s);
    expect_gone(s, "1:user:1");
    expect_kept(s, "1:user:2");
}

static void test_rule_error_follows_the_tenants_that_lack_a_column(struct stack *s)
{
    tenants_create(s, 1, 3);
    start(s, "[{table: 'tenant_*.users', delete: 'name:<name>'}]");
    sql(s, "ALTER TABLE tenant_1.users DROP name");
    await_problem(s, "tenant_1.users has no column");
    sql(s, "ALTER TABLE tenant_2.users DROP name");
    settle(s);
    sql(s, "ALTER TABLE tenant_1.users ADD name VARCHAR(20)");
    await_problem(s, "tenant_2.users has no column");
    sql(s, "DROP DATABASE tenant_2");
    await_healthy(s);
}

SCENARIOS(SCENARIO(test_queries_at_a_start, ON_BOTH | ON_57), SCENARIO(test_bytes_for_one_ddl, ON_BOTH),
          SCENARIO(test_keys_go_while_a_large_schema_is_read, ON_MARIADB),
          SCENARIO(test_rule_error_follows_the_tenants_that_lack_a_column, ON_MARIADB))
