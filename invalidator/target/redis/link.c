#include "invalidator/target/redis/link.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/socket.h"
#include "base/timer.h"
#include "invalidator/target/redis/resolver.h"
#include "invalidator/target/redis/tls.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>

#include <sys/un.h>

enum { TIMEOUT_MS = 2500, FIRST_RETRY_MS = 20, MAX_RETRY_MS = 500, MAX_GATHER_MS = 20, RESOLVE_MS = 3000 };

enum link_state { LINK_CLOSED, LINK_CONNECTING, LINK_OPEN };

struct recipient {
    reply_handler *handler;
    void *data;
    bool refused; /* a PING was sent in its place, which keeps the replies in order */
};

struct link {
    const struct link_options *options;
    struct address *address;
    const struct link_calls *calls;
    void *data;

    enum link_state state;
    unsigned failures;
    char *doomed; /* why it is about to be closed */
    struct timer *timer;
    int64_t heard_ms;
    struct task *resolver;
    struct timer *resolve_timer;
    char **fallbacks;
    unsigned host_number; /* 0 for its own, else 1 more than an index into those */
    struct sockaddr_storage peer;
    const GPtrArray *refused;
    struct bufferevent *stream;
    redisReader *reader;
    GArray *recipients; /* a queue that starts at `answered` */
    guint answered;
    int wake_bytes;
    GString *unsent;
    struct event *flush;
};

static bool is_waiting(const struct link *link)
{
    return link->answered < link->recipients->len;
}

static void recipient_answer(struct link *link, const redisReply *reply)
{
    struct recipient recipient = g_array_index(link->recipients, struct recipient, link->answered++);
    if (link->answered * 2 >= link->recipients->len) {
        g_array_remove_range(link->recipients, 0, link->answered);
        link->answered = 0;
    }
    static char refusal[] = "ERR unknown command: the server hangs up on it, as some proxies do";
    if (recipient.handler)
        recipient.handler(recipient.data, reply && recipient.refused
                                              ? &(redisReply){.type = REDIS_REPLY_ERROR, .str = refusal}
                                              : reply);
}

static void connection_drop(struct link *link)
{
    link->state = LINK_CLOSED;
    link->unsent->len = 0;
    g_clear_pointer(&link->resolver, task_stop);
    timer_clear(link->resolve_timer);
    g_clear_pointer(&link->stream, bufferevent_free);
    g_clear_pointer(&link->reader, redisReaderFree);
}

static void link_close(struct link *link, const char *reason)
{
    g_autofree char *doomed = g_steal_pointer(&link->doomed);
    if (link->failures && link->fallbacks) /* the first try after a break is with the host that worked */
        link->host_number = (link->host_number + 1) % (1 + g_strv_length(link->fallbacks));
    connection_drop(link);
    timer_set(link->timer, backoff_ms(link->failures++, FIRST_RETRY_MS, MAX_RETRY_MS));
    link->calls->closed(link->data, doomed ? doomed : reason);
    while (is_waiting(link))
        recipient_answer(link, NULL);
}

void link_reset(struct link *link, const char *reason)
{
    if (link->state == LINK_CLOSED || link->doomed)
        return;
    link->doomed = g_strdup(reason);
    timer_set(link->timer, 0);
}

/*
 * In a flood, being woken for each reply costs both ends more than the reply does. So the kernel is asked to wait for
 * some of the bytes that are sure to come. Under TLS none are: the replies may be in a record that is nearly read.
 */
