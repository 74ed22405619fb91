#include "cli/status/control.h"

#include "base/clock.h"
#include "invalidator/sidecar/waiter.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_REQUEST_BYTES = 64, SHOW_MS = 500 };

struct control {
    struct service *service;
    struct sidecar *sidecar;
    struct evconnlistener *listener;
    GPtrArray *clients;
    int folder;
};

struct client {
    struct control *control;
    struct bufferevent *stream;
    struct waiter *waiter;
};

/* By way of the open folder, since its path may be longer than a socket's can be. */
static struct sockaddr_un socket_address(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control", folder);
    return address;
}

static void client_free(void *pointer)
{
    struct client *client = pointer;
    g_clear_pointer(&client->waiter, waiter_free);
    bufferevent_free(client->stream);
    g_free(client);
}

static void on_written(struct bufferevent *stream G_GNUC_UNUSED, void *client)
{
    g_ptr_array_remove(((struct client *)client)->control->clients, client);
}

static void on_event(struct bufferevent *stream, short what G_GNUC_UNUSED, void *client)
{
    on_written(stream, client);
}

static void client_answer(struct client *client, json_t *taken)
{
    json_auto_t *answer = taken;
    g_autofree char *text = json_dumps(answer, JSON_COMPACT);
    bufferevent_setcb(client->stream, NULL, on_written, on_event, client);
    bufferevent_write(client->stream, text, strlen(text));
}

static void on_settled(void *client, const char *refusal)
{
    client_answer(client, json_pack("{ss?}", "refusal", refusal));
}

static void on_readable(struct bufferevent *stream, void *pointer)
{
    struct client *client = pointer;
    struct control *control = client->control;
    g_autofree char *line = evbuffer_readln(bufferevent_get_input(stream), NULL, EVBUFFER_EOL_LF);
    if (line && g_str_equal(line, "status"))
        client_answer(client, control->service->report(control->service->data));
    else if (line && g_str_equal(line, "compare-schema"))
        client_answer(client, json_pack("{sb}", "started", sidecar_compare_schema(control->sidecar)));
    else if (line && g_str_equal(line, "wait") && !client->waiter)
        client->waiter = waiter_new(control->sidecar, on_settled, client);
    else if (line || evbuffer_get_length(bufferevent_get_input(stream)) > MAX_REQUEST_BYTES)
        on_written(stream, client);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address G_GNUC_UNUSED,
                      int size G_GNUC_UNUSED, void *control)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        control, bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE), NULL};
    g_ptr_array_add(client->control->clients, client);
    bufferevent_setcb(client->stream, on_readable, NULL, on_event, client);
    bufferevent_enable(client->stream, EV_READ);
}

struct control *control_start(struct service *service, struct sidecar *sidecar, GError **error)
{
    const char *path = sidecar->rules->settings->state_dir;
    struct control *control = g_new(struct control, 1);
    *control = (struct control){.service = service,
                                .sidecar = sidecar,
                                .clients = g_ptr_array_new_with_free_func(client_free),
                                .folder = open(path, O_PATH | O_CLOEXEC)};
    struct sockaddr_un address = socket_address(control->folder);
    unlink(address.sun_path);
    mode_t mask = umask(0177);
    control->listener =
        evconnlistener_new_bind(service->loop, on_accept, control, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, -1,
                                (struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (control->listener)
        return control;
    fail(error, ERROR_FAILED, "cannot make the socket %s/control: %s", path, g_strerror(errno));
    control_stop(control);
    return NULL;
}

void control_stop(struct control *control)
{
    g_ptr_array_unref(control->clients);
    g_clear_pointer(&control->listener, evconnlistener_free);
    unlinkat(control->folder, "control", 0);
    close(control->folder);
    g_free(control);
}

/* False if the time runs out first. */
static bool answer_await(int fd, int64_t timeout_ms, void (*show)(const char *state_dir), const char *state_dir)
{
    for (int64_t deadline_ms = clock_ms() + timeout_ms; clock_ms() < deadline_ms; show(state_dir))
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)CLAMP(deadline_ms - clock_ms(), 0, SHOW_MS)) > 0)
            return true;
    return false;
}

json_t *control_ask(const char *state_dir, const char *request, int64_t timeout_ms, GError **error)
{
    return control_ask_showing(state_dir, request, timeout_ms, NULL, error);
}

json_t *control_ask_showing(const char *state_dir, const char *request, int64_t timeout_ms,
                            void (*show)(const char *state_dir), GError **error)
{
    int folder = open(state_dir, O_PATH | O_CLOEXEC),
        fd = folder < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = socket_address(folder);
    struct timeval timeout = clock_interval(MAX(timeout_ms, 1));
    bool asked = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                 setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                 connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && dprintf(fd, "%s\n", request) > 0;
    int problem = errno;
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[8192];
    ssize_t size = asked && show && !answer_await(fd, timeout_ms, show, state_dir) ? -1 : 0;
    while (asked && size >= 0 && (size = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(text, buffer, size);
    json_t *answer = json_loadb(text->str, text->len, 0, NULL);
    if (!asked && problem == EACCES)
        fail(error, ERROR_FAILED, "cannot open %s; run this as root or as the sidecar's user", state_dir);
    else if (!asked)
        fail(error, ERROR_FAILED,
             "unstale is not running with the state folder %s; start it, or name its settings with -c", state_dir);
    else if (!answer)
        fail(error, size < 0 ? ERROR_DOWN : ERROR_FAILED, "%s",
             size < 0 ? "unstale is running, but does not answer" : "unstale stopped before it answered");
    if (fd >= 0)
        close(fd);
    if (folder >= 0)
        close(folder);
    return answer;
}
