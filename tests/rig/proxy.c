#include "tests/rig/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define TRANSCRIPT_BYTES 65536

enum mode { PASS, REFUSE, SILENT };
enum fault { CUT, STALL, CORRUPT };

struct proxy {
    int port;
    int listener;
    GThread *acceptor;

    GMutex lock; /* guards the rest, and `silent` and `transcript` of each link */
    int target_port;
    enum mode mode;
    GList *links;
    const char *marker;
    enum fault fault;
    const char *rewrite_from, *rewrite_to;
    gint64 max_idle_us;
};

/* One connection, owned by its own thread. */
struct link {
    struct proxy *proxy;
    int client;
    int server;
    bool silent;
    GString *transcript;
    gint64 active_us;
};

static GList *proxies;

/* Applies the armed fault to what the server sent. False if the link is to close after `*size` bytes. */
static bool tamper(struct link *link, char *data, ssize_t *size)
{
    struct proxy *proxy = link->proxy;
    char *from =
        proxy->rewrite_from ? memmem(data, (size_t)*size, proxy->rewrite_from, strlen(proxy->rewrite_from)) : NULL;
    for (size_t i = 0; from && proxy->rewrite_to[i]; i++)
        from[i] = proxy->rewrite_to[i];
    char *found = proxy->marker ? memmem(data, (size_t)*size, proxy->marker, strlen(proxy->marker)) : NULL;
    if (!found)
        return true;
    if (proxy->fault == CORRUPT)
        found[strlen(proxy->marker) - 1] ^= 1;
    else
        *size = found - data;
    link->silent = proxy->fault == STALL;
    proxy->marker = NULL;
    return proxy->fault != CUT;
}

/* False when the link is over. */
static bool forward(struct link *link, struct pollfd *from, int to)
{
    char data[65536];
    ssize_t size = read(from->fd, data, sizeof data);
    bool open = size > 0;

    g_mutex_lock(&link->proxy->lock);
    gint64 now_us = g_get_monotonic_time();
    link->silent |= link->proxy->max_idle_us && now_us - link->active_us > link->proxy->max_idle_us;
    link->active_us = now_us;
    bool silent = link->silent;
    if (open && !silent && from->fd == link->server)
        open = tamper(link, data, &size);
    if (open && from->fd == link->client && link->transcript->len < TRANSCRIPT_BYTES)
        g_string_append_len(link->transcript, data, size);
    g_mutex_unlock(&link->proxy->lock);

    if (silent && !open && from->fd == link->server) {
        /* A silent link does not even tell that the server has gone. */
        from->fd = -1;
        return true;
    }
    return (silent || size <= 0 || send(to, data, (size_t)size, MSG_NOSIGNAL) == size) && open;
}

