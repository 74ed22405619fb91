#include "invalidator/target/redis/router.h"

#include "base/clock.h"
#include "base/timer.h"

enum { MAX_REDIRECTS = 5, QUICK_RETRY_MS = 20, MAX_PARKED_MS = 300, FIRST_TRY_MS = 6000 };
/* A node that has been silent for this long is given nothing more once the target holds this much. */
enum { STALL_MS = 250, MAX_STALLED_BYTES = 256 << 10 };

/* Walks through sets are slow, so this many may wait before they hold up the stream. */
enum { FREE_WALK_BYTES = 8 << 20 };

static void request_park(struct request *request, int64_t deadline_ms)
{
    request->deadline_ms = deadline_ms;
    g_queue_push_tail(&request->target->parked, request);
    timer_within(request->target->timer, QUICK_RETRY_MS);
}

static void on_reply(void *pointer, const redisReply *reply);

static void request_send(struct request *request, struct redis_node *node, bool asking)
{
    if (asking)
        link_ask(node->link, NULL, NULL, "ASKING", NULL);
    link_send(node->link, request->verb, request->count, request->args, on_reply, request);
}

static bool is_stalled(const struct redis_node *node)
{
    return node->primary && redis_node_is_up(node) && link_silence_ms(node->link) > STALL_MS;
}

static void request_route(struct request *request)
{
    struct redis_target *target = request->target;
    struct redis_node *node = target->closing ? NULL : topology_route(target->topology, request->key);
    if (redis_node_is_up(node)) {
        if (target->bytes_in_flight > MAX_STALLED_BYTES && is_stalled(node))
            request->done(request, OUTCOME_RETRY, NULL);
        else
            request_send(request, node, false);
        return;
    }
    /* A node that has only just gone gets a moment to come back. After that, its work fails at once. */
    int64_t deadline_ms = request->deadline_ms ? request->deadline_ms : node ? node->down_since_ms + MAX_PARKED_MS : 0;
    if (!target->closing && clock_ms() < deadline_ms)
        request_park(request, deadline_ms);
    else
        request->done(request, OUTCOME_RETRY, NULL);
}

static bool request_redirect(struct request *request, const redisReply *reply)
{
    struct topology *topology = request->target->topology;
    const struct redis_node *asked = topology_route(topology, request->key);
    struct redis_node *node = asked ? topology_redirect(topology, reply->str, asked->address->host) : NULL;
    if (request->redirects++ >= MAX_REDIRECTS)
        return false;
    if (redis_node_is_up(node) && node->primary)
        request_send(request, node, reply_is_error(reply, "ASK"));
    else
        request_park(request, clock_ms() + MAX_PARKED_MS);
    return true;
}

static void on_reply(void *pointer, const redisReply *reply)
{
    struct request *request = pointer;
    struct redis_target *target = request->target;
    enum outcome outcome = reply_outcome(reply);
    if (outcome != OUTCOME_RETRY || target->closing) {
        request->done(request, outcome, reply);
        return;
    }
    if ((reply_is_error(reply, "MOVED ") || reply_is_error(reply, "ASK ")) && request_redirect(request, reply))
        return;
    /* These say that the process is no longer what it was when we connected: it may hold other data now. */
    struct redis_node *node = topology_route(target->topology, request->key);
    if (node &&
        (reply_is_error(reply, "READONLY") || reply_is_error(reply, "LOADING") || reply_is_error(reply, "BUSY ") ||
         reply_is_error(reply, "MASTERDOWN") || reply_is_error(reply, "NOAUTH") ||
         (reply_is_error(reply, "MOVED ") && !topology_is_cluster(target->topology))))
        redis_node_reset(node, reply->str);
    if (request->retried) {
        request->done(request, outcome, reply);
        return;
    }
    request->retried = true;
    request_park(request, clock_ms() + MAX_PARKED_MS);
}

void router_send(struct redis_target *target, struct request *request)
{
    request->target = target;
    request->redirects = 0;
    request->retried = false;
    request->deadline_ms = 0;
    request_route(request);
}

struct question {
    struct request request;
    GString *bytes; /* the arguments, then the key */
    answer_handler *done;
    void *data;
};

static void on_answer(struct request *request, enum outcome outcome, const redisReply *reply)
{
    g_autofree struct question *question = (struct question *)request;
    text_free(question->bytes);
    question->done(question->data, outcome, reply);
}

void router_ask(struct redis_target *target, const char *verb, const struct bytes *args, struct bytes key,
                answer_handler *done, void *data)
{
    struct question *question = g_new(struct question, 1);
    GString *bytes = g_string_new(NULL);
    uint32_t count = args_add(bytes, args);
    size_t size = bytes->len;
    text_add(bytes, key.data ? key : args[0]);
    *question = (struct question){
        {verb, count, bytes_of(bytes->str, size), text_from(bytes, size), .done = on_answer}, bytes, done, data};
    router_send(target, &question->request);
}

static void parked_route(void *pointer)
{
    struct redis_target *target = pointer;
    for (guint count = target->parked.length; count > 0; count--)
        request_route(g_queue_pop_head(&target->parked));
}

static void on_changed(void *pointer)
{
    struct redis_target *target = pointer;
    unsigned up = topology_health(target->topology).up;
    target->base.recoveries += up > target->last_up;
    target->last_up = up;
    if (target->base.changed)
        target->base.changed(target->base.changed_data);
}

bool router_open(struct redis_target *target, GError **error)
{
    target->timer = timer_new(loop_clock(target->loop), parked_route, target);
    return (target->topology = topology_new(target->loop, target->settings, on_changed, target, error));
}

void router_close(struct redis_target *target)
{
    target->closing = true;
    g_clear_pointer(&target->topology, topology_free);
    parked_route(target);
    timer_free(target->timer);
}

bool router_await(struct redis_target *target, GError **error)
{
    /* A name with two addresses can fail on the first, so a failure counts only after a few tries. */
    struct target_health health = topology_health(target->topology);
    for (int64_t start = clock_ms();
         health.down && clock_ms() - start < (health.tried ? MAX_PARKED_MS : FIRST_TRY_MS);) {
        timer_within(target->timer, QUICK_RETRY_MS);
        event_base_loop(target->loop, EVLOOP_ONCE);
        health = topology_health(target->topology);
    }
    return !health.down || fail(error, ERROR_DOWN, "Redis target \"%s\" at %s is down: %s", target->settings->name,
                                health.where, health.problem);
}

size_t router_backlog_bytes(struct redis_target *target)
{
    const GPtrArray *nodes = topology_nodes(target->topology);
    bool stalled = false;
    for (guint i = 0; i < nodes->len && !stalled; i++)
        stalled = is_stalled(nodes->pdata[i]);
    /* The other nodes have answered by the time that one counts as stalled, so what is left then is stuck. */
    size_t stuck = target->bytes_stuck ? MIN(target->bytes_stuck, target->bytes_in_flight) : target->bytes_in_flight;
    target->bytes_stuck = stalled ? stuck : 0;
    return target->bytes_in_flight - target->bytes_stuck + MAX(target->walk_bytes, FREE_WALK_BYTES) - FREE_WALK_BYTES;
}
