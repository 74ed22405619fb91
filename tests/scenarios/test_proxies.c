/* Redis as managed services and proxies present it. */
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#include <unistd.h>

struct pool {
    struct server *backends[2];
    struct process *proxy;
    int port;
};

/* s->redis stays the first backend. */
static struct pool twemproxy_start(struct stack *s)
{
    struct pool pool = {{standalone_start(s, (struct flavour){0}, ""), server_start("redis", NULL)},
                        .port = port_reserve()};
    const char *path = text("%s/nutcracker.yml", s->dir);
    file_write(path, text("pool:\n  listen: 127.0.0.1:%d\n  redis: true\n  hash: murmur\n  distribution: modula\n  "
                          "servers:\n   - %s:1\n   - %s:1\n",
                          pool.port, pool.backends[0]->address, pool.backends[1]->address));
    pool.proxy = process_start("twemproxy", LIST("/usr/sbin/nutcracker", "-c", path, "-o", "/dev/stderr", "-a",
                                                 "127.0.0.1", "-s", text("%d", port_reserve())));
    int fd = -1;
    eventually((fd = port_connect(pool.port)) >= 0, "twemproxy does not start");
    close(fd);
    s->redis_settings = text("url: 'redis://127.0.0.1:%d'", pool.port);
    users_create(s, 20);
    return pool;
}

static void pool_fill(const struct pool *pool)
{
    for (const char *const *key = list_join(users_keys(1, 20), LIST("user:count")); *key; key++)
        expect_exit(process_run(LIST("redis-cli", "-p", text("%d", pool->port), "SET", *key, "x")), 0);
}

static long pool_count(const struct pool *pool)
{
    return keys_count(pool->backends[0], "user:*") + keys_count(pool->backends[1], "user:*");
}

static void backends_list(struct stack *s, const struct pool *pool)
{
    s->redis_settings =
        text("%s, backends: ['%s', '%s']", s->redis_settings, pool->backends[0]->address, pool->backends[1]->address);
}

static void test_a_proxy_that_hangs_up_on_scan_causes_no_loop(struct stack *s)
{
    struct pool pool = twemproxy_start(s);
    start(s, USER_RULES);
    expect_check_fails(s, "refuses SCAN.*backends");
    pool_fill(&pool);
    users_change(s, 1, 10);
    eventually(pool_count(&pool) == 11, "%ld keys are left", pool_count(&pool));
    settle(s);

    sql(s, "TRUNCATE users");
    await_problem(s, "sweep.*hangs up.*backends");
    pool_fill(&pool);
    sql(s, "INSERT INTO users VALUES (1, 0)");
    eventually(pool_count(&pool) == 20, "the stream has stopped");
    expect_no_match(process_log(s->sidecar), "lost Redis|reading again");
    assert_int_equal(status_number(s, "failed_batches"), 0);

    stop(s);
    backends_list(s, &pool);
    start(s, USER_RULES);
    settle(s);
    assert_int_equal(pool_count(&pool), 1);
}

static void test_a_publish_that_the_proxy_hangs_up_on_keeps_no_key(struct stack *s)
{
    struct pool pool = twemproxy_start(s);
    backends_list(s, &pool);
    start(s, "[{table: shop.users, delete: 'user:<id>', publish: {channel: c, message: '<id>'}}]");
    expect_check_fails(s, "refuses PUBLISH");
    pool_fill(&pool);
    users_change(s, 1, 20);
    await_problem(s, "hangs up");
    assert_int_equal(pool_count(&pool), 1);
    expect_no_match(process_log(s->sidecar), "lost Redis");
}

static void test_the_rollback_of_any_backend_is_noticed(struct stack *s)
{
    struct pool pool = twemproxy_start(s);
    backends_list(s, &pool);
    start(s, USER_RULES);
    expect_exit(unstale(s, "check"), 0);
    pool_fill(&pool);
    for (int i = 0; i < 2; i++) {
        await_mark(s, pool.backends[i]);
        redis(pool.backends[i], "SAVE");
    }
    users_change(s, 1, 20);
    for (int i = 0; i < 2; i++) {
        settle(s);
        server_kill(pool.backends[i]);
        server_restart(pool.backends[i]);
        eventually(pool_count(&pool) == 1, "%ld keys are left", pool_count(&pool));
    }
}

static void test_check_finds_a_backend_that_is_not_listed(struct stack *s)
{
    struct pool pool = twemproxy_start(s);
    s->redis_settings = text("%s, backends: '%s'", s->redis_settings, pool.backends[0]->address);
    write_settings(s, USER_RULES);
    expect_check_fails(s, "on none of its backends");
}

