/* Galera and Group Replication as the source: unstale reads only from a quorum, and moves among members for free. */
#include "tests/rig/mysql_cluster.h"
#include "tests/scenarios/shop.h"

#include <string.h>

static void expect_no_sweep_so_far(struct stack *s)
{
    settle(s);
    assert_int_equal(status_number(s, "sweeps.passes"), 0);
    expect_no_match(process_log(s->sidecar), "gap in the binlog");
}

/* Another instance, which knows only that member. */
static struct stack *start_on_member(struct stack *s, struct server *member)
{
    struct stack *alone = stack_twin(s);
    alone->mysql = member;
    alone->mysql_settings = NULL;
    start(alone, "[{table: shop.users, delete: 'alone:<id>'}]");
    await_healthy(alone);
    return alone;
}

static void test_galera_node_loses_its_quorum(struct stack *s)
{
    struct mysql_cluster cluster = galera_start(s, "");
    shop_start(s);
    assert_ptr_equal(member_being_read(s), cluster.members[0]);
    struct stack *alone = start_on_member(s, cluster.members[0]);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "in the quorum");
    /* Galera does not replicate these rows, so each of the two nodes now has a GTID that the others lack. */
    sql(s, "CREATE TABLE scratch (id INT) ENGINE = MyISAM; INSERT INTO scratch VALUES (1)");
    member_use(s, cluster.members[1]);
    sql(s, "SET wsrep_sync_wait = 15; INSERT INTO scratch VALUES (2)");
    expect_streaming(s);

    shop_fill(s);
    cache_fill(s, "alone:1", "alone:2");
    galera_isolate(cluster.members[0], true);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    assert_ptr_not_equal(member_being_read(s), cluster.members[0]);
    await_healthy(s);
    await_problem(alone, "outside the quorum");
    expect_check_fails(alone, "outside the quorum");
    expect_exit(unstale(alone, "wait --timeout 500ms"), 1);

    galera_isolate(cluster.members[0], false);
    expect_gone(alone, "alone:1");
    await_healthy(alone);
    expect_kept(alone, "alone:2");
    expect_streaming(s);
    expect_no_sweep_so_far(s);
}

static void test_galera_nodes_restart(struct stack *s)
{
    struct mysql_cluster cluster = galera_start(s, "");
    s->mysql_settings = text("%s, replicas: ['%s']", s->mysql_settings, cluster.members[2]->address);
    member_use(s, cluster.members[2]);
    shop_start(s);
    expect_streaming(s);
    for (int turn = 0; turn < 2; turn++) {
        struct server *read = member_being_read(s);
        assert_ptr_not_equal(read, s->mysql);
        shop_fill(s);
        server_stop(read);
        sql(s, "UPDATE users SET name = 'turn %d' WHERE id = 1", turn);
        expect_only_user_1_gone(s);
        server_restart(read);
        galera_await_synced(read);
    }
    expect_no_sweep_so_far(s);

    /* The node that was read restarts while unstale is stopped. */
    struct server *read = member_being_read(s);
    stop(s);
    shop_fill(s);
    sql(s, "DELETE FROM users WHERE id = 1");
    server_restart(read);
    galera_await_synced(read);
    start_again(s);
    expect_only_user_1_gone(s);
    expect_no_sweep_so_far(s);

    /* A listed node that has stopped applying holds second deletes back. */
    member_use(s, cluster.members[0]);
    database_sql(cluster.members[2], "FLUSH TABLES WITH READ LOCK");
    sql(s, "INSERT INTO users (id) VALUES (1)");
    expect_exit(unstale(s, "wait --timeout 1s"), 1);
    cache_fill(s, "user:1");
    database_sql(cluster.members[2], "UNLOCK TABLES");
    expect_gone(s, "user:1");
}

/* Each node then numbers transactions by itself, and equal numbers mean nothing. */
static void test_galera_without_shared_gtids(struct stack *s)
{
    struct mysql_cluster cluster = galera_start(s, "--wsrep-gtid-mode=OFF --gtid-domain-id=0");
    member_use(s, cluster.members[2]);
    shop_start(s);
    expect_match(expect_exit(unstale(s, "check"), 0).out, "warning .*wsrep_gtid_mode=ON");
    expect_streaming(s);
    shop_fill(s);
    server_stop(cluster.members[0]);
    expect_all_swept(s);
    expect_streaming(s);
}

static void test_group_changes_its_primary(struct stack *s)
{
    struct mysql_cluster cluster = group_start(s);
    shop_start(s);
    await_healthy(s);
    struct stack *alone = start_on_member(s, cluster.members[2]);
    expect_streaming(s);

    shop_fill(s);
    cache_fill(s, "alone:1");
    sql(s, "SELECT group_replication_set_as_primary('%s')", database_sql(cluster.members[1], "SELECT @@server_uuid"));
    member_use(s, cluster.members[1]);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    expect_gone(alone, "alone:1");
    eventually(member_being_read(s) == cluster.members[1], "it has not moved to the new primary");
    expect_streaming(s);
    expect_no_sweep_so_far(s);

    database_sql(cluster.members[2], "STOP GROUP_REPLICATION");
    await_problem(alone, "start Group Replication, or unset group_replication_group_name");

    sql(s, "REVOKE SELECT ON *.* FROM unstale");
    await_problem(s, "GRANT SELECT ON performance_schema\\.\\* TO");
    expect_streaming(s);
    sql(s, "GRANT SELECT ON performance_schema.* TO unstale");
    await_healthy(s);
}

/* The old primary stays up and writable, while the other two go on as a group without it. */
static void test_group_primary_is_left_in_a_minority(struct stack *s)
{
    struct mysql_cluster cluster = group_start(s);
    shop_start(s);
    struct stack *alone = start_on_member(s, cluster.members[0]);
    expect_streaming(s);
    database_catch_up(cluster.members[1], s->mysql);
    shop_fill(s);
    server_kill(cluster.members[1]);
    server_kill(cluster.members[2]);
    await_problem(alone, "outside the quorum");
    assert_string_equal(sql(s, "SELECT @@read_only"), "0");

    struct server *next = cluster.members[1];
    next->options = text("%s --group-replication-local-address=127.0.0.1:%d", next->options, port_reserve());
    server_restart(next);
    database_sql(next, "SET GLOBAL group_replication_bootstrap_group = 1; START GROUP_REPLICATION");
    eventually(!strcmp(database_sql(next, "SELECT @@read_only"), "0"), "there is no new primary");
    member_use(s, next);
    sql(s, "DELETE FROM users WHERE id = 1");
    expect_only_user_1_gone(s);
    await_healthy(s);
    expect_no_sweep_so_far(s);
}

SCENARIOS(SCENARIO(test_galera_node_loses_its_quorum, ON_NO_MYSQL), SCENARIO(test_galera_nodes_restart, ON_NO_MYSQL),
          SCENARIO(test_galera_without_shared_gtids, ON_NO_MYSQL),
          SCENARIO(test_group_changes_its_primary, ON_NO_MYSQL),
          SCENARIO(test_group_primary_is_left_in_a_minority, ON_NO_MYSQL))
