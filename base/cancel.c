#include "base/cancel.h"

#include "base/lock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

struct cancel {
    GMutex lock;
    GCond changed;
    atomic_bool requested;
    /* A library may close its socket at any time, and the number be reused, so we hold a duplicate. */
    GArray *sockets;
};

struct held_socket {
    int fd, duplicate;
};

struct cancel *cancel_new(void)
{
    struct cancel *cancel = g_new0(struct cancel, 1);
    cancel->sockets = g_array_new(FALSE, FALSE, sizeof(struct held_socket));
    return cancel;
}

void cancel_free(struct cancel *cancel)
{
    g_array_unref(cancel->sockets);
    g_free(cancel);
}

void cancel_request(struct cancel *cancel)
{
    LOCK_FOR_BLOCK(&cancel->lock);
    cancel->requested = true;
    for (guint i = 0; i < cancel->sockets->len; i++)
        shutdown(g_array_index(cancel->sockets, struct held_socket, i).duplicate, SHUT_RDWR);
    g_cond_broadcast(&cancel->changed);
}

bool cancel_requested(struct cancel *cancel)
{
    return cancel && cancel->requested;
}

bool cancel_sleep(struct cancel *cancel, int64_t ms)
{
    if (!cancel) {
        g_usleep((gulong)ms * 1000);
        return true;
    }
    int64_t deadline = g_get_monotonic_time() + ms * 1000;
    LOCK_FOR_BLOCK(&cancel->lock);
    while (!cancel->requested && g_cond_wait_until(&cancel->changed, &cancel->lock, deadline))
        continue;
    return !cancel->requested;
}

void cancel_watch(struct cancel *cancel, int fd)
{
    if (!cancel)
        return;
    LOCK_FOR_BLOCK(&cancel->lock);
    struct held_socket socket = {fd, fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    g_array_append_val(cancel->sockets, socket);
    if (cancel->requested)
        shutdown(fd, SHUT_RDWR);
}

void cancel_forget(struct cancel *cancel, int fd)
{
    if (!cancel)
        return;
    LOCK_FOR_BLOCK(&cancel->lock);
    for (guint i = 0; i < cancel->sockets->len; i++) {
        if (g_array_index(cancel->sockets, struct held_socket, i).fd == fd) {
            close(g_array_index(cancel->sockets, struct held_socket, i).duplicate);
            g_array_remove_index(cancel->sockets, i);
            return;
        }
    }
}
