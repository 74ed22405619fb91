/* Kafka as it is run in production: several brokers, logins, ACLs and retention. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/rig/kafka.h"
#include "tests/rig/kafka_admin.h"
#include "tests/rig/scenario.h"
#include "tests/rig/users.h"

#define RETENTION_OPTIONS "log.retention.check.interval.ms=200 log.initial.task.delay.ms=0"

/* A worker, and the port on which it serves its status. */
struct watched_worker {
    struct process *process;
    int port;
};

/* Does not wait until it is ready. */
static struct watched_worker worker_launch(struct stack *s)
{
    int port = port_reserve();
    s->more_settings = text("%sretry_http: 127.0.0.1:%d\n", s->more_settings, port);
    write_settings(s, USER_RULES);
    return (struct watched_worker){unstale_start(s, "retry"), port};
}

/* The response to GET /status.json, or "" if nothing listens yet. */
static const char *worker_status(struct watched_worker worker)
{
    static const char request[] = "GET /status.json HTTP/1.0\r\n\r\n";
    static char response[16384];
    int fd = port_connect(worker.port);
    if (fd < 0)
        return "";
    struct timeval deadline = {.tv_sec = DEADLINE_SECONDS};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof deadline), 0);
    assert_true(write(fd, request, sizeof request - 1) > 0);
    ssize_t size = recv(fd, response, sizeof response - 1, MSG_WAITALL);
    close(fd);
    return text("%.*s", (int)MAX(size, 0), response);
}

/* Both the worker's log and the problems in its status must give this cause. */
static void expect_worker_problem(struct watched_worker worker, const char *cause)
{
    process_expect_log(worker.process, text("error: .*%s", cause));
    const char *problem = text("(?s)\"problems\":.*%s.*\"last_error\":", cause);
    eventually(matches(worker_status(worker), problem), "no /%s/ in:\n%s", cause, worker_status(worker));
}

static void expect_worker_healthy(struct watched_worker worker)
{
    eventually(matches(worker_status(worker), "\"healthy\": ?true"), "it is not healthy:\n%s", worker_status(worker));
}

static void expect_drained(struct stack *s, const struct topic *topic)
{
    cache_fill(s, "user:1", "user:2");
    topic_send_delete(topic, "redis", LIST("user:1"));
    expect_gone(s, "user:1");
    keys_expect_present(s->redis, LIST("user:2"));
}

static const char *login(const char *password, const char *ca)
{
    return text(", security.protocol: sasl_ssl, ssl.ca.location: %s/%s, sasl.mechanism: PLAIN, sasl.username: ada, "
                "sasl.password: %s",
                certs(), ca, password);
}

/* Names a topic on the shared broker, which unstale reaches on its port for SASL over TLS. */
static struct topic secured_use(struct stack *s, const char *properties)
{
    static struct server *shared;
    static int port;
    port = port ? port : port_reserve();
    shared =
        server_share(shared, "kafka", text("--sasl-tls %d %s " KAFKA_OPTIONS " " RETENTION_OPTIONS, port, certs()));
    return kafka_use_addresses(s, shared, text("'127.0.0.1:%d'", port), properties);
}

/* The rights that docs/retry.md lists, less Create. */
static void allow_use(const struct topic *topic)
{
    kafka_allow(topic->broker, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_RESOURCE_TOPIC, topic->name);
    kafka_allow(topic->broker, RD_KAFKA_ACL_OPERATION_WRITE, RD_KAFKA_RESOURCE_TOPIC, topic->name);
    kafka_allow(topic->broker, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_RESOURCE_GROUP, topic->name);
}

static void topics_create(const struct topic *topic)
{
    kafka_create_topic(topic->broker, topic->name);
    kafka_create_topic(topic->broker, topic->dead_letters);
}

static void test_sasl_over_tls_without_the_create_right(struct stack *s)
{
    struct topic topic = secured_use(s, login("hush-hush", "ca.pem"));
    allow_use(&topic);
    topics_create(&topic);
    users_create(s, 2);
    struct stack *direct = start_cut_off(s, USER_RULES, NULL);
    expect_match(expect_exit(unstale(direct, "check"), 0).out, "^ok +Kafka topic");
    struct process *worker = worker_start(direct);

    cache_fill(s, "user:1", "user:2");
    users_change(s, 1, 1);
    expect_gone(s, "user:1");
    keys_expect_present(s->redis, LIST("user:2"));
    topic_send(&topic, "redis", "not json");
    eventually(matches(topic_read_dead_letters(&topic), "not json"), "there is no dead letter");
    expect_match(expect_exit(unstale(direct, "replay --dead-letters"), 1).err, "1 failed again");
    expect_no_match(text("%s%s", process_log(s->sidecar), process_log(worker)), "(warning|error): .*Kafka|hush-hush");
}

