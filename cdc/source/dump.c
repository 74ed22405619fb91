#include "cdc/source/dump.h"

#include "cdc/binlog/event.h"
#include "cdc/source/client.h"

struct dump {
    struct server *server;
    struct connection *connection; /* the server's */
    struct client_dump *client;
};

static bool session_prepare(struct connection *connection, const char *gtids, GError **error)
{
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

/* MariaDB sends each domain that the state lacks from its beginning, so those outside the scope are added as read. */
static char *connect_state_format(struct server *server, const struct gtid_set *gtids, GError **error)
{
    g_autoptr(GtidSet) state = gtid_set_copy(gtids);
    if (server->scope.galera) {
        g_autoptr(Result) row = connection_query_row(server->connection, error, "SELECT @@global.gtid_binlog_pos");
        if (!row)
            return NULL;
        g_autoptr(GtidSet) all = gtid_set_parse(result_text(row, 0)), shared = gtid_set_copy(all);
        if (shared)
            gtid_set_restrict(shared, &server->scope);
        g_autoptr(GtidSet) local = all ? gtid_set_beyond(all, shared) : gtid_set_new();
        gtid_set_merge(state, local);
    }
    return gtid_set_text(state);
}

static bool dump_start(struct dump *dump, const struct server *server, struct dump_request request,
                       const struct gtid_set *gtids, GError **error)
{
    /* Behind a balancer, a second connection can reach another server. */
    if (!g_str_equal(dump->server->id, server->id))
        return fail(error, ERROR_DOWN, "the server at %s changed between two connections",
                    dump->connection->address->label);
    g_autofree char *text = NULL;
    if (gtids && server->mariadb && !(text = connect_state_format(dump->server, gtids, error)))
        return false;
    g_autoptr(GByteArray) encoded = gtids && !server->mariadb ? gtid_set_encode(gtids) : NULL;
    if (!session_prepare(dump->connection, text, error))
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
    dump->server =
        server_open(settings, server->connection->address, DUMP_TIMEOUT_S, server->connection->cancel, error);
    dump->connection = dump->server ? dump->server->connection : NULL;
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
    server_close(dump->server);
    g_free(dump->client);
    g_free(dump);
}
