#include "cdc/source/client.h"

#ifndef MARIADB_PACKAGE_VERSION

struct client_dump {
    MYSQL_RPL rpl;
};

void client_configure(MYSQL *mysql, enum tls_mode tls)
{
    static const unsigned modes[] = {[TLS_VERIFY] = SSL_MODE_VERIFY_IDENTITY,
                                     [TLS_VERIFY_CA] = SSL_MODE_VERIFY_CA,
                                     [TLS_UNVERIFIED] = SSL_MODE_REQUIRED,
                                     [TLS_OFF] = SSL_MODE_DISABLED};
    bool yes = true, verified = tls == TLS_VERIFY || tls == TLS_VERIFY_CA;
    mysql_options(mysql, MYSQL_OPT_SSL_MODE, &modes[tls]);
    mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &yes);    /* caching_sha2_password without TLS */
    mysql_options(mysql, MYSQL_ENABLE_CLEARTEXT_PLUGIN, &verified); /* cloud IAM tokens are sent as they are */
}

struct client_dump *client_dump_open(MYSQL *mysql, const struct dump_request *request)
{
    struct client_dump *dump = g_new0(struct client_dump, 1);
    dump->rpl.file_name = request->file;
    dump->rpl.file_name_length = strlen(request->file);
    dump->rpl.start_position = request->offset;
    dump->rpl.server_id = request->server_id;
    if (request->gtids) {
        dump->rpl.flags = MYSQL_RPL_GTID;
        dump->rpl.gtid_set_arg = request->gtids->data;
        dump->rpl.gtid_set_encoded_size = request->gtids->len;
    }
    if (mysql_binlog_open(mysql, &dump->rpl))
        g_clear_pointer(&dump, g_free);
    return dump;
}

bool client_dump_next(MYSQL *mysql, struct client_dump *dump, struct bytes *event)
{
    if (mysql_binlog_fetch(mysql, &dump->rpl))
        return false;
    *event = dump->rpl.size ? bytes_of(dump->rpl.buffer + 1, dump->rpl.size - 1) : bytes_of(NULL, 0);
    return true;
}

#endif
