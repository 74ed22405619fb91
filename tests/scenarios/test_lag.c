/* The lag, as users see it. That it is never too low is an invariant of the simulation. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#define TWO_RULES                                                                                                      \
    "[{name: plain, table: shop.users, delete: 'user:<id>'}, {name: lists, table: shop.lists, delete_matching: "       \
    "'list:<id>:*'}]"

static void start_two_rules(struct stack *s)
{
    users_create(s, 2);
    sql(s, "CREATE TABLE lists (id INT PRIMARY KEY)");
    start(s, TWO_RULES);
}

static void test_a_sweep_that_waits_is_lag_of_its_own_rule(struct stack *s)
{
    s->sweep_interval = "1h";
    s->more_settings = "max_lag: 3s\n";
    start_two_rules(s);
    sql(s, "TRUNCATE users");
    settle(s);
    await_healthy(s);
    assert_int_equal(status_number(s, "rules.0.sweeps"), 1);
    sql(s, "TRUNCATE users");
    await_problem(s, "over max_lag: keys of rule plain .*sweep_interval");
    assert_true(status_number(s, "rules.0.lag_seconds") >= 3 && status_number(s, "lag_seconds") >= 3);
    assert_true(status_number(s, "rules.1.lag_seconds") < 2);
    expect_match(unstale(s, "status").out, "^lag +[3-9]\\.\\d s");
}

static void test_a_pattern_counts_its_keys_and_its_time(struct stack *s)
{
    start_two_rules(s);
    cache_fill(s, "list:1:a", "list:1:b", "list:1:c");
    sql(s, "INSERT INTO lists VALUES (1)");
    settle(s);
    assert_int_equal(status_number(s, "rules.1.keys"), 3);
    assert_int_equal(status_number(s, "rules.1.hits"), 3);
    assert_true(status_number(s, "latency.sum") > 0);
    assert_true(status_number(s, "lag_seconds") < 0.001);
}

static void test_a_commit_time_from_another_clock_is_no_lag(struct stack *s)
{
    s->second_delete = "1h";
    start_two_rules(s);
    sql(s, "SET timestamp = UNIX_TIMESTAMP() - 3600; TRUNCATE users");
    eventually(status_number(s, "second_deletes_pending") > 0, "the change is not read");
    assert_true(status_number(s, "lag_seconds") < 30);
}

SCENARIOS(SCENARIO(test_a_sweep_that_waits_is_lag_of_its_own_rule, ON_MARIADB),
          SCENARIO(test_a_pattern_counts_its_keys_and_its_time, ON_MARIADB),
          SCENARIO(test_a_commit_time_from_another_clock_is_no_lag, ON_MARIADB))
