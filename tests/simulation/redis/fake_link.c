#include "tests/simulation/redis/fake_link.h"

#include "invalidator/target/redis/link.h"

enum { RECONNECT_MS = 20 };

/* The product asks for the time with no argument, so this cannot be passed around. */
static struct network *current;

struct command {
    char *verb;
    GString *args;
    reply_handler *handler;
    void *data;
};

struct link {
    struct client client;
    const struct link_calls *calls;
    void *data;
    bool open;
    char *doomed;
    GQueue unread, unanswered; /* struct command */
    GString *replies;          /* on their way, with the notices among them */
    redisReader *reader;
    struct timer *state_timer, *server_timer, *reply_timer;
};

void network_use(struct network *network)
{
    current = network;
}

gint64 g_get_monotonic_time(void)
{
    return current ? current->scheduler.now_ms * 1000 : 0;
}

struct clock loop_clock(struct event_base *loop G_GNUC_UNUSED)
{
    return scheduler_clock(&current->scheduler);
}

/* A tracking connection can be much slower than the one that carries the deletes. */
static int64_t latency_ms(const struct link *link)
{
    return g_random_int_range(0, 1 + (link->client.subscribed ? current->max_notice_ms : current->max_latency_ms));
}

static void command_finish(struct command *command, const redisReply *reply)
{
    if (command->handler)
        command->handler(command->data, reply);
    g_free(command->verb);
    text_free(command->args);
    g_free(command);
}

static void notices_send(struct link *link)
{
    text_add(link->replies, text_from(link->client.notices, 0));
    link->client.notices->len = 0;
    if (link->replies->len)
        timer_within(link->reply_timer, latency_ms(link));
}

void network_end_turn(struct network *network)
{
    for (guint i = 0; i < network->clients->len; i++)
        notices_send(network->clients->pdata[i]);
}

/* A reply goes out before the notices of the same turn. */
static void on_server_turn(void *pointer)
{
    struct link *link = pointer;
    struct command *command = g_queue_pop_head(&link->unread);
    server_answer(current, &link->client, command->verb, text_from(command->args, 0), link->replies);
    g_queue_push_tail(&link->unanswered, command);
    notices_send(link);
    if (link->unread.length)
        timer_set(link->server_timer, g_random_int_range(0, 8) / 7);
}

/* A packet can end after any reply. */
static void on_replies(void *pointer)
{
    struct link *link = pointer;
    redisReaderFeed(link->reader, link->replies->str, link->replies->len);
    link->replies->len = 0;
    for (void *reply; !link->doomed && redisReaderGetReply(link->reader, &reply) == REDIS_OK && reply;) {
        if (!link->calls->message || !link->calls->message(link->data, reply))
            command_finish(g_queue_pop_head(&link->unanswered), reply);
        freeReplyObject(reply);
        if (!g_random_int_range(0, 4)) {
            timer_set(link->reply_timer, latency_ms(link));
            break;
        }
    }
}

static void commands_fail(struct link *link)
{
    timer_clear(link->server_timer);
    timer_clear(link->reply_timer);
    while (link->unanswered.length || link->unread.length)
        command_finish(g_queue_pop_head(link->unanswered.length ? &link->unanswered : &link->unread), NULL);
}

static void on_state_timer(void *pointer)
{
    struct link *link = pointer;
    g_autofree char *reason = g_steal_pointer(&link->doomed);
    link->open = !link->open;
    if (link->open) {
        link->calls->opened(link->data);
        return;
    }
    link->client = (struct client){link->client.server, .notices = link->client.notices};
    link->client.notices->len = link->replies->len = 0;
    redisReaderFree(link->reader);
    link->reader = redisReaderCreate();
    timer_set(link->state_timer, RECONNECT_MS);
    link->calls->closed(link->data, reason ? reason : "it closed the connection");
    commands_fail(link);
}

/* The other end notices a moment later. */
void server_drop_clients(struct network *network, const struct redis_server *server, bool only_tracking)
{
    for (guint i = 0; i < network->clients->len; i++) {
        struct link *link = network->clients->pdata[i];
        if (link->client.server != server || !link->open || (only_tracking && !link->client.subscribed))
            continue;
        timer_within(link->state_timer, latency_ms(link));
        link->client.dropped = true;
        link->client.tracking = false;
        link->client.notices->len = 0;
        timer_clear(link->server_timer);
    }
}

static struct link *link_to(struct redis_server *server, const struct link_calls *calls, void *data)
{
    struct clock clock = loop_clock(NULL);
    struct link *link = g_new(struct link, 1);
    *link = (struct link){{server, .notices = g_string_new(NULL)},
                          calls,
                          data,
                          .replies = g_string_new(NULL),
                          .reader = redisReaderCreate(),
                          .state_timer = timer_new(clock, on_state_timer, link),
                          .server_timer = timer_new(clock, on_server_turn, link),
                          .reply_timer = timer_new(clock, on_replies, link)};
    g_ptr_array_add(current->clients, link);
    timer_set(link->state_timer, latency_ms(link));
    return link;
}

struct link *link_new(const struct link_options *options G_GNUC_UNUSED, const struct address *address,
                      const struct link_calls *calls, void *data)
{
    return link_to(&current->servers[address->port - FIRST_PORT], calls, data);
}

struct link *link_new_beside(const struct link *other, const struct link_calls *calls, void *data)
{
    return link_to(other->client.server, calls, data);
}

void link_free(struct link *link)
{
    link->open = false;
    commands_fail(link);
    g_ptr_array_remove(current->clients, link);
    timer_free(link->state_timer);
    timer_free(link->server_timer);
    timer_free(link->reply_timer);
    text_free(link->client.notices);
    text_free(link->replies);
    redisReaderFree(link->reader);
    g_free(link->doomed);
    g_free(link);
}

bool link_is_open(const struct link *link)
{
    return link->open && !link->doomed;
}

void link_reset(struct link *link, const char *reason)
{
    if (!link_is_open(link))
        return;
    link->doomed = g_strdup(reason);
    timer_set(link->state_timer, 0);
}

void link_send(struct link *link, const char *verb, uint32_t count G_GNUC_UNUSED, struct bytes args,
               reply_handler *handler, void *data)
{
    struct command command = {g_strdup(verb), g_string_new(NULL), handler, data};
    text_add(command.args, args);
    g_queue_push_tail(&link->unread, g_memdup2(&command, sizeof command));
    if (link->unread.length == 1 && !link->client.dropped)
        timer_set(link->server_timer, latency_ms(link));
}

void link_ask(struct link *link, reply_handler *handler, void *data, const char *verb, const struct bytes *args)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t count = args ? args_add(text, args) : 0;
    link_send(link, verb, count, text_from(text, 0), handler, data);
}

/* The simulated servers have one address each, always answer, and hang up on no command. */

void link_mark_healthy(struct link *link G_GNUC_UNUSED)
{
}

void link_refuse(struct link *link G_GNUC_UNUSED, const GPtrArray *verbs G_GNUC_UNUSED)
{
}

void link_set_fallbacks(struct link *link G_GNUC_UNUSED, const char *const *hosts G_GNUC_UNUSED)
{
}

bool link_has_fallen_back(const struct link *link G_GNUC_UNUSED)
{
    return false;
}

int64_t link_silence_ms(const struct link *link G_GNUC_UNUSED)
{
    return 0;
}
