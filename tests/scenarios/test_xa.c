/* XA rows are logged at PREPARE but become visible at COMMIT, and that is when their keys must go. */
#include "tests/scenarios/shop.h"

/* Leaves the transaction prepared and without a session, so that any other can end it. */
static void prepare(struct stack *s, const char *xid, int user)
{
    MYSQL *session = session_open(s->mysql);
    unsigned long id = mysql_thread_id(session);
    session_sql(session,
                "XA START %s; UPDATE shop.users SET name = CONCAT(name, '.') WHERE id = %d; XA END %s; XA PREPARE %s",
                xid, user, xid, xid);
    mysql_close(session);
    eventually(!*sql(s, "SELECT id FROM information_schema.processlist WHERE id = %lu", id), "the session lingers");
}

static void test_keys_go_at_commit(struct stack *s)
{
    shop_start(s);
    prepare(s, "'pay', 'branch', 7", 1);
    prepare(s, "'pay', 'other', 7", 2);
    expect_exact(s, "XA COMMIT 'pay', 'branch', 7");
    expect_nothing(s, "XA ROLLBACK 'pay', 'other', 7");

    /* An id may be used again, and may hold any bytes. */
    prepare(s, "'pay', 'other', 7", 1);
    expect_exact(s, "XA COMMIT 'pay', 'other', 7");
    prepare(s, "x'00ff27'", 1);
    expect_exact(s, "XA COMMIT x'00ff27'");
}

static void test_one_phase(struct stack *s)
{
    shop_start(s);
    expect_exact(s, "XA START 'a'; DELETE FROM users WHERE id = 1; XA END 'a'; XA COMMIT 'a' ONE PHASE");
    expect_streaming(s);
}

static void test_commit_after_rotations_and_a_restart(struct stack *s)
{
    shop_start(s);
    prepare(s, "'a'", 1);
    sql(s, "FLUSH BINARY LOGS; DELETE FROM users WHERE id = 2; FLUSH BINARY LOGS");
    settle(s);
    stop(s);
    start_again(s);
    settle(s);
    crash(s);
    start_again(s);
    expect_exact(s, "XA COMMIT 'a'");
}

static void test_commit_while_stopped(struct stack *s)
{
    shop_start(s);
    prepare(s, "'a'", 1);
    settle(s);
    stop(s);
    shop_fill(s);
    sql(s, "XA COMMIT 'a'");
    start_again(s);
    expect_only_user_1_gone(s);
}

static void test_prepared_before_the_first_start(struct stack *s)
{
    shop_create(s);
    prepare(s, "'early'", 1);
    start(s, USERS_RULE);
    expect_exact(s, "XA COMMIT 'early'");
}

static void test_commit_of_an_unknown_id_sweeps(struct stack *s)
{
    shop_create(s);
    prepare(s, "'early'", 1);
    database_purge(s->mysql);
    start(s, USERS_RULE);
    expect_sweep(s, "XA COMMIT 'early'");
}

static void test_commit_after_the_prepare_was_purged(struct stack *s)
{
    shop_create(s);
    start(s, USERS_RULE);
    prepare(s, "'a'", 1);
    database_purge(s->mysql);
    settle(s);
    stop(s);
    start_again(s);
    cache_refill(s, "user:1", "user:count");
    sql(s, "XA COMMIT 'a'");
    expect_gone(s, "user:1");
    expect_kept(s, "user:count");
    expect_streaming(s);
}

static void test_unruled_xa_sweeps_nothing(struct stack *s)
{
    shop_create(s);
    start(s, ORDERS_RULE);
    prepare(s, "'a'", 1);
    settle(s);
    stop(s);
    start_again(s);
    expect_nothing(s, "XA COMMIT 'a'");
}

SCENARIOS(SCENARIO(test_keys_go_at_commit, ON_ALL), SCENARIO(test_one_phase, ON_BOTH | ON_57),
          SCENARIO(test_commit_after_rotations_and_a_restart, ON_BOTH | ON_57),
          SCENARIO(test_commit_while_stopped, ON_BOTH), SCENARIO(test_prepared_before_the_first_start, ON_BOTH),
          SCENARIO(test_commit_of_an_unknown_id_sweeps, ON_BOTH),
          SCENARIO(test_commit_after_the_prepare_was_purged, ON_BOTH),
          SCENARIO(test_unruled_xa_sweeps_nothing, ON_BOTH))
