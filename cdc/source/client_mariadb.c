#include "cdc/source/client.h"

#include "base/text.h"

#ifdef MARIADB_PACKAGE_VERSION

enum { COMMAND_DUMP = 18, COMMAND_DUMP_GTID = 30, END_OF_STREAM = 0xfe };

struct client_dump {
    char unused;
};

#if MARIADB_PACKAGE_VERSION_ID >= 30401
static _Thread_local const MYSQL *connecting; /* the library passes its callback nothing that we may read */

/* With OpenSSL, the handshake has already recorded whatever is wrong with the chain. */
static int on_certificate(void *session G_GNUC_UNUSED, unsigned flags G_GNUC_UNUSED)
{
    return connecting->net.tls_verify_status != 0;
}

/* This version checks all or nothing, unless we take over the check. With GnuTLS it checks the host name too. */
static bool chain_check_install(MYSQL *mysql)
{
    const char *library = "";
    connecting = mysql;
    mariadb_get_infov(mysql, MARIADB_TLS_LIBRARY, &library);
    if (g_str_has_prefix(library, "OpenSSL"))
        mysql_optionsv(mysql, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, on_certificate);
    return true;
}
#else
/* This version checks the chain whenever it has a CA; its own switch adds the host name. */
static bool chain_check_install(MYSQL *mysql G_GNUC_UNUSED)
{
    return false;
}
#endif

void client_configure(MYSQL *mysql, enum tls_mode tls)
{
    my_bool enforce = (my_bool)(tls != TLS_OFF);
    my_bool verify = (my_bool)(tls == TLS_VERIFY || (tls == TLS_VERIFY_CA && chain_check_install(mysql)));
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &enforce);
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
}

/* The library's own replication calls know nothing of MySQL's GTIDs and fail on 5.7, so we send the commands. */
struct client_dump *client_dump_open(MYSQL *mysql, const struct dump_request *request)
{
    g_autoptr(GByteArray) body = g_byte_array_new();
    if (request->gtids) { /* flags(2) server_id(4) name_length(4) offset(8) set_length(4) set */
        bytes_append_le(body, 0, 2);
        bytes_append_le(body, request->server_id, 4);
        bytes_append_le(body, 0, 4);
        bytes_append_le(body, request->offset, 8);
        bytes_append_le(body, request->gtids->len, 4);
        g_byte_array_append(body, request->gtids->data, request->gtids->len);
    } else { /* offset(4) flags(2) server_id(4) name */
        bytes_append_le(body, request->offset, 4);
        bytes_append_le(body, 0, 2);
        bytes_append_le(body, request->server_id, 4);
        g_byte_array_append(body, (const uint8_t *)request->file, (guint)strlen(request->file));
    }
    int command = request->gtids ? COMMAND_DUMP_GTID : COMMAND_DUMP;
    if (mysql->methods->db_command(mysql, command, (const char *)body->data, body->len, 1, NULL))
        return NULL;
    return g_new0(struct client_dump, 1);
}

bool client_dump_next(MYSQL *mysql, struct client_dump *dump G_GNUC_UNUSED, struct bytes *event)
{
    unsigned long size = mysql_net_read_packet(mysql);
    if (size == packet_error || size == 0)
        return false;
    *event = bytes_of(mysql->net.read_pos + 1, mysql->net.read_pos[0] == END_OF_STREAM ? 0 : size - 1);
    return true;
}

#endif
