/* A table that came and went while unstale was stopped. Only the binlog tells what its keys look like. */
#include "tests/rig/scenario.h"

#define EVENT_RULE "[{table: 'shop.event*', delete: ['slug:<slug>', 'day:<day>', 'kind:<kind>', 'id:<id>']}]"
#define EVENT_COLUMNS                                                                                                  \
    "(id INTEGER UNSIGNED NOT NULL, `slug` VARCHAR(40) DEFAULT 'a, b', KEY day (id), day DATE, kind ENUM('talk', "     \
    "'it''s'))"

static void expect_swept_by_type(struct stack *s, const char *statements)
{
    const char *const *ours = LIST("slug:spring-fair", "day:2026-01-05", "kind:talk", "kind:it's", "id:7");
    const char *const *foreign = LIST("slug:a:lock", "day:20", "kind:5", "id:ann@x", "id:count");
    start(s, EVENT_RULE);
    stop(s);
    sql(s, "%s", statements);
    keys_fill(s->redis, list_join(ours, foreign));
    start_again(s);
    keys_expect_gone(s->redis, ours);
    settle(s);
    keys_expect_present(s->redis, foreign);
}

static void test_created_and_dropped(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE events " EVENT_COLUMNS
                            "; INSERT INTO events (id) VALUES (7); DROP TABLE events");
}

static void test_columns_added_later(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE events (n INT); ALTER TABLE events CHANGE n id BIGINT, ADD COLUMN slug TEXT,"
                            "ADD (day DATE, kind ENUM('talk', 'it''s')); DROP TABLE events");
}

static void test_columns_retyped(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE events (id INT, slug INT, day DATE, kind ENUM('talk'));"
                            "ALTER TABLE events MODIFY slug TEXT, CHANGE kind kind ENUM('talk', 'it''s');"
                            "ALTER TABLE events MODIFY COLUMN slug INT; DROP TABLE events");
}

static void test_created_twice(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE events (id INT, slug INT, day DATE, kind ENUM('talk')); DROP TABLE events;"
                            "CREATE TABLE events " EVENT_COLUMNS "; DROP TABLE events");
}

static void test_created_like_another(struct stack *s)
{
    sql(s, "CREATE TABLE model " EVENT_COLUMNS);
    expect_swept_by_type(s, "CREATE TABLE events LIKE model; DROP TABLE events");
}

static void test_created_as_select(struct stack *s)
{
    sql(s, "CREATE TABLE model " EVENT_COLUMNS);
    expect_swept_by_type(s, "CREATE TABLE events SELECT * FROM model; DROP TABLE events");
}

static void test_swapped_in_and_out(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE draft " EVENT_COLUMNS "; ALTER TABLE draft RENAME TO ready;"
                            "RENAME TABLE ready TO events; RENAME TABLE events TO old; DROP TABLE old");
}

static void test_whole_database(struct stack *s)
{
    expect_swept_by_type(s, "CREATE TABLE events " EVENT_COLUMNS "; DROP DATABASE shop");
}

static void test_files_without_a_server(struct stack *s)
{
    sql(s, "FLUSH BINARY LOGS");
    const char *position = database_position(s->mysql);
    sql(s, "CREATE TABLE events " EVENT_COLUMNS "; DROP TABLE events; FLUSH BINARY LOGS");
    s->mysql_settings = text("port: %d, " MYSQL_LOGIN, port_reserve());
    write_settings(s, EVENT_RULE);
    cache_fill(s, "slug:spring-fair", "day:20");
    expect_exit(unstale(s, "replay --file %s/data/%.*s", s->mysql->dir, (int)strcspn(position, ":"), position), 0);
    assert_false(key_exists(s->redis, "slug:spring-fair"));
    assert_true(key_exists(s->redis, "day:20"));
}

SCENARIOS(SCENARIO(test_created_and_dropped, ON_ALL), SCENARIO(test_columns_added_later, ON_BOTH),
          SCENARIO(test_columns_retyped, ON_BOTH), SCENARIO(test_created_twice, ON_MARIADB),
          SCENARIO(test_created_like_another, ON_BOTH), SCENARIO(test_created_as_select, ON_BOTH),
          SCENARIO(test_swapped_in_and_out, ON_BOTH), SCENARIO(test_whole_database, ON_MARIADB),
          SCENARIO(test_files_without_a_server, ON_MARIADB))