static void test_missing_topics_without_the_create_right(struct stack *s)
{
    struct topic topic = secured_use(s, login("hush-hush", "ca.pem"));
    allow_use(&topic);
    const char *advice = "does not exist.*lacks the Create right.*kafka-topics.sh .*--create";
    struct watched_worker worker = worker_launch(s);
    expect_worker_problem(worker, text("%s %s", topic.name, advice));
    expect_check_fails(s, text("%s %s", topic.name, advice));

    /* The retry topic alone is enough to start on. */
    kafka_create_topic(topic.broker, topic.name);
    expect_drained(s, &topic);
    expect_worker_problem(worker, text("%s %s", topic.dead_letters, advice));
    expect_check_fails(s, text("%s %s", topic.dead_letters, advice));

    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_CREATE, RD_KAFKA_RESOURCE_TOPIC, topic.name);
    expect_worker_healthy(worker);
    process_expect_log(worker.process, text("created the Kafka topic %s", topic.dead_letters));
}

static void test_each_missing_right_is_named(struct stack *s)
{
    struct topic topic = secured_use(s, login("hush-hush", "ca.pem"));
    topics_create(&topic);
    struct watched_worker worker = worker_launch(s);
    expect_worker_problem(worker, "cannot use the Kafka topic.*rights on the topic");
    expect_check_fails(s, "cannot use the Kafka topic.*rights on the topic");

    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_DESCRIBE, RD_KAFKA_RESOURCE_TOPIC, topic.name);
    expect_worker_problem(worker, "Read right on the group");
    expect_check_fails(s, "Read right on the group");

    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_RESOURCE_GROUP, topic.name);
    expect_worker_problem(worker, "cannot read.*rights on the topic");
    expect_check_fails(s, "cannot fetch.*rights on the topic");

    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_RESOURCE_TOPIC, topic.name);
    topic_send(&topic, "redis", "not json");
    expect_worker_problem(worker, "did not take a message.*Write");

    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_WRITE, RD_KAFKA_RESOURCE_TOPIC, topic.name);
    eventually(matches(topic_read_dead_letters(&topic), "not json"), "there is no dead letter");
    expect_worker_healthy(worker);
    expect_drained(s, &topic);
}

static void test_check_takes_the_settings_of_a_worker(struct stack *s)
{
    struct topic topic = secured_use(s, login("hush-hush", "ca.pem"));
    allow_use(&topic);
    kafka_allow(topic.broker, RD_KAFKA_ACL_OPERATION_CREATE, RD_KAFKA_RESOURCE_TOPIC, topic.name);
    file_write(s->settings_path, text("redis: {url: 'redis://%s'}\n%s", s->redis->address, s->more_settings));
    const char *findings = expect_exit(unstale(s, "check"), 0).out;
    expect_match(findings, "^note +there is no mysql section");
    expect_match(findings, text("^note +Kafka has no topic %s yet", topic.name));
    assert_int_equal(kafka_leader(topic.broker, topic.name, 0), -1);
}

static void test_failed_connections_are_explained(struct stack *s)
{
    const char *const mistakes[][2] = {{login("wrong", "ca.pem"), "Invalid username or password"},
                                       {login("hush-hush", "other-ca.pem"), "certificate verify failed"},
                                       {"", "security.protocol"}};
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        struct stack *twin = stack_twin(s);
        secured_use(twin, mistakes[i][0]);
        struct watched_worker worker = worker_launch(twin);
        expect_check_fails(twin, mistakes[i][1]);
        expect_worker_problem(worker, mistakes[i][1]);
        assert_int_equal(process_stop(worker.process), 0);
    }
}

static void retention_empty(const struct topic *topic)
{
    kafka_set_topic_config(topic->broker, topic->name, "retention.ms", "1");
    eventually(!*topic_read(topic), "retention removes nothing");
    kafka_set_topic_config(topic->broker, topic->name, "retention.ms", "-1");
}

