/* `unstale retry` by itself, with no MySQL, on messages written by kcat. */
#include "tests/rig/kafka.h"
#include "tests/rig/scenario.h"
#include "tests/rig/topology.h"
#include "tests/rig/users.h"

#define MESSAGE(version, ops) "{\"version\":" #version ",\"target\":\"redis\",\"ops\":[" ops "]}"
#define OP(name, argument) "{\"op\":\"" name "\",\"args\":[\"" argument "\"]}"

static struct process *start_worker(struct stack *s)
{
    write_settings(s, USER_RULES);
    return worker_start(s);
}

static void expect_drained(struct stack *s, const struct topic *topic)
{
    keys_fill(s->redis, users_keys(1, 21));
    topic_send_delete(topic, "redis", users_keys(1, 20));
    keys_expect_gone(s->redis, users_keys(1, 20));
    keys_expect_present(s->redis, LIST("user:21"));
}

static void expect_dead_letter(const struct topic *topic, const char *pattern)
{
    const char *line = text("reason=.+%s", pattern);
    eventually(matches(topic_read_dead_letters(topic), line), "no dead letter matches /%s/ in:\n%s", line,
               topic_read_dead_letters(topic));
}

static void test_offset_follows_redis(struct stack *s)
{
    struct proxy *link = stack_proxy_redis(s);
    struct topic topic = kafka_use(s);
    struct process *worker = start_worker(s);
    cache_fill(s, "user:30");
    expect_drained(s, &topic);
    /* One more, so that Redis's answer to the first has surely passed the link. */
    topic_send_delete(&topic, "redis", LIST("user:21"));
    keys_expect_gone(s->redis, LIST("user:21"));

    /* Longer than Kafka's clients take to commit an offset by themselves. */
    proxy_silence(link);
    topic_send_delete(&topic, "redis", LIST("user:30"));
    g_usleep(6 * G_USEC_PER_SEC);
    process_kill(worker);
    proxy_cut(link);
    proxy_resume(link);

    /* What was confirmed is not done again, and the rest is. */
    cache_fill(s, "user:1");
    worker_start(s);
    expect_gone(s, "user:30");
    keys_expect_present(s->redis, LIST("user:1"));
}

static void test_outage_blocks_only_its_target(struct stack *s)
{
    struct server *pages = server_start("redis", NULL);
    struct proxy *link = proxy_start(pages);
    proxy_cut(link);
    s->more_settings = text("targets: {pages: {url: 'redis://127.0.0.1:%d'}}\n", proxy_port(link));
    /* topic_send() puts both targets in one partition. The outage outlasts the time allowed between polls. */
    struct topic topic = kafka_use_broker(s, kafka_use(stack_twin(s)).broker, ", max.poll.interval.ms: 3000");
    struct process *worker = start_worker(s);
    keys_fill(pages, LIST("page:1", "page:2"));
    topic_send_delete(&topic, "pages", LIST("page:1"));
    expect_drained(s, &topic);

    g_usleep(4 * G_USEC_PER_SEC);
    proxy_resume(link);
    gint64 resumed = g_get_monotonic_time();
    keys_expect_gone(pages, LIST("page:1"));
    report_time("the worker caught up with a Redis that came back", resumed);
    keys_expect_present(pages, LIST("page:2"));
    assert_string_equal(topic_read_dead_letters(&topic), "");
    expect_no_match(process_log(worker), "max.poll");
    assert_int_equal(process_stop(worker), 0);
}

static void test_dead_letters(struct stack *s)
{
    struct topic topic = kafka_use(s);
    start_worker(s);
    cache_fill(s, "future", "stranger", "bystander");
    topic_send(&topic, "redis", "not json");
    topic_send(&topic, "redis", MESSAGE(99, OP("delete", "future")));
    topic_send(&topic, "redis", MESSAGE(1, OP("flushall", "sync")));
    topic_send(&topic, "redis", MESSAGE(1, OP("script", "return redis.call('FLUSHALL')")));
    topic_send(&topic, "redis", MESSAGE(1, "{\"op\":\"hdel\",\"args\":[]}"));
    topic_send_delete(&topic, "elsewhere", LIST("stranger"));
    expect_drained(s, &topic);

    for (const char *const *part = LIST("not json", "future", "sync", "redis.call", "hdel", "stranger"); *part; part++)
        expect_dead_letter(&topic, *part);
    keys_expect_present(s->redis, LIST("future", "stranger", "bystander"));
}