static void test_a_name_that_moves_is_followed(struct stack *s)
{
    struct server *old = standalone_start(s, (struct flavour){0}, "");
    struct server *new = server_start("redis", text("--bind 127.0.0.2 --port %d", old->port));
    const char *hosts = text("%s/hosts", s->dir);
    file_write(hosts, "127.0.0.1 cache.test\n");
    s->redis_settings = text("url: 'redis://cache.test:%d'", old->port);
    users_create(s, 2);
    const char *const variables[][2] = {{"LD_PRELOAD", "libnss_wrapper.so"},
                                        {"NSS_WRAPPER_HOSTS", hosts},
                                        {"NSS_WRAPPER_DISABLE_DEEPBIND", "1"},
                                        {"ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0"}};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_setenv(variables[i][0], variables[i][1], TRUE);
    start(s, USER_RULES);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_unsetenv(variables[i][0]);
    users_expect_invalidated(s, 2, 2);
    await_mark(s, old);

    file_write(hosts, "127.0.0.2 cache.test\n");
    s->redis = new;
    users_expect_invalidated(s, 1, 1);
}

/* A Cluster of one node, which announces what the options say. */
static struct server *lone_node_start(struct stack *s, const char *options)
{
    struct server *node = standalone_start(s, (struct flavour){0}, text("--cluster %s", options));
    redis(node, "CLUSTER ADDSLOTSRANGE 0 16383");
    cluster_await_state(node, "ok");
    return node;
}

static void test_a_node_whose_announced_name_does_not_resolve(struct stack *s)
{
    lone_node_start(s, "--cluster-announce-hostname cache.invalid");
    users_try_commands(s);
}

static void test_a_node_that_is_only_reached_at_the_configured_host(struct stack *s)
{
    lone_node_start(s, "--cluster-announce-ip 127.0.0.9 --cluster-preferred-endpoint-type unknown-endpoint");
    users_try_commands(s);
}

/* As Alibaba's proxy answers CLUSTER NODES. The order of the lines is random, so there are several replicas. */
static void test_a_primary_and_its_replicas_at_one_address(struct stack *s)
{
    struct server *primary = lone_node_start(s, "");
    const char *id = cluster_node_id(primary);
    for (int i = 0; i < 3; i++) {
        struct server *replica = server_start("redis", "--cluster");
        redis(replica, "CLUSTER MEET 127.0.0.1 %d %d", primary->port, primary->second_port);
        eventually(redis_try(replica, "CLUSTER REPLICATE %s", id)->type != REDIS_REPLY_ERROR, "they do not meet");
        redis(replica, "CONFIG SET cluster-announce-port %d", primary->port);
    }
    eventually(matches(redis(primary, "CLUSTER NODES")->str, text("(?s)(:%d@\\S* slave.*){3}", primary->port)),
               "the replicas are not listed");
    users_try_commands(s);
}

static void test_check_sends_no_script_without_a_key(struct stack *s)
{
    s->more_settings = "ha_group: shop\n";
    users_create(s, 1);
    write_settings(s, USER_RULES);
    redis(s->redis, "CONFIG SET slowlog-log-slower-than 0");
    s->redis->spoiled = true;
    expect_exit(unstale(s, "check"), 0);
    const redisReply *log = redis(s->redis, "SLOWLOG GET 100");
    const char *keys = "no script";
    for (size_t i = 0; i < log->elements; i++)
        if (g_str_equal(log->element[i]->element[3]->element[0]->str, "EVAL"))
            keys = log->element[i]->element[3]->element[2]->str;
    assert_string_equal(keys, "1");
}

SCENARIOS(SCENARIO(test_a_proxy_that_hangs_up_on_scan_causes_no_loop, ON_MARIADB),
          SCENARIO(test_a_publish_that_the_proxy_hangs_up_on_keeps_no_key, ON_MARIADB),
          SCENARIO(test_the_rollback_of_any_backend_is_noticed, ON_MARIADB),
          SCENARIO(test_check_finds_a_backend_that_is_not_listed, ON_MARIADB),
          SCENARIO(test_a_name_that_moves_is_followed, ON_MARIADB),
          SCENARIO(test_a_node_whose_announced_name_does_not_resolve, ON_MARIADB),
          SCENARIO(test_a_node_that_is_only_reached_at_the_configured_host, ON_MARIADB),
          SCENARIO(test_a_primary_and_its_replicas_at_one_address, ON_MARIADB),
          SCENARIO(test_check_sends_no_script_without_a_key, ON_MARIADB))
