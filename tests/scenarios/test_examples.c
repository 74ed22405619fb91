/* The files in examples/, on keys of the shapes that each application writes. test_django.c runs the Django one. */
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

static void create_site(struct stack *s, const char *prefix)
{
    sql(s, "CREATE TABLE %sposts (ID BIGINT UNSIGNED PRIMARY KEY, post_title TEXT)", prefix);
    sql(s, "CREATE TABLE %spostmeta (post_id BIGINT UNSIGNED, meta_value LONGTEXT)", prefix);
    sql(s, "CREATE TABLE %soptions (option_name VARCHAR(191), option_value LONGTEXT, autoload VARCHAR(20))", prefix);
    sql(s, "INSERT INTO %soptions VALUES ('blogname', 'Old', 'on'), ('feed:etag', 'a', 'off')", prefix);
}

static void create_wordpress(struct stack *s)
{
    sql(s, "CREATE DATABASE wordpress; USE wordpress; CREATE TABLE wp_usermeta (user_id BIGINT UNSIGNED);"
           "CREATE TABLE wp_users (ID BIGINT UNSIGNED, user_login TEXT, user_nicename TEXT, user_email TEXT);"
           "INSERT INTO wp_users VALUES (1, 'Ada L', 'ada-l', 'ada@example.org')");
    create_site(s, "wp_");
}

static void test_wordpress(struct stack *s)
{
    create_wordpress(s);
    example_start(s, "wordpress");
    const char *const *changed = LIST("wp:posts:5", "wp:posts:post_parent-5", "wp:posts:last_changed", "wp:post_meta:6",
                                      "wp:options:feed-etag", "wp:users:1", "wp:userlogins:Ada L", "wp:userslugs:ada-l",
                                      "wp:useremail:ada@example.org", "wp:useremail:new@example.org", "wp:user_meta:2");
    keys_fill(s->redis, list_join(changed, LIST("wp:posts:6", "wp:options:alloptions", "wp:options:notoptions")));
    sql(s, "INSERT INTO wp_posts VALUES (5, 'Hello'); INSERT INTO wp_postmeta VALUES (6, 'x');"
           "UPDATE wp_options SET option_value = 'b' WHERE autoload = 'off';"
           "UPDATE wp_users SET user_email = 'new@example.org'; INSERT INTO wp_usermeta VALUES (2)");
    keys_expect_gone(s->redis, changed);
    expect_kept(s, "wp:posts:6", "wp:options:alloptions", "wp:options:notoptions");

    sql(s, "UPDATE wp_options SET option_value = 'New' WHERE option_name = 'blogname'");
    expect_gone(s, "wp:options:alloptions");
    expect_kept(s, "wp:options:notoptions");
    sql(s, "INSERT INTO wp_options VALUES ('asked_for', '1', 'off')");
    expect_gone(s, "wp:options:notoptions");
}

static void test_wordpress_multisite(struct stack *s)
{
    create_wordpress(s);
    create_site(s, "wp_7_");
    example_start(s, "wordpress-multisite");
    cache_fill(s, "7:posts:5", "1:posts:5", "1:posts:6", "7:posts:6", "7:options:alloptions", "1:options:alloptions",
               ":users:1", ":users:2");
    sql(s, "INSERT INTO wp_7_posts VALUES (5, 'a'); INSERT INTO wp_posts VALUES (6, 'b');"
           "UPDATE wp_7_options SET option_value = 'New'; DELETE FROM wp_users");
    expect_gone(s, "7:posts:5", "1:posts:6", "7:options:alloptions", ":users:1");
    expect_kept(s, "1:posts:5", "7:posts:6", "1:options:alloptions", ":users:2");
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

static void test_spring(struct stack *s)
{
    sql(s, "CREATE TABLE products (id INT, name TEXT, price INT, stock INT); CREATE TABLE customers (id INT);"
           "INSERT INTO products VALUES (1, 'Lamp', 10, 5)");
    example_start(s, "spring");
    static const char customer[] = "\xac\xed\0\x05t\0\ncustomer:1";
    redis(s->redis, "SET %b cached", customer, sizeof customer - 1);
    cache_fill(s, "products::1", "products::2", "productSearch::SimpleKey [lamp, 1]", "customer:1");
    sql(s, "UPDATE products SET stock = 4; INSERT INTO customers VALUES (1)");
    expect_gone(s, "products::1");
    expect_kept(s, "productSearch::SimpleKey [lamp, 1]", "customer:1");
    assert_int_equal(redis(s->redis, "EXISTS %b", customer, sizeof customer - 1)->integer, 0);

    sql(s, "UPDATE products SET price = 9");
    expect_gone(s, "productSearch::SimpleKey [lamp, 1]");
    expect_kept(s, "products::2");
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

SCENARIOS(SCENARIO(test_every_file_loads, ON_NO_MYSQL), SCENARIO(test_wordpress, ON_MARIADB),
          SCENARIO(test_wordpress_multisite, ON_MARIADB), SCENARIO(test_laravel, ON_MARIADB),
          SCENARIO(test_spring, ON_MARIADB), SCENARIO(test_go_zero, ON_MARIADB),
          SCENARIO(test_logical_expiry, ON_MARIADB), SCENARIO(test_allow_list, ON_MARIADB))