static void test_dead_letters_are_replayed(struct stack *s)
{
    struct topic topic = kafka_use(s);
    struct process *worker = start_worker(s);
    cache_fill(s, "version:1", "page:1", "page:2");
    topic_send(&topic, "redis", MESSAGE(1, OP("incr", "version:1")));
    topic_send_delete(&topic, "pages", LIST("page:1"));
    expect_dead_letter(&topic, "integer.*version:1");
    expect_dead_letter(&topic, "page:1");
    process_stop(worker);

    redis(s->redis, "SET version:1 5");
    s->more_settings = text("%stargets: {pages: {url: 'redis://%s'}}\n", s->more_settings, s->redis->address);
    write_settings(s, USER_RULES);
    expect_match(expect_exit(unstale(s, "replay --dead-letters --dry-run"), 0).out, "page:1");
    keys_expect_present(s->redis, LIST("page:1"));

    expect_exit(unstale(s, "replay --dead-letters"), 0);
    assert_false(key_exists(s->redis, "page:1"));
    assert_string_equal(redis(s->redis, "GET version:1")->str, "6");
    expect_match(expect_exit(unstale(s, "replay --dead-letters"), 0).err, "tried 0 dead letters");
    keys_expect_present(s->redis, LIST("page:2"));
}

static void test_protected_keys_stay(struct stack *s)
{
    s->redis_settings = text("url: 'redis://%s', protect: ['login:*']", s->redis->address);
    struct topic topic = kafka_use(s);
    start_worker(s);
    cache_fill(s, "login:abc");
    topic_send_delete(&topic, "redis", LIST("login:abc"));
    expect_drained(s, &topic);
    keys_expect_present(s->redis, LIST("login:abc"));
}

static void test_sentinel_failover_over_tls(struct stack *s)
{
    struct sentinel_group group = sentinel_start(s, (struct flavour){.tls = true});
    struct topic topic = kafka_use(s);
    start_worker(s);
    expect_drained(s, &topic);
    cache_fill(s, "user:30");
    replica_catch_up(group.replica, group.primary);

    server_kill(group.primary);
    topic_send_delete(&topic, "redis", LIST("user:30"));
    sentinel_await_failover(s, &group);
    expect_gone(s, "user:30");
    keys_expect_present(s->redis, LIST("user:21"));
}

static void test_cluster_reshard_over_tls(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){.tls = true});
    struct topic topic = kafka_use(s);
    start_worker(s);
    expect_drained(s, &topic);
    int slot = cluster_slot(s->redis, text("user:%d", cluster_user_on(&cluster, 0, 1)));
    slot_begin_move(slot, cluster.shards[0], cluster.shards[1]);
    expect_drained(s, &topic);
    slot_end_move(slot, cluster.shards[0], cluster.shards[1]);
    expect_drained(s, &topic);
}

static void test_unsafe_properties_are_refused(struct stack *s)
{
    static const char *const unsafe[][2] = {{"acks", "0"},
                                            {"request.required.acks", "1"},
                                            {"auto.offset.reset", "latest"},
                                            {"enable.auto.offset.store", "true"},
                                            {"delivery.report.only.error", "true"},
                                            {"no.such.property", "1"}};
    for (size_t i = 0; i < G_N_ELEMENTS(unsafe); i++) {
        s->more_settings = text("kafka: {brokers: ['127.0.0.1:%d'], properties: {%s: %s}}\n", port_reserve(),
                                unsafe[i][0], unsafe[i][1]);
        write_settings(s, USER_RULES);
        struct result result = expect_exit(unstale(s, "check --offline"), 2);
        expect_match(text("%s%s", result.out, result.err), unsafe[i][0]);
        expect_match(expect_exit(unstale(s, "retry"), 2).err, unsafe[i][0]);
    }
}

static void test_oauthbearer_needs_a_token_source(struct stack *s)
{
    s->more_settings = text("kafka: {brokers: ['127.0.0.1:%d'], properties: {security.protocol: sasl_plaintext, "
                            "sasl.mechanism: OAUTHBEARER}}\n",
                            port_reserve());
    write_settings(s, USER_RULES);
    expect_match(expect_exit(unstale(s, "check --offline"), 2).err, "OAUTHBEARER has no source of tokens");
    expect_match(expect_exit(unstale(s, "retry"), 2).err, "OAUTHBEARER has no source of tokens");
}

static void test_needs_a_kafka_section(struct stack *s)
{
    write_settings(s, USER_RULES);
    expect_match(expect_exit(unstale(s, "retry"), 2).err, "kafka");
}

