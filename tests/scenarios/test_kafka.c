/* Failed deletes on their way from the sidecar through Kafka to the worker. */
#include "tests/rig/kafka.h"
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <string.h>

static void test_worker_alone_finishes(struct stack *s)
{
    struct topic topic = kafka_use(s);
    users_create(s, 2);
    struct stack *direct = start_cut_off(s, USER_RULES, NULL);
    cache_fill(s, "user:1", "user:2");
    users_change(s, 1, 1);
    topic_expect(&topic, "user:1");
    crash(s);

    json_t *message = rig_keep(json_loads(topic_read(&topic), JSON_DISABLE_EOF_CHECK, NULL));
    assert_true(json_equal(message, rig_keep(json_pack("{s:i, s:s, s:[{s:s, s:[s]}]}", "version", 1, "target", "redis",
                                                       "ops", "op", "delete", "args", "user:1"))));

    direct->mysql = NULL;
    write_settings(direct, USER_RULES);
    worker_start(direct);
    expect_gone(s, "user:1");
    keys_expect_present(s->redis, LIST("user:2"));
}

static void test_only_failures_reach_the_topic(struct stack *s)
{
    s->more_settings = text("targets: {dead: {url: 'redis://127.0.0.1:%d'}}\n", port_reserve());
    struct topic topic = kafka_use(s);
    users_create(s, 2);
    start(s, "[{table: shop.users, delete: 'user:<id>'}, {table: shop.users, target: dead, delete: 'page:<id>'}]");
    users_expect_invalidated(s, 1, 1);
    users_expect_invalidated(s, 2, 2);
    topic_expect(&topic, "\"dead\".*page:2");
    expect_no_match(topic_read(&topic), "user:");
}

static void test_second_delete_is_handed_over(struct stack *s)
{
    struct topic topic = kafka_use(s);
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    users_create(s, 3);
    struct stack *direct = stack_twin(s);
    write_settings(direct, USER_RULES);
    struct proxy *link = stack_proxy_redis(s);
    start(s, USER_RULES);
    users_expect_invalidated(s, 1, 1);
    /* The reply to the first delete must get through, or it would be handed over in place of the second. A later
     * delete shows that. `status` would too, but it also asks Kafka, which can take longer than the delay. */
    users_expect_invalidated(s, 3, 3);
    proxy_cut(link);

    cache_fill(s, "user:1", "user:2");
    topic_expect(&topic, "user:1");
    worker_start(direct);
    expect_gone(s, "user:1");
    keys_expect_present(s->redis, LIST("user:2"));
}

static void test_binary_keys_in_batches(struct stack *s)
{
    enum { ROWS = 100000 };
    struct topic topic = kafka_use(s);
    s->second_delete = "off";
    users_create(s, ROWS + 1);
    struct stack *direct =
        start_cut_off(s, "[{table: shop.users, delete: ['user:<id>', 'bytes:\\xff\\x00\"<id>']}]", NULL);
    keys_fill_range(s->redis, "user:", 1, ROWS + 1);
    static const char binary[] = "bytes:\xff\0\"7";
    redis(s->redis, "SET %b cached", binary, sizeof binary - 1);

    users_change(s, 1, ROWS);
    worker_start(direct);
    eventually(redis(s->redis, "EXISTS %b", binary, sizeof binary - 1)->integer == 0, "the binary key is left");
    eventually(keys_count(s->redis, "user:*") == 1, "keys are left");

    g_auto(GStrv) messages = g_strsplit(topic_read(&topic), "\n", -1);
    assert_in_range(g_strv_length(messages), 2, ROWS / 100);
    for (char **message = messages; **message; message++) {
        assert_in_range(strlen(*message), 1, 900000);
        assert_non_null(rig_keep(json_loads(*message, JSON_ALLOW_NUL, NULL)));
    }
}

static void test_every_action(struct stack *s)
{
    kafka_use(s);
    users_create(s, 2);
    struct stack *direct = start_cut_off(s,
                                         "- table: shop.users\n"
                                         "  delete_tagged: {key: 'tag:<id>', member_prefix: 'q:'}\n"
                                         "  delete_matching: 'list:<id>:*'\n"
                                         "  hdel: {key: names, field: '<id>'}\n"
                                         "  incr: 'version:<id>'\n"
                                         "  publish: {channel: changes, message: '<id>'}\n"
                                         "  script: {lua: \"redis.call('SET', KEYS[1], ARGV[1])\", keys: 'seen:<id>',\n"
                                         "           args: 'v<version>'}\n",
                                         NULL);
    cache_fill(s, "q:a", "q:b", "list:1:page", "list:2:page");
    redis(s->redis, "SADD tag:1 a");
    redis(s->redis, "HSET names 1 ada 2 bob");
    sql(s, "DELETE FROM users WHERE id = 1");

    worker_start(direct);
    expect_gone(s, "tag:1", "q:a");
    eventually(redis(s->redis, "HLEN names")->integer == 1, "the field is left");
    eventually(key_exists(s->redis, "version:1"), "the counter is not incremented");
    eventually(redis_calls(s->redis, "publish") > 0, "nothing is published");
    eventually(key_exists(s->redis, "seen:1"), "the script does not run");
    assert_string_equal(redis(s->redis, "GET seen:1")->str, "v0");
    expect_gone(s, "list:1:page");
    keys_expect_present(s->redis, LIST("q:b", "list:2:page"));
}

