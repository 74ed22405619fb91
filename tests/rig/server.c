#include "tests/rig/server.h"

#include <string.h>
#include <unistd.h>

#include "tests/rig/cache.h"
#include "tests/rig/database.h"

/* The first start of a MySQL version also initialises its data. */
#define START_SECONDS 180
#define NOT_INSTALLED 77

static GList *servers;

bool server_is(const struct server *server, const char *kind)
{
    return strcmp(server->kind, kind) == 0;
}

bool server_is_mariadb(const struct server *server)
{
    return g_str_has_prefix(server->kind, "mariadb");
}

static void spawn(struct server *server)
{
    const char *const *argv =
        LIST(source_path("tests/servers.sh"), server->kind, server->dir, text("%d", server->port));
    if (server_is(server, "kafka"))
        argv = list_join(argv, LIST(text("%d", server->second_port)));
    for (const char *const *option = list_parse(server->options); *option; option++) {
        bool cluster = strcmp(*option, "--cluster") == 0;
        argv = list_join(argv, LIST(*option, cluster ? text("%d", server->second_port) : NULL));
    }
    server->process = process_start(text("%s at %s", server->kind, server->address), argv);
}

struct server *server_launch(const char *kind, const char *options)
{
    struct server *server = rig_keep(g_new0(struct server, 1));
    server->kind = kind;
    server->dir = folder_new(kind);
    server->socket = text("%s/socket", server->dir);
    server->port = port_reserve();
    server->second_port = port_reserve();
    server->address = text("127.0.0.1:%d", server->port);
    server->options = options ? options : "";
    spawn(server);
    servers = g_list_prepend(servers, server);
    return server;
}

static bool answers(struct server *server)
{
    if (!process_running(server->process)) {
        if (server->process->status == NOT_INSTALLED)
            rig_skip(text("%s is not installed", server->kind));
        rig_fail("%s ended with status %d", server->process->name, server->process->status);
    }
    if (g_str_has_prefix(server->kind, "mysql") || server_is_mariadb(server))
        return database_answers(server);
    if (!server_is(server, "kafka"))
        return redis_answers(server);
    int fd = port_connect(server->port);
    return fd >= 0 && close(fd) == 0;
}

void server_await(struct server *server)
{
    eventually_within(START_SECONDS, answers(server), "%s does not answer", server->process->name);
}

struct server *server_start(const char *kind, const char *options)
{
    struct server *server = server_launch(kind, options);
    server_await(server);
    return server;
}

static void disconnect(struct server *server)
{
    g_clear_pointer(&server->session, mysql_close);
    g_clear_pointer(&server->connection, redisFree);
}

void server_stop(struct server *server)
{
    disconnect(server);
    process_stop(server->process);
}

void server_kill(struct server *server)
{
    process_kill(server->process);
    disconnect(server);
}

void server_restart(struct server *server)
{
    if (process_running(server->process))
        server_stop(server);
    disconnect(server);
    spawn(server);
    server_await(server);
}

void server_freeze(struct server *server)
{
    server->spoiled = true;
    process_signal(server->process, SIGSTOP);
}

void server_thaw(struct server *server)
{
    process_signal(server->process, SIGCONT);
}

struct server *server_on_port(int port)
{
    for (GList *item = servers; item; item = item->next)
        if (((struct server *)item->data)->port == port)
            return item->data;
    rig_fail("the rig has no server on port %d", port);
}

const char *certs(void)
{
    static const char *folder;
    if (!folder) {
        const char *made = folder_new("certs");
        assert_int_equal(process_run(LIST(source_path("tests/servers.sh"), "certs", made)).status, 0);
        folder = made;
    }
    return folder;
}

static void discard(struct server *server)
{
    if (process_running(server->process))
        process_kill(server->process);
    disconnect(server);
    folder_remove(server->dir);
    servers = g_list_remove(servers, server);
}

struct server *server_share(struct server *previous, const char *kind, const char *options)
{
    if (previous && g_list_find(servers, previous)) {
        if (server_is(previous, kind) && strcmp(previous->options, options) == 0)
            return previous;
        discard(previous);
    }
    struct server *server = server_start(kind, options);
    server->process->shared = true;
    return server;
}

void servers_end_case(bool all)
{
    for (GList *item = servers, *next = NULL; item; item = next) {
        struct server *server = item->data;
        next = item->next;
        if (all || server->spoiled || !server->process->shared || !process_running(server->process))
            discard(server);
        else
            disconnect(server);
    }
}