static void wake_level_set(struct link *link)
{
    enum { MIN_REPLY_BYTES = 3, MAX_GATHERED_REPLIES = 24 };
    /* Replies that come slowly must be heard, or they would count as silence. */
    bool gathering = !link->options->tls && clock_ms() - link->heard_ms < MAX_GATHER_MS;
    guint waiting = gathering ? link->recipients->len - link->answered : 0;
    int bytes = waiting < 4 ? 1 : MIN_REPLY_BYTES * (int)MIN(waiting - 1, MAX_GATHERED_REPLIES);
    if (bytes != link->wake_bytes)
        setsockopt(bufferevent_getfd(link->stream), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
    link->wake_bytes = bytes;
    if (bytes > 1)
        timer_within(link->timer, MAX_GATHER_MS);
}

/* Straight to the socket when nothing is queued: libevent would first ask the kernel whether it may write. */
static void on_flush(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *pointer)
{
    struct link *link = pointer;
    GString *unsent = link->unsent;
    if (!unsent->len)
        return;
    wake_level_set(link);
    bool direct = !link->options->tls && !evbuffer_get_length(bufferevent_get_output(link->stream));
    ssize_t sent = direct ? send(bufferevent_getfd(link->stream), unsent->str, unsent->len, MSG_NOSIGNAL) : 0;
    sent = MAX(sent, 0);
    if ((size_t)sent < unsent->len &&
        bufferevent_write(link->stream, unsent->str + sent, unsent->len - (size_t)sent) != 0)
        link_reset(link, "a command does not fit in memory");
    unsent->len = 0;
}

void link_send(struct link *link, const char *verb, uint32_t count, struct bytes args, reply_handler *handler,
               void *data)
{
    if (!is_waiting(link)) {
        link->heard_ms = clock_ms();
        timer_within(link->timer, TIMEOUT_MS);
    }
    if (!link->unsent->len)
        event_active(link->flush, EV_WRITE, 0);
    bool refused =
        link->refused && g_ptr_array_find_with_equal_func((GPtrArray *)link->refused, verb, g_str_equal, NULL);
    g_array_append_vals(link->recipients, &(struct recipient){handler, data, refused}, 1);
    if (refused) {
        verb = "PING";
        args.size = count = 0;
    }
    text_add_char(link->unsent, '*');
    text_add_number(link->unsent, (uint64_t)count + 1, 0);
    text_add(link->unsent, bytes_of_string("\r\n"));
    bulk_add(link->unsent, bytes_of_string(verb));
    text_add(link->unsent, args);
}

void link_ask(struct link *link, reply_handler *handler, void *data, const char *verb, const struct bytes *args)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t count = args ? args_add(text, args) : 0;
    link_send(link, verb, count, text_from(text, 0), handler, data);
}

static void on_readable(struct bufferevent *stream, void *pointer)
{
    struct link *link = pointer;
    struct evbuffer *input = bufferevent_get_input(stream);
    size_t size = evbuffer_get_length(input);
    if (redisReaderFeed(link->reader, (const char *)evbuffer_pullup(input, -1), size) != REDIS_OK)
        link_reset(link, "its reply does not fit in memory");
    evbuffer_drain(input, size);
    link->heard_ms = clock_ms();
    for (void *reply = NULL; !link->doomed; freeReplyObject(reply)) {
        if (redisReaderGetReply(link->reader, &reply) != REDIS_OK) {
            link_reset(link, "it does not speak the Redis protocol; check the port, and whether it needs rediss://");
            return;
        }
        if (!reply) {
            wake_level_set(link);
            return;
        }
        if (link->calls->message && link->calls->message(link->data, reply))
            continue;
        if (is_waiting(link))
            recipient_answer(link, reply);
        else
            link_reset(link, reply_is_error(reply, "") ? ((redisReply *)reply)->str
                                                       : "it sent a reply that was not asked for");
    }
}

/* Each step waits for the last: a command sent behind a failed SELECT would run in the wrong DB. */
static void on_login(void *pointer, const redisReply *reply)
{
    struct link *link = pointer;
    if (reply_is_error(reply, "")) {
        g_autofree char *problem = reply_problem(reply);
        g_autofree char *reason = g_strconcat(problem, "; check the user, the password and the DB number", NULL);
        link_reset(link, reason);
    } else if (reply && !is_waiting(link) && !link->doomed) {
        link->state = LINK_OPEN;
        link->calls->opened(link->data);
    }
}

