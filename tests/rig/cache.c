#include "tests/rig/cache.h"

#include <stdlib.h>
#include <string.h>

static bool is_error(const redisReply *reply, const char *code)
{
    return reply->type == REDIS_REPLY_ERROR && g_str_has_prefix(reply->str, code);
}

static bool connect_to(struct server *server)
{
    g_clear_pointer(&server->connection, redisFree);
    server->connection = redisConnectUnix(server->socket);
    if (server->connection->err) {
        g_clear_pointer(&server->connection, redisFree);
        return false;
    }
    redisSetTimeout(server->connection, (struct timeval){.tv_sec = DEADLINE_SECONDS});
    if (server->password)
        freeReplyObject(redisCommand(server->connection, "AUTH %s", server->password));
    return true;
}

bool redis_answers(struct server *server)
{
    const redisReply *reply = connect_to(server) ? rig_keep(redisCommand(server->connection, "PING")) : NULL;
    return reply && !is_error(reply, "LOADING");
}

static const redisReply *send_once(struct server *server, const char *format, va_list arguments)
{
    if (!server->connection)
        return NULL;
    va_list copy;
    va_copy(copy, arguments);
    const redisReply *reply = rig_keep(redisvCommand(server->connection, format, copy));
    va_end(copy);
    return reply;
}

static const redisReply *send_command(struct server *server, const char *format, va_list arguments)
{
    for (int hops = 0; hops < 16; hops++) {
        const redisReply *reply = send_once(server, format, arguments);
        /* A failover closes the connections of clients, and a new password locks them out. */
        if (!reply || (server->password && is_error(reply, "NOAUTH"))) {
            if (!connect_to(server))
                break;
            continue;
        }
        if (!is_error(reply, "MOVED ") && !is_error(reply, "ASK "))
            return reply;
        server = server_on_port((int)strtol(strrchr(reply->str, ':') + 1, NULL, 10));
        if (is_error(reply, "ASK ") && connect_to(server))
            freeReplyObject(redisCommand(server->connection, "ASKING"));
    }
    rig_fail("%s does not answer %s", server->process->name, format);
}

const redisReply *redis_try(struct server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const redisReply *reply = send_command(server, format, arguments);
    va_end(arguments);
    return reply;
}

const redisReply *redis(struct server *server, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const redisReply *reply = send_command(server, format, arguments);
    /* A node that was frozen or starved takes the others for dead until it has heard from them again. */
    for (gint64 deadline = deadline_in(DEADLINE_SECONDS); is_error(reply, "CLUSTERDOWN") && poll_again(deadline);)
        reply = send_command(server, format, arguments);
    va_end(arguments);
    if (reply->type == REDIS_REPLY_ERROR)
        rig_fail("%s answered %s with %s", server->process->name, format, reply->str);
    return reply;
}

const char *redis_info(struct server *server, const char *field)
{
    const char *label = text("\n%s:", field);
    const char *line = strstr(redis(server, "INFO all")->str, label);
    if (!line)
        return "";
    line += strlen(label);
    return text("%.*s", (int)strcspn(line, "\r"), line);
}

long redis_calls(struct server *server, const char *command)
{
    const char *statistics = redis_info(server, text("cmdstat_%s", command));
    return *statistics ? strtol(statistics + strlen("calls="), NULL, 10) : 0;
}

bool key_exists(struct server *server, const char *key)
{
    return redis(server, "EXISTS %s", key)->integer == 1;
}

void keys_fill(struct server *server, const char *const *keys)
{
    for (; *keys; keys++)
        redis(server, "SET %s cached", *keys);
}

void keys_expect_gone(struct server *server, const char *const *keys)
{
    for (; *keys; keys++)
        eventually(!key_exists(server, *keys), "%s is still cached", *keys);
}

void keys_expect_present(struct server *server, const char *const *keys)
{
    for (; *keys; keys++)
        if (!key_exists(server, *keys))
            rig_fail("%s was removed, but had to stay", *keys);
}

void keys_fill_range(struct server *server, const char *prefix, int first, int last)
{
    redis(server, "EVAL %s 0 %s %d %d",
          "for i = tonumber(ARGV[2]), tonumber(ARGV[3]) do redis.call('SET', ARGV[1] .. i, 'cached') end", prefix,
          first, last);
}

long keys_count(struct server *server, const char *glob)
{
    return (long)redis(server, "EVAL %s 0 %s", "return #redis.call('KEYS', ARGV[1])", glob)->integer;
}