static void *run_link(void *argument)
{
    struct link *link = argument;
    struct pollfd ends[] = {{.fd = link->client, .events = POLLIN}, {.fd = link->server, .events = POLLIN}};
    for (int i = 0; i < 2; i++)
        setsockopt(ends[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    while (poll(ends, 2, -1) > 0 && (!ends[0].revents || forward(link, &ends[0], link->server)) &&
           (!ends[1].revents || forward(link, &ends[1], link->client)))
        continue;

    g_mutex_lock(&link->proxy->lock);
    link->proxy->links = g_list_remove(link->proxy->links, link);
    g_mutex_unlock(&link->proxy->lock);
    close(link->client);
    close(link->server);
    g_string_free(link->transcript, TRUE);
    g_free(link);
    return NULL;
}

static void *run_acceptor(void *argument)
{
    struct proxy *proxy = argument;
    int client = -1;
    while ((client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
        g_mutex_lock(&proxy->lock);
        int server = proxy->mode == REFUSE ? -1 : port_connect(proxy->target_port);
        if (server >= 0) {
            struct link *link = g_new(struct link, 1);
            *link =
                (struct link){proxy, client, server, proxy->mode == SILENT, g_string_new(NULL), g_get_monotonic_time()};
            proxy->links = g_list_prepend(proxy->links, link);
            g_thread_unref(g_thread_new("link", run_link, link));
        } else {
            close(client);
        }
        g_mutex_unlock(&proxy->lock);
    }
    return NULL;
}

struct proxy *proxy_start(const struct server *server)
{
    struct proxy *proxy = rig_keep(g_new0(struct proxy, 1));
    g_mutex_init(&proxy->lock);
    proxy->target_port = server->port;
    proxy->port = port_reserve();
    proxy->listener = port_listen(proxy->port);
    proxy->acceptor = g_thread_new("proxy", run_acceptor, proxy);
    proxies = g_list_prepend(proxies, proxy);
    return proxy;
}

int proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

static void set_mode(struct proxy *proxy, enum mode mode)
{
    g_mutex_lock(&proxy->lock);
    proxy->mode = mode;
    for (GList *item = proxy->links; item; item = item->next) {
        struct link *link = item->data;
        link->silent |= mode == SILENT;
        if (mode == REFUSE) {
            shutdown(link->client, SHUT_RDWR);
            shutdown(link->server, SHUT_RDWR);
        }
    }
    g_mutex_unlock(&proxy->lock);
}

void proxy_cut(struct proxy *proxy)
{
    set_mode(proxy, REFUSE);
}

void proxy_silence(struct proxy *proxy)
{
    set_mode(proxy, SILENT);
}

void proxy_resume(struct proxy *proxy)
{
    set_mode(proxy, PASS);
}

void proxy_redirect(struct proxy *proxy, const struct server *server)
{
    proxy_cut(proxy);
    g_mutex_lock(&proxy->lock);
    proxy->target_port = server->port;
    g_mutex_unlock(&proxy->lock);
    proxy_resume(proxy);
}

static void arm(struct proxy *proxy, const char *marker, enum fault fault)
{
    g_mutex_lock(&proxy->lock);
    proxy->marker = marker;
    proxy->fault = fault;
    g_mutex_unlock(&proxy->lock);
}

void proxy_cut_at(struct proxy *proxy, const char *marker)
{
    arm(proxy, marker, CUT);
}

void proxy_silence_at(struct proxy *proxy, const char *marker)
{
    arm(proxy, marker, STALL);
}

void proxy_corrupt_at(struct proxy *proxy, const char *marker)
{
    arm(proxy, marker, CORRUPT);
}

void proxy_rewrite(struct proxy *proxy, const char *from, const char *to)
{
    assert_int_equal(strlen(from), strlen(to));
    g_mutex_lock(&proxy->lock);
    proxy->rewrite_from = from;
    proxy->rewrite_to = to;
    g_mutex_unlock(&proxy->lock);
}

void proxy_drop_idle(struct proxy *proxy, int idle_ms)
{
    g_mutex_lock(&proxy->lock);
    proxy->max_idle_us = (gint64)idle_ms * 1000;
    g_mutex_unlock(&proxy->lock);
}

bool proxy_armed(struct proxy *proxy)
{
    g_mutex_lock(&proxy->lock);
    bool armed = proxy->marker != NULL;
    g_mutex_unlock(&proxy->lock);
    return armed;
}

const GString *proxy_transcript(struct proxy *proxy, const char *marker)
{
    GString *found = NULL;
    g_mutex_lock(&proxy->lock);
    for (GList *item = proxy->links; item && !found; item = item->next) {
        const GString *sent = ((struct link *)item->data)->transcript;
        if (memmem(sent->str, sent->len, marker, strlen(marker)))
            found = rig_keep(g_string_new_len(sent->str, (gssize)sent->len));
    }
    g_mutex_unlock(&proxy->lock);
    return found;
}

static void end_proxy(void *argument)
{
    struct proxy *proxy = argument;
    proxy_cut(proxy);
    shutdown(proxy->listener, SHUT_RDWR);
    g_thread_join(proxy->acceptor);
    close(proxy->listener);
}

void proxies_end_case(void)
{
    g_list_free_full(g_steal_pointer(&proxies), end_proxy);
}