static void login_send(struct link *link)
{
    const struct login *login = link->options->login;
    g_autofree char *password = login_password(login);
    g_autofree char *db = g_strdup_printf("%ld", link->options->db);
    if (login->user)
        link_ask(link, on_login, link, "AUTH", ARGS(TEXT(login->user), TEXT(password)));
    else if (password[0])
        link_ask(link, on_login, link, "AUTH", ARGS(TEXT(password)));
    if (link->options->db)
        link_ask(link, on_login, link, "SELECT", ARGS(TEXT(db)));
    if (!is_waiting(link))
        on_login(link, &(redisReply){.type = REDIS_REPLY_NIL});
}

static void on_event(struct bufferevent *stream, short what, void *pointer)
{
    struct link *link = pointer;
    int problem = errno;
    SSL *session = link->options->tls ? bufferevent_openssl_get_ssl(stream) : NULL;
    if (!(what & BEV_EVENT_CONNECTED)) {
        g_autofree char *tls = session ? tls_problem(session, bufferevent_get_openssl_error(stream)) : NULL;
        link_close(link, tls                                ? tls
                         : what & BEV_EVENT_EOF || !problem ? "it closed the connection"
                                                            : g_strerror(problem));
    } else if (session && link->options->checks_host &&
               !tls_peer_is(session, link->address->host, link->options->configured_host)) {
        link_close(
            link,
            "its TLS certificate is for another host name; use a name that the certificate has, or tls: verify_ca");
    } else {
        if (link->address->port)
            socket_tune(bufferevent_getfd(stream));
        login_send(link);
    }
}

static void socket_connect(struct link *link, const struct sockaddr *address, socklen_t size)
{
    const struct link_options *options = link->options;
    int flags = BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS;
    link->heard_ms = clock_ms();
    timer_within(link->timer, TIMEOUT_MS);
    if (options->tls)
        link->stream = bufferevent_openssl_socket_new(
            options->loop, -1, tls_session_new(options->tls, link->address->host), BUFFEREVENT_SSL_CONNECTING, flags);
    else
        link->stream = bufferevent_socket_new(options->loop, -1, flags);
    link->wake_bytes = 1;
    link->reader = redisReaderCreate();
    bufferevent_setcb(link->stream, on_readable, NULL, on_event, link);
    bufferevent_set_max_single_write(link->stream, 1 << 20);
    bufferevent_enable(link->stream, EV_READ);
    if (bufferevent_socket_connect(link->stream, address, (int)size) != 0)
        link_close(link, g_strerror(errno));
}

static bool is_peer(const struct link *link, const struct addrinfo *address)
{
    return memcmp(&link->peer, address->ai_addr, address->ai_addrlen) == 0;
}

/* The old server may stay writable when its name moves, and would go on taking our deletes. */
static void on_resolved_again(void *pointer, const struct addrinfo *found)
{
    struct link *link = pointer;
    const struct addrinfo *same = found;
    while (same && !is_peer(link, same))
        same = same->ai_next;
    if (found && !same)
        link_reset(link, "its host name now leads to another address");
    g_clear_pointer(&link->resolver, task_stop);
    timer_set(link->resolve_timer, RESOLVE_MS);
}

static const char *link_host(const struct link *link)
{
    return link->fallbacks && link->host_number ? link->fallbacks[link->host_number - 1] : link->address->host;
}

static void on_resolve_timer(void *pointer)
{
    struct link *link = pointer;
    link->resolver = resolver_start(link->options->loop, link_host(link), link->address->port, on_resolved_again, link);
}