static void test_workers_share_the_load(struct stack *s)
{
    const char *rules = "[{table: shop.users, incr: 'version:<id>'}]";
    kafka_use(s);
    users_create(s, 1000);
    start_cut_off(s, rules, NULL);
    /* Each worker is given a DB of its own, which shows who did the work. */
    for (int db = 1; db <= 2; db++) {
        struct stack *worker = stack_twin(s);
        worker->redis_settings = text("url: 'redis://%s/%d'", s->redis->address, db);
        write_settings(worker, rules);
        worker_start(worker);
    }
    int id = 0;
    eventually((id = id % 1000 + 1, users_change(s, id, id), g_usleep(50000),
                *redis_info(s->redis, "db1") && *redis_info(s->redis, "db2")),
               "one worker gets all the work");
}

static void test_rollback_of_the_workers_deletes(struct stack *s)
{
    standalone_start(s, (struct flavour){0}, "");
    kafka_use(s);
    users_create(s, 2);
    struct proxy *link = NULL;
    struct stack *direct = start_cut_off(s, USER_RULES, &link);
    cache_fill(s, "user:1", "user:2");
    redis(s->redis, "SAVE");
    struct process *worker = worker_start(direct);
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    process_stop(worker);

    server_kill(s->redis);
    server_restart(s->redis);
    keys_expect_present(s->redis, LIST("user:1"));
    proxy_resume(link);
    expect_gone(s, "user:1");
    expect_kept(s, "user:2");
}

enum part { REDIS, BROKER, WORKER, SIDECAR, PARTS };

/* One order of the four deaths, on a table, Redis, topic, sidecar and worker of its own. */
struct lane {
    enum part order[PARTS];
    struct stack *s;
    struct topic topic;
    struct process *worker;
    int table;
    int step;
};

static void start_lane(struct lane *lane, const struct stack *s, int number)
{
    /* Counts through the permutations. */
    enum part left[] = {REDIS, BROKER, WORKER, SIDECAR};
    for (int i = 0, rest = number; i < PARTS; rest /= PARTS - i, i++) {
        int pick = rest % (PARTS - i);
        lane->order[i] = left[pick];
        left[pick] = left[PARTS - i - 1];
    }
    lane->table = number;
    lane->s = stack_twin(s);
    standalone_start(lane->s, (struct flavour){0}, "--appendonly yes --appendfsync no");
    lane->topic = kafka_use(lane->s);
    sql(s, "CREATE TABLE lane%d (id INT) ENGINE = MyISAM", number);
    start(lane->s, text("[{table: shop.lane%d, delete: 'user:<id>'}]", number));
    lane->worker = unstale_start(lane->s, "retry");
    keys_fill(lane->s->redis, users_keys(0, 2 * PARTS));
}

/* Kills the lane's next part, or once all are dead revives it, and then changes a row. */
static void take_step(struct lane *lane)
{
    bool killing = lane->step < PARTS;
    enum part part = lane->order[lane->step % PARTS];
    if (part == REDIS)
        (killing ? server_kill : server_restart)(lane->s->redis);
    else if (part == SIDECAR)
        (killing ? crash : start_again)(lane->s);
    else if (part == WORKER && killing)
        process_kill(lane->worker);
    else if (part == WORKER)
        lane->worker = unstale_start(lane->s, "retry");
    sql(lane->s, "INSERT INTO lane%d VALUES (%d)", lane->table, ++lane->step);
}

/* Each lane goes on until it is the broker's turn, or to its end. */
static void run_to_the_broker(struct lane *lanes, int count)
{
    for (int round = 0; round < PARTS + PARTS; round++) {
        bool moved = false;
        for (struct lane *lane = lanes; lane < lanes + count; lane++) {
            if (lane->step < 2 * PARTS && lane->order[lane->step % PARTS] != BROKER) {
                take_step(lane);
                moved = true;
            }
        }
        /* Time for a failed delete to be handed over, in the lanes that still can. */
        if (moved)
            g_usleep(300000);
    }
}

/* All 24 orders run side by side and meet at the broker, which is too slow to start 24 times. */
static void test_killed_in_every_order(struct stack *s)
{
    enum { ORDERS = 24 };
    struct lane lanes[ORDERS] = {0};
    for (int i = 0; i < ORDERS; i++)
        start_lane(&lanes[i], s, i);
    for (int i = 0; i < ORDERS; i++) {
        process_expect_log(lanes[i].worker, "\\bready\\b");
        eventually(keys_count(lanes[i].s->redis, "unstale:*") > 0, "no mark is written");
    }

    for (int turn = 0; turn < 2; turn++) {
        run_to_the_broker(lanes, ORDERS);
        (turn == 0 ? server_kill : server_restart)(lanes[0].topic.broker);
        for (int i = 0; i < ORDERS; i++)
            take_step(&lanes[i]);
    }
    run_to_the_broker(lanes, ORDERS);

    for (int i = 0; i < ORDERS; i++) {
        keys_expect_gone(lanes[i].s->redis, users_keys(1, 2 * PARTS));
        expect_kept(lanes[i].s, "user:0");
        process_kill(lanes[i].worker);
        crash(lanes[i].s);
    }
}

SCENARIOS(SCENARIO(test_worker_alone_finishes, ON_MARIADB), SCENARIO(test_only_failures_reach_the_topic, ON_MARIADB),
          SCENARIO(test_second_delete_is_handed_over, ON_MARIADB), SCENARIO(test_binary_keys_in_batches, ON_MARIADB),
          SCENARIO(test_every_action, ON_MARIADB), SCENARIO(test_workers_share_the_load, ON_MARIADB),
          SCENARIO(test_rollback_of_the_workers_deletes, ON_MARIADB), SCENARIO(test_killed_in_every_order, ON_MARIADB))
