/* The files in examples/, on keys of the shapes that each application writes. tests/apps runs the others. */
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

static void test_every_file_loads(struct stack *s G_GNUC_UNUSED)
{
    g_autoptr(GDir) folder = g_dir_open(source_path("examples"), 0, NULL);
    int count = 0;
    for (const char *name = NULL; (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, ".yaml"))
            continue;
        const char *path = source_path(text("examples/%s", name));
        expect_exit(process_run(LIST("env", "MYSQL_PASSWORD=x", unstale_path(), "check", "--offline", "-c", path)), 0);
        expect_match(file_read(source_path("examples/README.md")), name);
        count++;
    }
    assert_true(count > 0);
}

#define LARAVEL "laravel-database-laravel-cache-"

static void test_laravel(struct stack *s)
{
    sql(s, "CREATE DATABASE laravel; USE laravel; CREATE TABLE users (id INT); CREATE TABLE posts (user_id INT)");
    example_start(s, "laravel");
    redis(s->redis, "SELECT 1");
    cache_fill(s, LARAVEL "users.1", LARAVEL "users.2", LARAVEL "aa:latest", LARAVEL "bb:mine", LARAVEL "cc:mine");
    redis(s->redis, "ZADD " LARAVEL "tag:posts:entries -1 aa:latest");
    redis(s->redis, "ZADD " LARAVEL "tag:author.1:entries -1 bb:mine");
    redis(s->redis, "ZADD " LARAVEL "tag:author.2:entries -1 cc:mine");
    sql(s, "INSERT INTO users VALUES (1); INSERT INTO posts VALUES (1)");
    expect_gone(s, LARAVEL "users.1", LARAVEL "aa:latest", LARAVEL "bb:mine", LARAVEL "tag:posts:entries");
    expect_kept(s, LARAVEL "users.2", LARAVEL "cc:mine");
}

static void test_go_zero(struct stack *s)
{
    sql(s, "CREATE DATABASE mall; USE mall;"
           "CREATE TABLE user_account (id BIGINT, email TEXT, tenant_id INT, login_name TEXT)");
    example_start(s, "go-zero");
    const char *const *keys = LIST("cache:mall:userAccount:id:42", "cache:mall:userAccount:email:a@example.org",
                                   "cache:mall:userAccount:tenantId:loginName:3:ada");
    for (int db = 0; db <= 2; db += 2) {
        redis(s->redis, "SELECT %d", db);
        keys_fill(s->redis, list_join(keys, LIST("cache:mall:userAccount:id:43")));
    }
    sql(s, "INSERT INTO user_account VALUES (42, 'a@example.org', 3, 'ada')");
    for (int db = 0; db <= 2; db += 2) {
        redis(s->redis, "SELECT %d", db);
        keys_expect_gone(s->redis, keys);
        expect_kept(s, "cache:mall:userAccount:id:43");
    }
}

static void test_logical_expiry(struct stack *s)
{
    /* Each entry, and what must become of it. */
    static const char *const entries[][2] = {
        {"{\"data\":{\"id\":9007199254740993,\"expireTime\":5,\"s\":\"\\\"}\\\\\"},\"expireTime\":4102444800000}",
         "{\"data\":{\"id\":9007199254740993,\"expireTime\":5,\"s\":\"\\\"}\\\\\"},\"expireTime\":0}"},
        {"{\"expireTime\": \"2096-02-29T10:00:00\",\"data\":1}",
         "{\"expireTime\": \"1970-01-02T10:00:00\",\"data\":1}"},
        {"{\"data\":\"expireTime\",\"expireTime\":[2096,2,29,1,2]}",
         "{\"data\":\"expireTime\",\"expireTime\":[1970,1,2,1,2]}"},
    };
    sql(s, "CREATE DATABASE reviews; USE reviews; CREATE TABLE shop (id INT, stars INT);"
           "INSERT INTO shop VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 0)");
    example_start(s, "logical-expiry");
    for (int id = 0; id < 5; id++)
        redis(s->redis, "SET cache:shop:%d %s", id, entries[id % 3][0]);

    sql(s, "UPDATE shop SET stars = 5 WHERE id < 3; DELETE FROM shop WHERE id = 4");
    expect_gone(s, "cache:shop:4");
    settle(s);
    for (int id = 0; id < 3; id++)
        assert_string_equal(redis(s->redis, "GET cache:shop:%d", id)->str, entries[id][1]);
    assert_string_equal(redis(s->redis, "GET cache:shop:3")->str, entries[0][0]);

    sql(s, "SET binlog_format = STATEMENT; UPDATE shop SET stars = 1");
    expect_kept(s, "cache:shop:0", "cache:shop:3");
    assert_string_equal(redis(s->redis, "GET cache:shop:3")->str, entries[0][1]);
}

static bool is_refused(struct stack *s, int id)
{
    const redisReply *bits = redis(s->redis, "BITFIELD_RO products:ids GET u1 0 GET u1 %d", id);
    return bits->element[0]->integer == 1 && bits->element[1]->integer == 0;
}

static void test_allow_list(struct stack *s)
{
    sql(s, "CREATE TABLE products (id BIGINT)");
    example_start(s, "allow-list");
    redis(s->redis, "SETBIT products:ids 0 1");
    sql(s, "INSERT INTO products VALUES (7), (100000); UPDATE products SET id = 8 WHERE id = 7");
    settle(s);
    assert_false(is_refused(s, 8) || is_refused(s, 100000));
    assert_true(is_refused(s, 9));

    /* An id that has no bit, and then rows that the log does not show. */
    for (const char *const *insert = LIST("INSERT INTO products VALUES (5000000000)",
                                          "SET binlog_format = STATEMENT; INSERT INTO products VALUES (9)");
         *insert; insert++) {
        redis(s->redis, "SETBIT products:ids 0 1");
        sql(s, "%s", *insert);
        expect_kept(s, "products:ids");
        assert_false(is_refused(s, 9));
    }
}

SCENARIOS(SCENARIO(test_every_file_loads, ON_NO_MYSQL), SCENARIO(test_laravel, ON_MARIADB),
          SCENARIO(test_go_zero, ON_MARIADB), SCENARIO(test_logical_expiry, ON_MARIADB),
          SCENARIO(test_allow_list, ON_MARIADB))
