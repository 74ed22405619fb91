/*
 * What release 0.1.0 left behind carries on with no miss and no sweep, under that release's least grants. Its state is
 * made from the samples in tests/formats/1, with only the positions and ids replaced by those of this case's servers.
 */
#include "tests/rig/example.h"
#include "tests/rig/kafka.h"
#include "tests/rig/scenario.h"

#include <zlib.h>

#define SAMPLES "tests/formats/1/"
#define RULES "[{table: shop.users, delete: 'user:<id>'}, {table: shop.orders, delete: 'order:<id>'}]"
#define INSTANCE_ID "0123456789abcdef"

/* The tables of the sample schema. */
static void shop_create(struct stack *s)
{
    sql(s, "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(50) CHARSET utf8mb3);"
           "CREATE TABLE orders (id BIGINT PRIMARY KEY, user_id INT,"
           "FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);"
           "INSERT INTO users VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'); INSERT INTO orders VALUES (1, 1), (2, 2)");
}

static void least_grants_use(struct stack *s, const char *more_commands)
{
    sql(s, "REVOKE ALL, GRANT OPTION FROM " MYSQL_ACCOUNT ";"
           "GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO " MYSQL_ACCOUNT);
    s->redis->spoiled = true;
    redis(s->redis,
          text("ACL SETUSER unstale reset on >secret ~user:* ~order:* ~list:* ~tag:* ~unstale:* +ping +unlink "
               "+scan +get +set +info %s",
               more_commands));
    s->redis_settings = text("url: 'redis://unstale:secret@%s'", s->redis->address);
}

/* The end of the binlog, with the fields that 0.1.0 stored. Only an instance that has read that far knows them all. */
static json_t *position_now(struct stack *s)
{
    struct stack *reader = stack_twin(s);
    reader->more_settings = "";
    start(reader, "[{table: shop.users, delete: 'user:unused:<id>'}]");
    sql(s, "UPDATE users SET email = CONCAT(email, '.') WHERE id = 4");
    settle(reader);
    stop(reader);
    json_auto_t *live = json_loads(file_read(text("%s/checkpoint.json", reader->state_dir)), 0, NULL),
                *sample = json_loads(file_read(source_path(SAMPLES "checkpoint.json")), 0, NULL);
    json_t *position = json_incref(json_object_get(sample, "position"));
    assert_int_equal(json_object_update_existing(position, json_object_get(live, "position")), 0);
    return position;
}

static void schema_store(const struct stack *s, json_t *since)
{
    g_auto(GStrv) lines = g_strsplit(file_read(source_path(SAMPLES "schema.json")), "\n", -1);
    const char *stored = "";
    for (char **line = lines; **line; line++) {
        json_auto_t *json = json_loads(*line, 0, NULL);
        json_object_set(json, "since", since);
        stored = text("%s%s\n", stored, (char *)rig_keep(json_dumps(json, JSON_COMPACT)));
    }
    file_write(text("%s/schema.json", s->state_dir), stored);
}

/* It has read up to `to`, and owes the keys from `from` on. */
static void state_store(const struct stack *s, json_t *from, json_t *to)
{
    json_auto_t *json = json_loads(file_read(source_path(SAMPLES "checkpoint.json")), 0, NULL);
    json_t *target = json_object_get(json_object_get(json, "targets"), "redis"),
           *owed = json_array_get(json_object_get(target, "owed"), 0);
    json_object_set(json, "position", to);
    json_object_set(owed, "from", from);
    json_object_set(owed, "to", to);
    json_array_set_new(json_object_get(target, "nodes"), 0, json_string(redis_info(s->redis, "run_id")));
    json_object_del(json, "crc32");
    const char *summed = rig_keep(json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS));
    json_object_set_new(json, "crc32", json_integer((json_int_t)crc32(0, (const Bytef *)summed, (uInt)strlen(summed))));
    assert_int_equal(g_mkdir_with_parents(s->state_dir, 0700), 0);
    file_write(text("%s/checkpoint.json", s->state_dir), rig_keep(json_dumps(json, JSON_INDENT(2))));
    file_write(text("%s/lock", s->state_dir), INSTANCE_ID);
    schema_store(s, from);
}

static void mark_store(const struct stack *s, const char *owner, json_t *position)
{
    json_auto_t *json = json_loads(file_read(source_path(SAMPLES "mark.json")), 0, NULL);
    json_object_set(json, "position", position);
    redis(s->redis, "SET unstale:mark:%s:redis %s", owner, (char *)rig_keep(json_dumps(json, JSON_COMPACT)));
}

static void user_change(struct stack *s, int id)
{
    sql(s, "UPDATE users SET email = 'changed' WHERE id = %d", id);
}

/* user:999 has no row, so only a sweep would take it. */
static void expect_exact_restart(struct stack *s, const char *const *changed)
{
    keys_fill(s->redis, list_join(changed, LIST("user:999", "order:1")));
    start(s, RULES);
    keys_expect_gone(s->redis, changed);
    expect_kept(s, "user:999", "order:1");
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
    expect_no_match(process_log(s->sidecar), "error|damaged|not in the binlog");
    await_healthy(s);
}

