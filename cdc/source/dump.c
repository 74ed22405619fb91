#include "cdc/source/dump.h"

#include "cdc/binlog/event.h"
#include "cdc/source/client.h"

struct dump {
    struct connection *connection;
    struct client_dump *client;
};

static bool session_prepare(struct connection *connection, const struct server *server, const char *gtids,
                            GError **error)
{
    /* Behind a balancer, a second connection can reach another server. */
    g_autoptr(Result) id =
        connection_query_row(connection, error, "SELECT @@server_%s", server->mariadb ? "id" : "uuid");
    if (!id)
        return false;
    if (!g_str_equal(result_text(id, 0), server->id))
        return fail(error, ERROR_DOWN, "the server at %s changed between two connections", connection->address->label);
    g_autofree char *uuid = g_uuid_string_random();
    g_autofree char *state = gtids ? g_strdup_printf(", @slave_connect_state = '%s'", gtids) : g_strdup("");
    g_autoptr(Result) set =
        connection_query(connection, error,
                         "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "
                         "@master_heartbeat_period = %d000000, @source_heartbeat_period = %d000000, "
                         "@slave_uuid = '%s', @replica_uuid = '%s', @mariadb_slave_capability = 4%s",
                         HEARTBEAT_MS, HEARTBEAT_MS, uuid, uuid, state);
    return set;
}

static bool dump_start(struct dump *dump, const struct server *server, struct dump_request request,
                       const struct gtid_set *gtids, GError **error)
{
    g_autofree char *text = gtids && server->mariadb ? gtid_set_text(gtids) : NULL;
    g_autoptr(GByteArray) encoded = gtids && !server->mariadb ? gtid_set_encode(gtids) : NULL;
    if (!session_prepare(dump->connection, server, text, error))
        return false;
    request.gtids = encoded;
    /* New for each connection and above the ids that people choose, so that a clash is rare and cannot repeat. */
    request.server_id = g_random_int() | 1U << 31;
    dump->client = client_dump_open(dump->connection->mysql, &request);
    return dump->client || connection_fail(dump->connection, error);
}

struct dump *dump_open(const struct mysql_settings *settings, const struct server *server, const char *file,
                       uint32_t offset, const struct gtid_set *gtids, GError **error)
{
    struct dump_request request = {.file = file ? file : "", .offset = file ? offset : FIRST_EVENT_OFFSET};
    struct dump *dump = g_new0(struct dump, 1);
    dump->connection =
        connection_open(settings, server->connection->address, DUMP_TIMEOUT_S, server->connection->cancel, error);
    if (!dump->connection || !dump_start(dump, server, request, file ? NULL : gtids, error))
        g_clear_pointer(&dump, dump_close);
    return dump;
}

bool dump_next(struct dump *dump, struct bytes *event, GError **error)
{
    if (!client_dump_next(dump->connection->mysql, dump->client, event))
        return connection_fail(dump->connection, error);
    return event->size || fail(error, ERROR_DOWN, "MySQL at %s ended the stream", dump->connection->address->label);
}

void dump_close(struct dump *dump)
{
    connection_close(dump->connection);
    g_free(dump->client);
    g_free(dump);
}