static void on_resolved(void *pointer, const struct addrinfo *found)
{
    struct link *link = pointer;
    g_clear_pointer(&link->resolver, task_stop);
    if (!found) {
        link_close(link, "its host name does not resolve");
        return;
    }
    const struct addrinfo *choice = found;
    unsigned hosts = 1 + (link->fallbacks ? g_strv_length(link->fallbacks) : 0);
    for (unsigned i = 0; i < link->failures / hosts % 64; i++) /* each try takes the next address */
        choice = choice->ai_next ? choice->ai_next : found;
    memcpy(&link->peer, choice->ai_addr, choice->ai_addrlen);
    if (!g_hostname_is_ip_address(link_host(link)))
        timer_set(link->resolve_timer, RESOLVE_MS);
    socket_connect(link, choice->ai_addr, choice->ai_addrlen);
}

static void link_connect(struct link *link)
{
    link->state = LINK_CONNECTING;
    if (link->address->port) {
        link->resolver = resolver_start(link->options->loop, link_host(link), link->address->port, on_resolved, link);
        return;
    }
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    g_strlcpy(path.sun_path, link->address->host, sizeof path.sun_path);
    socket_connect(link, (struct sockaddr *)&path, sizeof path);
}

static void on_timer(void *pointer)
{
    struct link *link = pointer;
    int64_t idle_ms = clock_ms() - link->heard_ms, left_ms = TIMEOUT_MS - idle_ms;
    bool expecting = link->state == LINK_CONNECTING || is_waiting(link);
    if (link->state == LINK_CLOSED)
        link_connect(link);
    else if (link->doomed || (expecting && left_ms <= 0))
        link_close(link, "it does not answer");
    else if (expecting)
        timer_set(link->timer, left_ms);
    else if (idle_ms >= KEEPALIVE_MS)
        link_ask(link, NULL, NULL, "PING", NULL);
    else
        timer_set(link->timer, KEEPALIVE_MS - idle_ms);
    if (link->stream)
        wake_level_set(link);
}

struct link *link_new(const struct link_options *options, const struct address *address, const struct link_calls *calls,
                      void *data)
{
    struct link *link = g_new(struct link, 1);
    *link = (struct link){.options = options,
                          .address = address_new(address->host, address->port),
                          .calls = calls,
                          .data = data,
                          .timer = timer_new(loop_clock(options->loop), on_timer, link),
                          .resolve_timer = timer_new(loop_clock(options->loop), on_resolve_timer, link)};
    link->recipients = g_array_new(FALSE, FALSE, sizeof(struct recipient));
    link->unsent = g_string_new(NULL);
    link->flush = event_new(options->loop, -1, 0, on_flush, link);
    timer_set(link->timer, 0);
    return link;
}

struct link *link_new_beside(const struct link *other, const struct link_calls *calls, void *data)
{
    struct link *link = link_new(other->options, other->address, calls, data);
    link->fallbacks = g_strdupv(other->fallbacks);
    link->host_number = other->host_number;
    return link;
}

void link_free(struct link *link)
{
    connection_drop(link);
    while (is_waiting(link))
        recipient_answer(link, NULL);
    event_free(link->flush);
    timer_free(link->timer);
    timer_free(link->resolve_timer);
    g_strfreev(link->fallbacks);
    g_array_unref(link->recipients);
    text_free(link->unsent);
    address_free(link->address);
    g_free(link->doomed);
    g_free(link);
}

bool link_is_open(const struct link *link)
{
    return link->state == LINK_OPEN && !link->doomed;
}

void link_mark_healthy(struct link *link)
{
    link->failures = 0;
}

void link_refuse(struct link *link, const GPtrArray *verbs)
{
    link->refused = verbs && verbs->len ? verbs : NULL;
}

void link_set_fallbacks(struct link *link, const char *const *hosts)
{
    if (link->fallbacks && g_strv_equal((const char *const *)link->fallbacks, hosts))
        return;
    if (link->host_number)
        link_reset(link, "its address has changed");
    link->host_number = 0;
    g_strfreev(link->fallbacks);
    link->fallbacks = g_strdupv((char **)hosts);
}

bool link_has_fallen_back(const struct link *link)
{
    return link->host_number;
}

int64_t link_silence_ms(const struct link *link)
{
    return is_waiting(link) ? clock_ms() - link->heard_ms : 0;
}
