/* Redis Cluster. unstale is given the address of the first shard only. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

static void test_commands_over_tls(struct stack *s)
{
    cluster_start(s, (struct flavour){.kind = "redis-8", .tls = true});
    users_try_commands(s);
}

static void test_commands_start_from_a_replica(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){.kind = "valkey"});
    s->redis_settings = text("url: 'redis://%s'", cluster_add_replica(&cluster, cluster.shards[1])->address);
    users_try_commands(s);
}

static void test_hash_tags_and_actions(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    users_create(s, 40);
    start(s, "- table: shop.users\n"
             "  delete: ['cart:{<id>}', 'order:{<id>}:last', 'empty:{}:<id>', 'twice:{a<id>}{b}', 'open:{<id>']\n"
             "  hdel: {key: 'names:<id>', field: full}\n"
             "  incr: 'version:<id>'\n"
             "  script: {lua: \"return redis.call('RENAME', KEYS[1], KEYS[2])\", keys: ['a:{<id>}', 'b:{<id>}']}\n"
             "  second_delete: off\n");
    const char *const *keys = NULL;
    for (int id = 1; id <= 20; id++) {
        keys = list_join(keys, LIST(text("cart:{%d}", id), text("order:{%d}:last", id), text("empty:{}:%d", id),
                                    text("twice:{a%d}{b}", id), text("open:{%d", id), text("a:{%d}", id)));
        redis(s->redis, "HSET names:%d full x", id);
    }
    keys_fill(s->redis, list_join(keys, LIST("cart:{21}")));
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        redis(cluster.shards[i], "CONFIG RESETSTAT");

    users_change(s, 1, 20);
    settle(s);
    /* The rig finds keys by being redirected, so look at the errors first. */
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        expect_no_match(redis(cluster.shards[i], "INFO errorstats")->str, "MOVED|CROSSSLOT");
    keys_expect_gone(s->redis, keys);
    for (int id = 1; id <= 20; id++) {
        expect_gone(s, text("names:%d", id));
        keys_expect_present(s->redis, LIST(text("version:%d", id), text("b:{%d}", id)));
    }
    expect_kept(s, "cart:{21}");
}

static void test_tag_members_on_every_shard(struct stack *s)
{
    cluster_start(s, (struct flavour){0});
    users_create(s, 2);
    start(s, "[{table: shop.users, delete_tagged: 'tag:<id>'}]");
    for (int id = 1; id <= 60; id++) {
        cache_fill(s, text("user:%d", id));
        redis(s->redis, "SADD tag:%d user:%d", id <= 30 ? 1 : 2, id);
    }
    cache_fill(s, "user:61");

    users_change(s, 1, 1);
    keys_expect_gone(s->redis, list_join(users_keys(1, 30), LIST("tag:1")));
    settle(s);
    keys_expect_present(s->redis, users_keys(31, 60));

    sql(s, "TRUNCATE users");
    keys_expect_gone(s->redis, list_join(users_keys(31, 60), LIST("tag:2")));
    expect_kept(s, "user:61");
}

static void test_ask_and_moved(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *from = cluster.shards[0], *to = cluster.shards[1];
    users_create(s, 3);
    /* The tag "b" lies on the first shard. */
    start(s, "[{table: shop.users, delete: ['{b}:moved:<id>', '{b}:left:<id>']}]");
    int slot = cluster_slot(from, "b");
    cache_fill(s, "{b}:moved:1", "{b}:left:1", "{b}:moved:2", "{b}:moved:3");

    /* One key of the row on each side, so that a command for both can succeed on neither. */
    slot_begin_move(slot, from, to);
    redis(from, "MIGRATE 127.0.0.1 %d {b}:moved:1 0 10000", to->port);
    users_change(s, 1, 1);
    expect_gone(s, "{b}:moved:1", "{b}:left:1");

    slot_move_keys(slot, from, to);
    slot_end_move(slot, from, to);
    users_change(s, 2, 2);
    expect_gone(s, "{b}:moved:2");
    expect_kept(s, "{b}:moved:3");
}

static void test_node_added_and_removed(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    users_create(s, 20);
    start(s, USER_RULES);
    int id = cluster_user_on(&cluster, 0, 1);
    const char *key = text("user:%d", id);
    int slot = cluster_slot(s->redis, key);

    /* The sweep comes first, so that no redirect has told unstale of the node. */
    struct server *added = cluster_add_node(&cluster);
    cache_fill(s, key, "user:login:abc");
    slot_move(slot, cluster.shards[0], added);
    sql(s, "TRUNCATE users");
    expect_gone(s, key);
    cache_refill(s, key);
    sql(s, "INSERT INTO users (id) VALUES (%d)", id);
    expect_gone(s, key);
    settle(s);

    slot_move(slot, added, cluster.shards[0]);
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        redis(cluster.shards[i], "CLUSTER FORGET %s", cluster_node_id(added));
    server_kill(added);
    users_expect_invalidated(s, id, id);
    expect_kept(s, "user:login:abc");
    eventually(unstale(s, "status").status == 0, "a node that has left keeps unstale unhealthy");
}

