#include "invalidator/target/redis/index/tracking.h"

#define CHANNEL "__redis__:invalidate"

struct tracking {
    struct link *link;
    const struct tracking_calls *calls;
    void *data;
    char *run_id;
    GString *options; /* of CLIENT TRACKING, in wire form */
    uint32_t option_count;
    bool ended;
};

const char *tracking_obstacle(const struct redis_node *node)
{
    return node->run_id[0] && !node->capabilities.refused->len ? NULL : "it refuses INFO, or is a proxy";
}

static void tracking_end(struct tracking *t, const char *reason, bool refused)
{
    if (!t->ended) {
        t->ended = true;
        t->calls->lost(t->data, reason, refused);
    }
}

static bool is_accepted(struct tracking *t, const char *command, const redisReply *reply)
{
    if (reply_is_error(reply, "")) {
        g_autofree char *problem = reply_problem(reply),
                        *reason = g_strdup_printf("it refuses %s (%s)", command, problem);
        tracking_end(t, reason, reply_is_error(reply, "NOPERM") || reply_is_error(reply, "ERR"));
    }
    return reply && !t->ended;
}

static void on_subscribed(void *pointer, const redisReply *reply)
{
    struct tracking *t = pointer;
    if (is_accepted(t, "SUBSCRIBE", reply))
        t->calls->started(t->data);
}

static void on_tracking(void *pointer, const redisReply *reply)
{
    struct tracking *t = pointer;
    if (is_accepted(t, "CLIENT TRACKING", reply))
        link_ask(t->link, on_subscribed, t, "SUBSCRIBE", ARGS(TEXT(CHANNEL)));
}

/* In RESP2, notices go only to a subscriber. The connection names itself as that subscriber. */
static void on_id(void *pointer, const redisReply *reply)
{
    struct tracking *t = pointer;
    if (!is_accepted(t, "CLIENT ID", reply))
        return;
    g_autofree char *id = g_strdup_printf("%lld", reply->integer);
    t->option_count += args_add(t->options, ARGS(TEXT("REDIRECT"), TEXT(id)));
    link_send(t->link, "CLIENT", t->option_count, text_from(t->options, 0), on_tracking, t);
}

static void on_info(void *pointer, const redisReply *reply)
{
    struct tracking *t = pointer;
    g_autofree char *run_id = info_field(reply, "run_id");
    if (!is_accepted(t, "INFO", reply))
        return;
    if (g_str_equal(run_id, t->run_id))
        link_ask(t->link, on_id, t, "CLIENT", ARGS(TEXT("ID")));
    else
        tracking_end(t, "a second connection to its address leads to another process", false);
}

static void on_opened(void *pointer)
{
    struct tracking *t = pointer;
    if (!t->ended)
        link_ask(t->link, on_info, t, "INFO", ARGS(TEXT("server")));
}

static void on_closed(void *t, const char *reason)
{
    tracking_end(t, reason, false);
}

static bool on_message(void *pointer, const redisReply *reply)
{
    struct tracking *t = pointer;
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 3 ||
        !bytes_equal(reply_bytes(reply->element[0]), TEXT("message")))
        return false;
    const redisReply *keys = reply->element[2];
    if (keys->type == REDIS_REPLY_NIL) /* Redis does not say which DB, nor whether it loads other data next */
        tracking_end(t, "a DB was flushed", false);
    for (size_t i = 0; keys->type == REDIS_REPLY_ARRAY && i < keys->elements && !t->ended; i++)
        t->calls->changed(t->data, reply_bytes(keys->element[i]));
    return true;
}

struct tracking *tracking_new(const struct redis_node *node, const GPtrArray *prefixes,
                              const struct tracking_calls *calls, void *data)
{
    static const struct link_calls link_calls = {on_opened, on_closed, on_message};
    struct tracking *t = g_new(struct tracking, 1);
    *t = (struct tracking){link_new_beside(node->link, &link_calls, t), calls, data, g_strdup(node->run_id),
                           .options = g_string_new(NULL)};
    t->option_count = args_add(t->options, ARGS(TEXT("TRACKING"), TEXT("ON"), TEXT("BCAST")));
    for (guint i = 0; i < prefixes->len; i++)
        t->option_count += args_add(t->options, ARGS(TEXT("PREFIX"), TEXT(prefixes->pdata[i])));
    return t;
}

void tracking_free(struct tracking *t)
{
    t->ended = true;
    link_free(t->link);
    text_free(t->options);
    g_free(t->run_id);
    g_free(t);
}

void tracking_ping(struct tracking *t, reply_handler *handler, void *data)
{
    link_ask(t->link, handler, data, "PING", NULL);
}