static void test_retention_removes_unread_messages(struct stack *s)
{
    struct topic topic = secured_use(s, login("hush-hush", "ca.pem"));
    allow_use(&topic);
    topics_create(&topic);
    users_create(s, 4);
    struct proxy *link = NULL;
    struct stack *direct = start_cut_off(s, USER_RULES, &link);
    keys_fill(s->redis, users_keys(1, 4));

    /* First for a group that has never committed, with no message after the gap. */
    users_change(s, 1, 1);
    topic_expect(&topic, "(?s)user:1.*user:1"); /* the first delete and the second */
    retention_empty(&topic);
    struct process *worker = worker_start(direct);
    process_expect_log(worker, "warning: Kafka removed offsets 0 to \\d+ .*perhaps before");
    process_stop(worker);

    users_change(s, 2, 2);
    topic_expect(&topic, "(?s)user:2.*user:2");
    retention_empty(&topic);
    users_change(s, 3, 3);
    topic_expect(&topic, "user:3");
    worker = worker_start(direct);
    expect_gone(s, "user:3");
    process_expect_log(worker, "warning: Kafka removed offsets [1-9]\\d* to \\d+ .*, before group");
    keys_expect_present(s->redis, LIST("user:1", "user:2"));

    proxy_resume(link);
    expect_gone(s, "user:1", "user:2");
    expect_kept(s, "user:4");
}

static void test_too_few_brokers_for_groups(struct stack *s)
{
    kafka_use_broker(s, server_start("kafka", KAFKA_OPTIONS " offsets.topic.replication.factor=3"), "");
    struct watched_worker worker = worker_launch(s);
    process_expect_log(worker.process, "created the Kafka topic .*dead");
    expect_check_fails(s, "coordinator.*offsets.topic.replication.factor");
    expect_worker_problem(worker, "coordinator.*offsets.topic.replication.factor");
}

/* One transaction for each row, so that the messages spread over the partitions. */
static void change_one_by_one(struct stack *s, int first, int last)
{
    for (int id = first; id <= last; id++) {
        users_change(s, id, id);
        g_usleep(20000);
    }
}

static void test_leader_of_three_is_killed(struct stack *s)
{
    enum { BROKERS = 3 };
    struct server *brokers[BROKERS];
    const char *controllers = text("%d,%d,%d", port_reserve(), port_reserve(), port_reserve());
    for (int i = 0; i < BROKERS; i++)
        brokers[i] = server_launch("kafka", text("--node %d %s " KAFKA_OPTIONS " default.replication.factor=3 "
                                                 "offsets.topic.replication.factor=3 min.insync.replicas=2",
                                                 i + 1, controllers));
    for (int i = 0; i < BROKERS; i++)
        server_await(brokers[i]);
    struct topic topic = kafka_use_addresses(
        s, brokers[0], text("'%s', '%s', '%s'", brokers[0]->address, brokers[1]->address, brokers[2]->address), "");
    users_create(s, 62);
    struct stack *direct = start_cut_off(s, USER_RULES, NULL);
    struct process *other_worker = worker_start(direct);
    struct watched_worker worker = worker_launch(direct);
    expect_worker_healthy(worker);
    keys_fill(s->redis, users_keys(1, 62));
    change_one_by_one(s, 1, 20);

    /* The victim coordinates the worker's group, and leads some of the retry topic. */
    int victim = kafka_leader(brokers[0], "__consumer_offsets", 0), led = 0;
    for (int partition = 0; partition < 6; partition++)
        led += kafka_leader(brokers[0], topic.name, partition) == victim;
    assert_in_range(led, 1, 6);
    server_kill(brokers[victim - 1]);
    gint64 killed = g_get_monotonic_time();
    change_one_by_one(s, 21, 60);
    keys_expect_gone(s->redis, users_keys(1, 60));
    report_time("the worker finished the deletes made after the leader was killed", killed);
    keys_expect_present(s->redis, LIST("user:61", "user:62"));
    expect_worker_healthy(worker);
    assert_int_equal(status_number(s, "kafka.undelivered"), 0);

    /* One broker of three can confirm nothing, which librdkafka does not report as an error. */
    server_kill(brokers[victim % BROKERS]);
    users_change(s, 61, 61);
    expect_log(s, "error: Kafka has confirmed no message");
    assert_int_equal(process_stop(other_worker), 0);

    server_restart(brokers[victim - 1]);
    keys_expect_gone(s->redis, LIST("user:61"));
    expect_worker_healthy(worker);
    keys_expect_present(s->redis, LIST("user:62"));
}

SCENARIOS(SCENARIO(test_sasl_over_tls_without_the_create_right, ON_MARIADB),
          SCENARIO(test_retention_removes_unread_messages, ON_MARIADB),
          SCENARIO(test_missing_topics_without_the_create_right, ON_NO_MYSQL),
          SCENARIO(test_each_missing_right_is_named, ON_NO_MYSQL),
          SCENARIO(test_check_takes_the_settings_of_a_worker, ON_NO_MYSQL),
          SCENARIO(test_failed_connections_are_explained, ON_NO_MYSQL),
          SCENARIO(test_too_few_brokers_for_groups, ON_NO_MYSQL), SCENARIO(test_leader_of_three_is_killed, ON_MARIADB))