/* Keys move from a shard that is still being swept to one that is done. */
static void test_sweep_while_slots_move(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *from = cluster.shards[2], *to = cluster.shards[0];
    users_create(s, 1);
    s->more_settings = "sweep_rate: 1000\n";
    start(s, USER_RULES);
    int id = 0, slots[20];
    for (int i = 0; i < 3000; i++) {
        id = cluster_user_on(&cluster, 2, id + 1);
        cache_fill(s, text("user:%d", id));
        if (i < (int)G_N_ELEMENTS(slots))
            slots[i] = cluster_slot(from, text("user:%d", id));
    }
    cache_fill(s, "user:login:abc");

    long before = keys_count(from, "user:[0-9]*");
    sql(s, "TRUNCATE users");
    eventually(keys_count(from, "user:[0-9]*") < before, "the sweep does not begin");
    for (size_t i = 0; i < G_N_ELEMENTS(slots); i++)
        slot_move(slots[i], from, to);

    expect_kept(s, "user:login:abc");
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        assert_int_equal(keys_count(cluster.shards[i], "user:[0-9]*"), 0);
}

/* The frozen shard is the one whose address unstale was given. */
static void test_dead_shard_delays_no_other(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    users_create(s, 100);
    start(s, USER_RULES);
    const char *on_dead = text("user:%d", cluster_user_on(&cluster, 0, 1));
    const char *const *on_living =
        LIST(text("user:%d", cluster_user_on(&cluster, 1, 1)), text("user:%d", cluster_user_on(&cluster, 2, 1)));
    const char *unchanged = text("user:%d", cluster_user_on(&cluster, 0, 51));
    keys_fill(s->redis, list_join(on_living, LIST(on_dead, unchanged)));
    await_mark(s, cluster.shards[0]);
    s->redis = cluster.shards[1];

    server_freeze(cluster.shards[0]);
    gint64 changed = g_get_monotonic_time();
    users_change(s, 1, 50);
    keys_expect_gone(s->redis, on_living);
    report_time("beside a frozen shard, the other keys were gone", changed);

    server_kill(cluster.shards[0]);
    keys_fill(s->redis, on_living);
    users_change(s, 1, 50);
    keys_expect_gone(s->redis, on_living);

    server_restart(cluster.shards[0]);
    cluster_await_state(cluster.shards[0], "ok");
    expect_gone(s, on_dead);
    expect_kept(s, unchanged);

    server_freeze(cluster.shards[0]);
    keys_fill(s->redis, on_living);
    sql(s, "TRUNCATE users");
    keys_expect_gone(s->redis, on_living);
    server_thaw(cluster.shards[0]);
    expect_gone(s, unchanged);
}

static void test_commands_serve_the_living_shards(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    users_create(s, 20);
    write_settings(s, USER_RULES);
    const char *replay = text("replay --from-position %s", database_position(s->mysql));
    const char *on_living = text("user:%d", cluster_user_on(&cluster, 1, 1));
    users_change(s, 1, 20);
    server_kill(cluster.shards[2]);

    for (const char *const *command = LIST(replay, "sweep"); *command; command++) {
        cache_fill(s, on_living, "{b}:login");
        struct process *process = unstale_start(s, "%s", *command);
        expect_gone(s, on_living);
        keys_expect_present(s->redis, LIST("{b}:login"));
        /* It may wait for the dead shard or give up, but not report success. */
        assert_int_not_equal(process_running(process) ? process_stop(process) : process->status, 0);
    }
}

static void test_clusterdown_loses_nothing(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *node = cluster.shards[0];
    users_create(s, 40);
    start(s, USER_RULES);
    keys_fill(s->redis, users_keys(1, 40));
    await_mark(s, node);

    redis(node, "CONFIG SET cluster-require-full-coverage yes");
    redis(node, "CLUSTER DELSLOTS 5000");
    cluster_await_state(node, "fail");
    users_change(s, 1, 20);
    expect_exit(unstale(s, "wait --timeout 500ms"), 1);

    redis(node, "CLUSTER ADDSLOTS 5000");
    cluster_await_state(node, "ok");
    keys_expect_gone(s->redis, users_keys(1, 20));
    settle(s);
    keys_expect_present(s->redis, users_keys(21, 40));
}

