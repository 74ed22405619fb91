#include "tests/scenarios/shop.h"

#include <stdio.h>

#define KEYS_OF_NO_RULE "user:login:abc", "user:count", "session:1"

void shop_create(struct stack *s)
{
    sql(s, "CREATE TABLE users " USERS_COLUMNS "; CREATE TABLE orders (id INT PRIMARY KEY, total INT);"
           "INSERT INTO users VALUES (1, 'ann@x', 'Ann'), (2, 'bob@x', 'Bob'), (3, 'cy@x', 'Cy');"
           "INSERT INTO orders VALUES (1, 10), (2, 20)");
}

void shop_start(struct stack *s)
{
    shop_create(s);
    start(s, USERS_RULE ORDERS_RULE);
}

void numbers_create(struct stack *s, int count)
{
    sql(s, "CREATE TABLE numbers (n INT PRIMARY KEY); INSERT INTO numbers VALUES (1)");
    for (int have = 1; have < count; have *= 2)
        sql(s, "INSERT INTO numbers SELECT n + %d FROM numbers WHERE n <= %d", have, count - have);
}

void shop_fill(struct stack *s)
{
    cache_fill(s, "user:1", "user:2", "user:999", "order:1", KEYS_OF_NO_RULE);
}

void expect_only_user_1_gone(struct stack *s)
{
    expect_gone(s, "user:1");
    expect_kept(s, "user:2", "user:999", "order:1", KEYS_OF_NO_RULE);
}

void expect_users_swept(struct stack *s)
{
    expect_gone(s, "user:1", "user:2", "user:999");
    expect_kept(s, "order:1", KEYS_OF_NO_RULE);
}

void expect_all_swept(struct stack *s)
{
    expect_gone(s, "user:1", "user:2", "user:999", "order:1");
    expect_kept(s, KEYS_OF_NO_RULE);
}

static void fill_and_run(struct stack *s, const char *statements)
{
    /* Tells which step of a long case failed. */
    printf("    %.150s\n", statements);
    settle(s);
    shop_fill(s);
    sql(s, "%s", statements);
}

void expect_exact(struct stack *s, const char *statements)
{
    fill_and_run(s, statements);
    expect_only_user_1_gone(s);
}

void expect_sweep(struct stack *s, const char *statements)
{
    fill_and_run(s, statements);
    expect_users_swept(s);
}

void expect_nothing(struct stack *s, const char *statements)
{
    fill_and_run(s, statements);
    expect_kept(s, "user:1", "user:2", "user:999", "order:1", KEYS_OF_NO_RULE);
}

void expect_streaming(struct stack *s)
{
    static int count;
    expect_exact(
        s, text("INSERT INTO shop.users (id, name) VALUES (1, '') ON DUPLICATE KEY UPDATE name = 'n%d'", ++count));
}

void shop_try_quiet_link(struct stack *s, struct proxy *proxy)
{
    shop_start(s);
    expect_streaming(s);
    shop_fill(s);
    proxy_silence(proxy);
    proxy_resume(proxy);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
}