/* This broker takes only SASL over TLS, and cannot create a topic with the three replicas that it asks for. */
static void test_secured_broker_that_creates_no_topic(struct stack *s)
{
    const char *keystore = text("%s/keystore.pem", s->dir);
    file_write(keystore,
               text("%s%s", file_read(text("%s/server.key", certs())), file_read(text("%s/server.pem", certs()))));
    struct server *broker = server_start(
        "kafka", text(KAFKA_OPTIONS " default.replication.factor=3 inter.broker.listener.name=PLAINTEXT "
                                    "listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT "
                                    "sasl.enabled.mechanisms=PLAIN sasl.mechanism.inter.broker.protocol=PLAIN "
                                    "'listener.name.plaintext.plain.sasl.jaas.config="
                                    "org.apache.kafka.common.security.plain.PlainLoginModule required "
                                    "username=\"ada\" password=\"hush-hush\" user_ada=\"hush-hush\";' "
                                    "ssl.keystore.type=PEM ssl.keystore.location=%s "
                                    "ssl.truststore.type=PEM ssl.truststore.location=%s/ca.pem",
                      keystore, certs()));
    struct topic topic = kafka_use_broker(s, broker,
                                          text(", security.protocol: sasl_ssl, ssl.ca.location: %s/ca.pem, "
                                               "sasl.mechanism: PLAIN, sasl.username: ada, sasl.password: hush-hush",
                                               certs()));
    write_settings(s, USER_RULES);
    struct process *worker = unstale_start(s, "retry");
    /* Only a client that has logged in can learn the broker's reason. */
    process_expect_log(worker, "replication.factor");
    process_expect_log(worker, text("create.*%s|%s.*create", topic.name, topic.name));
    expect_no_match(process_log(worker), "hush-hush");
}

static void test_refusals_are_retried(struct stack *s)
{
    /* How to make Redis refuse, the error that it then counts, and how to end that. */
    const char *const refusals[][3] = {
        {"CONFIG SET maxmemory 1", "errorstat_OOM", "CONFIG SET maxmemory 0"},
        {"CONFIG SET min-replicas-to-write 1", "errorstat_NOREPLICAS", "CONFIG SET min-replicas-to-write 0"},
        {text("REPLICAOF 127.0.0.1 %d", port_reserve()), "errorstat_READONLY", "REPLICAOF NO ONE"},
        {"ACL SETUSER worker -incr -incrby", "errorstat_NOPERM", "ACL SETUSER worker +@all"}};
    standalone_start(s, (struct flavour){0}, "--user worker on nopass '~*' +@all");
    s->redis_settings = text("url: 'redis://worker:x@%s'", s->redis->address);
    struct topic topic = kafka_use(s);
    start_worker(s);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        redis(s->redis, refusals[i][0]);
        topic_send(&topic, "redis", MESSAGE(1, OP("incr", "version")));
        eventually(*redis_info(s->redis, refusals[i][1]), "Redis counts no %s", refusals[i][1]);
        redis(s->redis, refusals[i][2]);
        eventually(redis(s->redis, "DEL version")->integer == 1, "the work is lost to %s", refusals[i][1]);
    }
    assert_string_equal(topic_read_dead_letters(&topic), "");
}

static void test_dead_shard_delays_no_other(struct stack *s)
{
    struct cluster cluster = cluster_start(s, (struct flavour){0});
    struct topic topic = kafka_use(s);
    start_worker(s);
    const char *on_dead = text("user:%d", cluster_user_on(&cluster, 2, 1));
    const char *on_living = text("user:%d", cluster_user_on(&cluster, 1, 1));
    cache_fill(s, on_dead, on_living, "user:login:abc");

    server_freeze(cluster.shards[2]);
    topic_send_delete(&topic, "redis", LIST(on_dead));
    topic_send_delete(&topic, "redis", LIST(on_living));
    expect_gone(s, on_living);
    server_thaw(cluster.shards[2]);
    expect_gone(s, on_dead);
    keys_expect_present(s->redis, LIST("user:login:abc"));
}

SCENARIOS(SCENARIO(test_unsafe_properties_are_refused, ON_NO_MYSQL),
          SCENARIO(test_oauthbearer_needs_a_token_source, ON_NO_MYSQL),
          SCENARIO(test_needs_a_kafka_section, ON_NO_MYSQL), SCENARIO(test_offset_follows_redis, ON_NO_MYSQL),
          SCENARIO(test_outage_blocks_only_its_target, ON_NO_MYSQL), SCENARIO(test_dead_letters, ON_NO_MYSQL),
          SCENARIO(test_dead_letters_are_replayed, ON_NO_MYSQL), SCENARIO(test_protected_keys_stay, ON_NO_MYSQL),
          SCENARIO(test_sentinel_failover_over_tls, ON_NO_MYSQL), SCENARIO(test_cluster_reshard_over_tls, ON_NO_MYSQL),
          SCENARIO(test_secured_broker_that_creates_no_topic, ON_NO_MYSQL),
          SCENARIO(test_refusals_are_retried, ON_NO_MYSQL), SCENARIO(test_dead_shard_delays_no_other, ON_NO_MYSQL))