static void test_promoted_replica_was_cut_off(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *primary = cluster.shards[0], *replica = cluster_add_replica(&cluster, primary);
    users_create(s, 100);
    start(s, USER_RULES);
    int lost = cluster_user_on(&cluster, 0, 1), late = cluster_user_on(&cluster, 0, lost + 1);
    const char *const *unchanged =
        LIST(text("user:%d", cluster_user_on(&cluster, 0, 51)), text("user:%d", cluster_user_on(&cluster, 1, 51)));
    keys_fill(s->redis, list_join(unchanged, LIST(text("user:%d", lost), text("user:%d", late))));
    await_mark(s, primary);
    replica_catch_up(replica, primary);
    replica_cut_off(replica);

    users_expect_invalidated(s, lost, lost);
    settle(s);
    assert_int_equal(keys_count(replica, text("user:%d", lost)), 1);

    server_kill(primary);
    users_change(s, late, late);
    cluster_await_failover(s, replica);
    gint64 promoted = g_get_monotonic_time();
    expect_gone(s, text("user:%d", lost), text("user:%d", late));
    report_time("the key revived by a Cluster failover was gone", promoted);
    settle(s);
    keys_expect_present(s->redis, unchanged);
}

static void test_planned_failover(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *replica = cluster_add_replica(&cluster, cluster.shards[0]);
    users_create(s, 40);
    start(s, USER_RULES);
    keys_fill(s->redis, users_keys(21, 40));
    await_mark(s, cluster.shards[0]);

    redis(replica, "CLUSTER FAILOVER");
    cluster_await_failover(s, replica);
    users_expect_invalidated(s, 1, 20);
    settle(s);
    keys_expect_present(s->redis, users_keys(21, 40));
}

/* A revived key leaves its node in a reshard before unstale has seen the rollback. */
static void test_rollback_then_reshard(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *node = cluster.shards[0];
    users_create(s, 20);
    start(s, USER_RULES);
    int id = cluster_user_on(&cluster, 0, 1);
    const char *key = text("user:%d", id);
    cache_fill(s, key, "user:login:abc");
    await_mark(s, node);
    redis(node, "SAVE");
    users_change(s, id, id);
    settle(s);
    stop(s);

    server_kill(node);
    node->options = text("%s --appendonly no", node->options);
    server_restart(node);
    cluster_await_state(node, "ok");
    slot_move(cluster_slot(node, key), node, cluster.shards[1]);
    keys_expect_present(node, LIST(key));
    start_again(s);
    expect_gone(s, key);
    expect_kept(s, "user:login:abc");
}

static void test_slot_of_the_mark_moves(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct server *node = cluster.shards[0];
    users_create(s, 40);
    start(s, USER_RULES);
    keys_fill(s->redis, users_keys(21, 40));
    await_mark(s, node);

    slot_move(cluster_slot(node, redis(node, "KEYS unstale:*")->element[0]->str), node, cluster.shards[1]);
    eventually(keys_count(node, "unstale:*") == 1, "the node gets no new mark");
    users_expect_invalidated(s, 1, 20);
    settle(s);
    keys_expect_present(s->redis, users_keys(21, 40));
}

static void test_hung_shard_delays_no_other_in_a_flood(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    for (int i = 0; i < CLUSTER_SHARDS; i++)
        redis(cluster.shards[i], "CONFIG SET cluster-node-timeout 600000");
    users_create(s, 60000);
    start(s, USER_RULES);
    const char *const *on_living = NULL;
    for (int id = 1; id < 59000; id += 2000)
        on_living = list_join(on_living, LIST(text("user:%d", cluster_user_on(&cluster, 1, id))));
    keys_fill(s->redis, on_living);
    s->redis = cluster.shards[1];

    server_freeze(cluster.shards[0]);
    users_change(s, 1, 60000);
    keys_expect_gone(s->redis, on_living);
    server_thaw(cluster.shards[0]);
}

SCENARIOS(SCENARIO(test_commands_over_tls, ON_MARIADB), SCENARIO(test_commands_start_from_a_replica, ON_MARIADB),
          SCENARIO(test_hash_tags_and_actions, ON_MARIADB), SCENARIO(test_tag_members_on_every_shard, ON_MARIADB),
          SCENARIO(test_ask_and_moved, ON_MARIADB), SCENARIO(test_node_added_and_removed, ON_MARIADB),
          SCENARIO(test_sweep_while_slots_move, ON_MARIADB), SCENARIO(test_dead_shard_delays_no_other, ON_MARIADB),
          SCENARIO(test_commands_serve_the_living_shards, ON_MARIADB),
          SCENARIO(test_clusterdown_loses_nothing, ON_MARIADB), SCENARIO(test_promoted_replica_was_cut_off, ON_MARIADB),
          SCENARIO(test_planned_failover, ON_MARIADB), SCENARIO(test_rollback_then_reshard, ON_MARIADB),
          SCENARIO(test_slot_of_the_mark_moves, ON_MARIADB),
          SCENARIO(test_hung_shard_delays_no_other_in_a_flood, ON_MARIADB))
