#include "tests/torture/client.h"

enum { REDIS_TIMEOUT_US = 100000, PAUSE_AFTER_ERROR_US = 20000 };

/* There is no read timeout: a statement given up on could still commit, after the writers were thought quiet. */
static gint64 execute(MYSQL **session, const struct server *server, const char *statement)
{
    if (!*session) {
        *session = mysql_init(NULL);
        if (!mysql_real_connect(*session, "localhost", "root", "", "shop", 0, server->socket, 0))
            return -1;
    }
    if (mysql_query(*session, statement))
        return -1;
    if (mysql_field_count(*session) == 0)
        return (gint64)mysql_affected_rows(*session);
    MYSQL_RES *result = mysql_store_result(*session);
    if (!result)
        return -1;
    MYSQL_ROW row = mysql_fetch_row(result);
    gint64 value = row ? g_ascii_strtoll(row[0], NULL, 10) : 0;
    mysql_free_result(result);
    return value;
}

gint64 client_sql(struct client *client, int database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *statement = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    MYSQL **session = &client->sessions[database];
    gint64 value = execute(session, client->world->databases[database], statement);
    client->error = mysql_errno(*session);
    if (value < 0) {
        g_clear_pointer(session, mysql_close);
        g_usleep(PAUSE_AFTER_ERROR_US);
    }
    return value;
}

static gint64 ask_node(struct client *client, const char *format, va_list arguments)
{
    const struct timeval timeout = {.tv_usec = REDIS_TIMEOUT_US};
    redisContext **node = &client->nodes[client->node];
    if (!*node) {
        *node = redisConnectUnixWithTimeout(client->world->caches.nodes[client->node]->socket, timeout);
        if (!(*node)->err)
            redisSetTimeout(*node, timeout);
    }
    redisReply *reply = (*node)->err ? NULL : redisvCommand(*node, format, arguments);
    if (!reply) {
        g_clear_pointer(node, redisFree);
        return -1;
    }
    gint64 value = reply->type == REDIS_REPLY_INTEGER ? reply->integer : -1;
    freeReplyObject(reply);
    return value;
}

gint64 client_redis(struct client *client, const char *format, ...)
{
    int node_count = client->world->caches.node_count;
    for (int tried = 0; tried < node_count; tried++) {
        va_list arguments;
        va_start(arguments, format);
        gint64 value = ask_node(client, format, arguments);
        va_end(arguments);
        if (value >= 0)
            return value;
        client->node = (client->node + 1) % node_count;
    }
    g_usleep(PAUSE_AFTER_ERROR_US);
    return -1;
}

void client_close(struct client *client)
{
    for (size_t i = 0; i < G_N_ELEMENTS(client->sessions); i++)
        g_clear_pointer(&client->sessions[i], mysql_close);
    for (size_t i = 0; i < G_N_ELEMENTS(client->nodes); i++)
        g_clear_pointer(&client->nodes[i], redisFree);
}
