/* SQL as root, in utf8mb4. A string may hold several statements; an error fails the case. */
#pragma once

#include "tests/rig/server.h"

#define MYSQL_ACCOUNT "unstale"
#define MYSQL_ACCOUNT_PASSWORD "s3cret-of-unstale"
#define GTID_OPTIONS "--gtid-mode=ON --enforce-gtid-consistency=ON"

/* Runs on the server's own session, which lasts until the case ends or the server stops.
 * Returns the first value of the last result: "" without a row, "NULL" for a NULL. */
const char *database_sql(struct server *server, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* One named column of the first row, for SHOW statements. NULL if there is no such row or column. */
const char *database_field(struct server *server, const char *query, const char *column);

/* Another session, for the caller to mysql_close(). */
MYSQL *session_open(struct server *server);
const char *session_sql(MYSQL *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Drops every database and the binlog; creates `shop`, and unstale's account with all the grants it can use. */
void database_prepare(struct server *server);
/* Only the creating. */
void database_create_shop(struct server *server);
/* The end of the binlog, as FILE:POS. */
const char *database_position(struct server *server);
/* The GTIDs that it has committed. */
const char *database_gtids(struct server *server);
/* Rotates the binlog and purges every earlier file. */
void database_purge(struct server *server);
/* RESET MASTER, however the server spells it. */
void database_reset_binlog(struct server *server);

/* Replication by GTID. MySQL needs GTID_OPTIONS on both; 5.7 and MariaDB need --log-slave-updates to pass it on. */
void database_follow(struct server *replica, struct server *source, int delay_seconds);
void database_unfollow(struct server *replica);
void database_catch_up(struct server *replica, struct server *source);

bool database_answers(struct server *server);
