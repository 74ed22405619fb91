/* What the bare clients share: connections on loopback, and giving up. */
#pragma once

#include <hiredis/hiredis.h>
#include <mysql.h>

_Noreturn void give_up(const char *what, const char *why);

/* Each of these exits on failure: a measurement with an error in it is worth nothing. */
MYSQL *link_mysql(const char *port);
void link_query(MYSQL *mysql, const char *sql);
redisContext *link_redis(const char *port);
void link_skip_reply(redisContext *redis);
