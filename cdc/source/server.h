#pragma once

/* A connected server: what it is, and where its log stands. Blocking, for one thread. */

#include "cdc/position.h"
#include "cdc/source/connection.h"

struct server {
    struct connection *connection;
    char *id; /* MySQL's server_uuid; MariaDB has only its server_id */
    char *version, *binlog_format;
    char *time_zone; /* "UTC" for a system zone that is */
    bool mariadb, log_bin, gtids, read_only, fold_case, logs_replicated;
    int64_t retention_s; /* 0: for ever */
    unsigned version_id; /* 80402 */
};

enum { QUERY_TIMEOUT_S = 30, PROBE_TIMEOUT_S = 5 };

struct server *server_open(const struct mysql_settings *settings, const struct address *address, unsigned timeout_s,
                           struct cancel *cancel, GError **error);
/* Of mysql.hosts, the one to read from. `read` is how far we are, or NULL. */
struct server *server_choose(const struct mysql_settings *settings, const struct position *read, struct cancel *cancel,
                             GError **error);
void server_close(struct server *server);
typedef struct server Server;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_close)

/* Rows that have none mean that the binlog is off, or that the server is no replica. */
struct result *server_log_status(struct server *server, GError **error);
struct result *server_replica_status(struct server *server, GError **error);
/* A column of the latter, by its name since 8.0.22. */
const char *replica_status_field(const struct result *status, const char *name);
/* Whether it is applying another server's log. */
bool server_follows(struct server *server);

/* The end of the log. Its last transactions may not be visible yet. */
struct position *server_head(struct server *server, GError **error);
/* MariaDB only: how much of the log a new transaction would see, without GTIDs. */
struct position *server_snapshot(struct server *server, GError **error);
/* Where to start so that no later commit is missed. */
struct position *server_present(struct server *server, GError **error);
/* What it has applied, from any origin; NULL with no error if it has no GTIDs. */
struct gtid_set *server_executed(struct server *server, GError **error);
/* The value of an SQL expression of ours. */
struct gtid_set *server_gtids(struct server *server, const char *expression, GError **error);

struct log_file {
    char *name;
    uint64_t size;
};
/* struct log_file, oldest first. */
GArray *server_logs(struct server *server, GError **error);
