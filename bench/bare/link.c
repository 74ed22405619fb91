#include "bench/bare/link.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

_Noreturn void give_up(const char *what, const char *why)
{
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static int port_parse(const char *text)
{
    guint64 port = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, 65535, &port, NULL))
        give_up(text, "not a port");
    return (int)port;
}

MYSQL *link_mysql(const char *port)
{
    MYSQL *mysql = mysql_init(NULL);
#ifndef LIBMARIADB
    /* Oracle's library would choose TLS, which no other contender pays for. */
    unsigned mode = SSL_MODE_DISABLED;
    mysql_options(mysql, MYSQL_OPT_SSL_MODE, &mode);
#endif
    if (!mysql_real_connect(mysql, "127.0.0.1", "root", "", "bench", (unsigned)port_parse(port), NULL, 0))
        give_up("MySQL", mysql_error(mysql));
    return mysql;
}

void link_query(MYSQL *mysql, const char *sql)
{
    if (mysql_query(mysql, sql))
        give_up(sql, mysql_error(mysql));
}

redisContext *link_redis(const char *port)
{
    redisContext *redis = redisConnect("127.0.0.1", port_parse(port));
    if (!redis || redis->err)
        give_up("Redis", redis ? redis->errstr : "out of memory");
    return redis;
}

void link_skip_reply(redisContext *redis)
{
    redisReply *reply = NULL;
    if (redisGetReply(redis, (void **)&reply) != REDIS_OK)
        give_up("Redis", redis->errstr);
    if (reply->type == REDIS_REPLY_ERROR)
        give_up("Redis", reply->str);
    freeReplyObject(reply);
}
