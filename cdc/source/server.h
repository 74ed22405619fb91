#pragma once

/* A connected server: what it is, and where its log stands. Blocking, for one thread. */

#include "cdc/schema/catalog.h"
#include "cdc/source/connection.h"

enum cluster_kind { CLUSTER_NONE, CLUSTER_GALERA, CLUSTER_GROUP_REPLICATION };

struct server {
    struct connection *connection;
    /* Names its binlog: MySQL's server_uuid, MariaDB's server_id, or for MariaDB's Galera "cluster/node". */
    char *id;
    char *version, *binlog_format, *row_metadata;
    char *time_zone; /* "UTC" for a system zone that is */
    bool mariadb, log_bin, read_only, fold_case, logs_replicated;
    bool partial_images; /* binlog_row_image is not FULL */
    bool gtids;          /* it numbers transactions as the other servers do */
    bool rds;            /* Amazon RDS or Aurora, which have no my.cnf */
    enum cluster_kind cluster;
    struct gtid_scope scope; /* the GTIDs that positions keep */
    int64_t expiry_s;        /* of binlog files, by its variables; 0: never */
    unsigned version_id;     /* 80402 */
    uint32_t server_id, domain_id;

    /* Which tables the server is read for: the ruled ones, or all zero; and their catalog, or NULL until it is needed.
     */
    struct table_filter ruled;
    struct catalog *catalog;
};

struct server *server_open(const struct mysql_settings *settings, const struct address *address, unsigned timeout_s,
                           struct cancel *cancel, GError **error);
/* Reads its variables again. After an error it can only be closed. */
bool server_refresh(struct server *server, GError **error);
void server_close(struct server *server);
typedef struct server Server;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_close)

/* Rows that have none mean that the binlog is off, or that the server is no replica. */
struct result *server_log_status(struct server *server, GError **error);
struct result *server_replica_status(struct server *server, GError **error);
/* A column of the latter, by its name since 8.0.22. */
const char *replica_status_field(const struct result *status, const char *name);
/* How long it keeps its binlog: 0 for ever, or -1 if this user may not know. */
int64_t server_retention_s(struct server *server);
/* How to change server variables such as "log_bin=binlog" for good, as the end of a sentence. */
char *server_setting_advice(const struct server *server, const char *settings);

/* The end of the log. Its last transactions may not be visible yet. */
struct position *server_head(struct server *server, GError **error);
/* MariaDB only: how much of the log a new transaction would see, without GTIDs. */
struct position *server_snapshot(struct server *server, GError **error);
/* Where to start so that no later commit is missed. */
struct position *server_present(struct server *server, GError **error);
/* What it has applied, from any origin; NULL with no error if it has no GTIDs. */
struct gtid_set *server_executed(struct server *server, GError **error);
/* Transactions that it has, but cannot send: purged, or applied as a replica without logging them. It needs GTIDs. */
struct gtid_set *server_unlogged(struct server *server, GError **error);
/* Whether these, from server_unlogged, include one that a stream at `read`, which must have GTIDs, has missed. */
bool server_unlogged_is_gap(const struct server *server, const struct gtid_set *unlogged, const struct position *read);
/* The value of an SQL expression of ours, within the server's scope. */
struct gtid_set *server_gtids(struct server *server, const char *expression, GError **error);

struct log_file {
    char *name;
    uint64_t size;
};
/* struct log_file, oldest first. */
GArray *server_logs(struct server *server, GError **error);
