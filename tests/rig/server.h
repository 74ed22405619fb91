/* Real servers, started by tests/servers.sh. The rig itself talks to them through their unix sockets. */
#pragma once

#include <hiredis/hiredis.h>
#include <mysql.h>

#include "tests/rig/process.h"

struct server {
    const char *kind; /* as tests/servers.sh names it */
    const char *dir;
    const char *socket;
    int port;
    int second_port;      /* a Cluster node's bus, or Kafka's controller */
    const char *address;  /* 127.0.0.1:PORT */
    const char *options;  /* shell words; a restart uses what is here then */
    const char *password; /* set it to have the rig AUTH to a Redis */
    bool spoiled;         /* set it after changing a shared server for good, and the next case gets a new one */
    struct process *process;
    MYSQL *session;
    redisContext *connection;
};

/* Starts a server for this case and waits until it answers. Skips the case if that kind is not installed.
 * `options` may be NULL. Kafka's controller port and the bus port after Redis's `--cluster` are filled in. */
struct server *server_start(const char *kind, const char *options);
/* The same in two steps, so that several start side by side. */
struct server *server_launch(const char *kind, const char *options);
void server_await(struct server *server);

void server_stop(struct server *server);
void server_kill(struct server *server);
/* Starts it again on its folder and port, after a clean stop if it is running. */
void server_restart(struct server *server);
/* SIGSTOP and SIGCONT. */
void server_freeze(struct server *server);
void server_thaw(struct server *server);

bool server_is(const struct server *server, const char *kind);
/* Of any version. */
bool server_is_mariadb(const struct server *server);
/* The server that the rig started on this port. */
struct server *server_on_port(int port);
/* A folder of certificates, as `tests/servers.sh certs` describes it. */
const char *certs(void);

/* For the scenario runner. A server that later cases get too, if they ask for the same; it ends the one that
 * `previous` names if that does not fit. */
struct server *server_share(struct server *previous, const char *kind, const char *options);
/* For the scenario runner. Ends the servers of this case, spoiled ones, and with `all` the rest. */
void servers_end_case(bool all);
