/* Cascades and partial row images, which are looked up in a snapshot from before the change. */
#include "tests/scenarios/shop.h"

#define COMMENT_RULE "[{table: shop.comments, delete: 'comment:<id>'}]"
#define SNAPSHOTS "SELECT COUNT(*) FROM information_schema.INNODB_TRX"

/* User N has post N, which has comment N. */
static void blog_create(struct stack *s, int count)
{
    numbers_create(s, count);
    sql(s, "CREATE TABLE users (id INT PRIMARY KEY);"
           "CREATE TABLE posts (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE "
           "CASCADE);"
           "CREATE TABLE comments (id INT PRIMARY KEY, post_id INT, FOREIGN KEY (post_id) REFERENCES posts (id) ON "
           "DELETE CASCADE);"
           "INSERT INTO users SELECT n FROM numbers; INSERT INTO posts SELECT n, n FROM numbers; INSERT INTO comments "
           "SELECT n, n FROM numbers");
}

/* The server renews that table only if no one has read it for a tenth of a second. */
static bool snapshots_are(struct stack *s, bool open)
{
    g_usleep(150000);
    return g_str_equal(sql(s, SNAPSHOTS), "0") != open;
}

static void test_cascades_are_exact(struct stack *s)
{
    blog_create(s, 5);
    start(s, COMMENT_RULE);
    keys_fill_range(s->redis, "comment:", 1, 9);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "comment:1");

    sql(s, "INSERT INTO comments VALUES (6, 2); UPDATE posts SET user_id = 2 WHERE id = 3");
    cache_refill(s, "comment:6");
    sql(s, "XA START 'x'; DELETE FROM users WHERE id = 2; XA END 'x'; XA PREPARE 'x'");
    cache_refill(s, "comment:2", "comment:3", "comment:6");
    sql(s, "XA COMMIT 'x'");
    expect_gone(s, "comment:2", "comment:3", "comment:6");
    expect_kept(s, "comment:4", "comment:5", "comment:9");
}

static void test_partial_images_are_exact(struct stack *s)
{
    s->mysql->spoiled = true;
    sql(s, "CREATE TABLE people (id INT PRIMARY KEY, email VARCHAR(20) DEFAULT 'none', bio TEXT, visits INT);"
           "INSERT INTO people VALUES (1, 'ann', 'a', 0), (2, 'bob', 'b', 0), (3, 'cy', 'c', 0); SET GLOBAL "
           "binlog_row_image = MINIMAL, SESSION binlog_row_image = MINIMAL");
    start(s, "[{table: shop.people, delete: ['email:<email>', 'bio:<bio>']}]");
    cache_fill(s, "email:ann", "email:bob", "email:new", "email:none", "email:cy", "email:other", "bio:c", "bio:other");
    sql(s, "UPDATE people SET visits = 1 WHERE id = 1; UPDATE people SET email = 'new' WHERE id = 2; INSERT INTO "
           "people (id) VALUES (4)");
    expect_gone(s, "email:ann", "email:bob", "email:new", "email:none");
    cache_refill(s, "email:new");
    sql(s, "DELETE FROM people WHERE id = 2; SET binlog_row_image = NOBLOB; UPDATE people SET visits = 1 WHERE id = 3");
    expect_gone(s, "email:new", "bio:c");
    expect_kept(s, "email:other", "bio:other");
}

static void test_without_select_cascades_are_swept(struct stack *s)
{
    blog_create(s, 2);
    sql(s, "REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    start(s, COMMENT_RULE);
    cache_fill(s, "comment:1", "comment:count");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "comment:1");
    expect_kept(s, "comment:count");
    assert_true(snapshots_are(s, false));
    expect_match(expect_exit(unstale(s, "check"), 0).out, "sweep.*GRANT SELECT ON `shop`.`comments`");
}

static void test_rules_that_need_no_lookup_get_no_snapshot(struct stack *s)
{
    blog_create(s, 2);
    start(s, "[{table: shop.posts, delete: 'posts-of:<user_id>'}, {table: shop.users, delete: 'user:<id>'}]");
    cache_fill(s, "posts-of:1");
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_gone(s, "posts-of:1");
    assert_true(snapshots_are(s, false));
    assert_int_equal(status_number(s, "lookups.queries"), 0);
}

static void test_a_frozen_unstale_loses_its_snapshots(struct stack *s)
{
    blog_create(s, 2);
    start(s, COMMENT_RULE);
    assert_true(snapshots_are(s, true));
    process_signal(s->sidecar, SIGSTOP);
    eventually(snapshots_are(s, false), "the snapshots stay");
    cache_fill(s, "comment:1");
    sql(s, "DELETE FROM users WHERE id = 1");
    process_signal(s->sidecar, SIGCONT);
    expect_gone(s, "comment:1");
}

/* The ALTER would fail if it had to wait for as long as a snapshot lives. */
static void test_an_alter_is_not_held_up_by_lookups(struct stack *s)
{
    blog_create(s, 10);
    start(s, COMMENT_RULE);
    for (int id = 1; id <= 10; id++) {
        cache_fill(s, text("comment:%d", id));
        sql(s, "DELETE FROM users WHERE id = %d", id);
        expect_gone(s, text("comment:%d", id));
        sql(s, "SET lock_wait_timeout = 1; ALTER TABLE comments COMMENT '%d'", id);
    }
}

static void test_with_no_snapshot_the_keys_that_still_have_rows_are_spared(struct stack *s)
{
    blog_create(s, 3000);
    sql(s, "CREATE TABLE drafts (id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES users (id) ON "
           "DELETE SET NULL);"
           "INSERT INTO drafts SELECT n, n FROM numbers");
    start(s, "[{table: shop.comments, delete: 'comment:<id>'}, {table: shop.drafts, delete: 'draft:<id>'}]");
    stop(s);
    keys_fill_range(s->redis, "comment:", 1, 3000);
    keys_fill_range(s->redis, "draft:", 1, 3000);
    sql(s, "DELETE FROM users WHERE id <= 10");
    start_again(s);
    expect_gone(s, "comment:1", "comment:10", "draft:1", "draft:10");
    settle(s);
    assert_int_equal(keys_count(s->redis, "comment:*"), 2990);
    assert_int_equal(keys_count(s->redis, "draft:*"), 2990);
}

SCENARIOS(SCENARIO(test_cascades_are_exact, ON_ALL), SCENARIO(test_partial_images_are_exact, ON_ALL),
          SCENARIO(test_without_select_cascades_are_swept, ON_BOTH),
          SCENARIO(test_rules_that_need_no_lookup_get_no_snapshot, ON_BOTH),
          SCENARIO(test_a_frozen_unstale_loses_its_snapshots, ON_BOTH),
          SCENARIO(test_an_alter_is_not_held_up_by_lookups, ON_BOTH),
          SCENARIO(test_with_no_snapshot_the_keys_that_still_have_rows_are_spared, ON_BOTH | ON_57))