/* One change is known only to the mark, as after a rollback; one is owed; and one came after the stop. */
static void test_state_folder_and_mark(struct stack *s)
{
    shop_create(s);
    least_grants_use(s, "");
    json_auto_t *marked = position_now(s);
    user_change(s, 1);
    json_auto_t *owed = position_now(s);
    user_change(s, 2);
    json_auto_t *read = position_now(s);
    user_change(s, 3);
    state_store(s, owed, read);
    mark_store(s, INSTANCE_ID, marked);
    expect_exact_restart(s, LIST("user:1", "user:2", "user:3"));
}

static void test_saved_schema_reads_old_rows(struct stack *s)
{
    shop_create(s);
    json_auto_t *read = position_now(s);
    state_store(s, read, read);
    mark_store(s, INSTANCE_ID, read);
    /* Only the saved schema can read this row, since the columns have moved by now. */
    user_change(s, 3);
    sql(s, "ALTER TABLE users MODIFY email VARCHAR(50) CHARSET utf8mb3 FIRST");
    cache_fill(s, "user:3", "order:1");
    start(s, "[{table: shop.users, delete: 'user:<id>', sweep: off}, {table: shop.orders, delete: 'order:<id>'}]");
    expect_gone(s, "user:3");
    expect_kept(s, "order:1");
}

static void test_takeover_from_a_mark(struct stack *s)
{
    shop_create(s);
    least_grants_use(s, "+eval +pexpire");
    json_auto_t *marked = position_now(s);
    user_change(s, 1);
    mark_store(s, "shop", marked);
    s->more_settings = "ha_group: shop";
    expect_exact_restart(s, LIST("user:1"));
}

/* Without SELECT a cascade is swept, and without tracking a pattern is scanned for, as both were in 0.1.0. */
static void test_least_grants_serve_every_kind_of_key(struct stack *s)
{
    shop_create(s);
    least_grants_use(s, "+sscan +srem +zscan +zrem");
    start(s, "[{table: shop.users, delete: 'user:<id>', delete_matching: 'list:<id>:*', delete_tagged: 'tag:<id>'},"
             "{table: shop.orders, delete: 'order:<id>'}]");
    expect_exit(unstale(s, "check"), 0);
    cache_refill(s, "user:1", "user:2", "list:1:a", "list:2:a", "order:1", "user:tagged");
    redis(s->redis, "SADD tag:1 user:tagged");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "user:1", "list:1:a", "order:1", "user:tagged");
    expect_kept(s, "user:2", "list:2:a");
    await_healthy(s);
}

static void test_kafka_message(struct stack *s)
{
    struct topic topic = kafka_use(s);
    write_settings(s, "[{table: shop.users, delete: 'user:<id>', script: {lua: 'return 1'}}]");
    worker_start(s);
    cache_fill(s, "user:1", "user:2", "app:tagged", "c:1:a", "c:2:a");
    redis(s->redis, "SADD tag:1 tagged");
    redis(s->redis, "HSET h f 1 f:2 1 f:other 1");
    redis(s->redis, "SET k:5 1");
    topic_send(&topic, "redis", file_read(source_path(SAMPLES "message.json")));
    expect_gone(s, "user:1", "app:tagged", "c:1:a");
    eventually(!strcmp(redis(s->redis, "GET k:5")->str, "2"), "the message's sweep is not done");
    keys_expect_present(s->redis, LIST("user:2", "c:2:a", "v:1"));
    assert_int_equal(redis(s->redis, "HLEN h")->integer, 1);
}

static const char *sample_example(const char *name)
{
    return source_path(text(SAMPLES "examples/%s", name));
}

static void test_example_files_load(struct stack *s G_GNUC_UNUSED)
{
    g_autoptr(GDir) folder = g_dir_open(sample_example(""), 0, NULL);
    int count = 0;
    for (const char *name = NULL; (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, ".yaml"))
            continue;
        expect_exit(process_run(LIST("env", "MYSQL_PASSWORD=x", unstale_path(), "check", "--offline", "-c",
                                     sample_example(name))),
                    0);
        count++;
    }
    assert_int_equal(count, 9);
}

static void test_example_file_runs(struct stack *s)
{
    sql(s, "CREATE DATABASE wordpress; USE wordpress; CREATE TABLE wp_usermeta (user_id BIGINT);"
           "CREATE TABLE wp_users (ID BIGINT, user_login TEXT, user_nicename TEXT, user_email TEXT);"
           "CREATE TABLE wp_posts (ID BIGINT); CREATE TABLE wp_postmeta (post_id BIGINT);"
           "CREATE TABLE wp_options (option_name VARCHAR(191), autoload VARCHAR(20))");
    example_start(s, "../" SAMPLES "examples/wordpress");
    cache_fill(s, "wp:posts:5", "wp:posts:6", "wp:options:feed-etag");
    sql(s, "INSERT INTO wp_posts VALUES (5); INSERT INTO wp_options VALUES ('feed:etag', 'off')");
    expect_gone(s, "wp:posts:5", "wp:options:feed-etag");
    expect_kept(s, "wp:posts:6");
}

SCENARIOS(SCENARIO(test_state_folder_and_mark, ON_BOTH), SCENARIO(test_saved_schema_reads_old_rows, ON_BOTH),
          SCENARIO(test_takeover_from_a_mark, ON_BOTH), SCENARIO(test_least_grants_serve_every_kind_of_key, ON_BOTH),
          SCENARIO(test_kafka_message, ON_NO_MYSQL), SCENARIO(test_example_files_load, ON_NO_MYSQL),
          SCENARIO(test_example_file_runs, ON_MARIADB))
