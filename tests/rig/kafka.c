#include "tests/rig/kafka.h"

#include "tests/rig/topology.h"

struct topic kafka_use_addresses(struct stack *s, struct server *broker, const char *addresses, const char *properties)
{
    static int count;
    const char *name = text("retry-%d", ++count);
    /* A killed worker keeps its partitions until its session times out, which takes 45 s by default. */
    s->more_settings = text("%skafka: {brokers: [%s], topic: %s, group: %s, properties: "
                            "{session.timeout.ms: 3000, heartbeat.interval.ms: 500%s}}\n",
                            s->more_settings ? s->more_settings : "", addresses, name, name, properties);
    return (struct topic){broker, name, text("%s.dead", name)};
}

struct topic kafka_use_broker(struct stack *s, struct server *broker, const char *properties)
{
    return kafka_use_addresses(s, broker, text("'%s'", broker->address), properties);
}

struct topic kafka_use(struct stack *s)
{
    static struct server *shared;
    shared = server_share(shared, "kafka", KAFKA_OPTIONS);
    return kafka_use_broker(s, shared, "");
}

void topic_send(const struct topic *topic, const char *target, const char *message)
{
    const char *path = text("%s/message", folder_new("kcat"));
    file_write(path, message);
    expect_exit(
        process_run(LIST("kcat", "-P", "-b", topic->broker->address, "-t", topic->name, "-p", "0", "-k", target, path)),
        0);
}

void topic_send_delete(const struct topic *topic, const char *target, const char *const *keys)
{
    const char *joined = rig_keep(g_strjoinv("\",\"", (char **)keys));
    topic_send(
        topic, target,
        text("{\"version\":1,\"target\":\"%s\",\"ops\":[{\"op\":\"delete\",\"args\":[\"%s\"]}]}", target, joined));
}

static const char *read_records(const struct server *broker, const char *name, const char *format)
{
    return process_run(LIST("kcat", "-C", "-b", broker->address, "-t", name, "-o", "beginning", "-e", "-q", "-f",
                            format, "-X", "fetch.wait.max.ms=10"))
        .out;
}

const char *topic_read(const struct topic *topic)
{
    return read_records(topic->broker, topic->name, "%s\n");
}

const char *topic_read_dead_letters(const struct topic *topic)
{
    return read_records(topic->broker, topic->dead_letters, "%h %s\n");
}

void topic_expect(const struct topic *topic, const char *pattern)
{
    eventually(matches(topic_read(topic), pattern), "no /%s/ in the topic:\n%.2000s", pattern, topic_read(topic));
}

struct stack *start_cut_off(struct stack *s, const char *rules, struct proxy **link)
{
    struct stack *direct = stack_twin(s);
    write_settings(direct, rules);
    struct proxy *proxy = stack_proxy_redis(s);
    start(s, rules);
    await_mark(s, s->redis);
    proxy_cut(proxy);
    if (link)
        *link = proxy;
    return direct;
}

struct process *worker_start(struct stack *s)
{
    struct process *worker = unstale_start(s, "retry");
    process_expect_log(worker, "\\bready\\b");
    return worker;
}
