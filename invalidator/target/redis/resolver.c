#include "invalidator/target/redis/resolver.h"

#include <glib.h>

struct resolution {
    char *host, *port;
    void (*done)(void *data, const struct addrinfo *found);
    void *data;
    struct addrinfo *_Atomic found;
};

static void resolution_run(struct task *task, void *pointer)
{
    struct resolution *r = pointer;
    struct addrinfo *found = NULL;
    if (getaddrinfo(r->host, r->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) == 0)
        r->found = found;
    task_wake(task);
}

/* The handler stops the task, which may free the resolution. */
static void resolution_woken(void *pointer)
{
    struct resolution *r = pointer;
    struct addrinfo *found = r->found;
    r->found = NULL;
    r->done(r->data, found);
    g_clear_pointer(&found, freeaddrinfo);
}

static void resolution_free(void *pointer)
{
    struct resolution *r = pointer;
    if (r->found)
        freeaddrinfo(r->found);
    g_free(r->host);
    g_free(r->port);
    g_free(r);
}

struct task *resolver_start(struct event_base *loop, const char *host, int port,
                            void (*done)(void *data, const struct addrinfo *found), void *data)
{
    static const struct task_calls calls = {"resolver", resolution_run, resolution_woken, resolution_free};
    struct resolution *r = g_new(struct resolution, 1);
    *r = (struct resolution){g_strdup(host), g_strdup_printf("%d", port), done, .data = data};
    return task_start(loop, &calls, r);
}
