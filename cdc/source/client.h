#pragma once

#include "base/cursor.h"
#include "config/server_settings.h"

#include <mysql.h>

/* What Oracle's client library and MariaDB's do differently. One of client_oracle.c and client_mariadb.c has it. */

struct dump_request {
    uint32_t server_id;
    const char *file;
    uint32_t offset;
    const GByteArray *gtids; /* MySQL's encoded set, or NULL */
};

void client_configure(MYSQL *mysql, enum tls_mode tls);
/* NULL on failure; free it with g_free. */
struct client_dump *client_dump_open(MYSQL *mysql, const struct dump_request *request);
/* The event lasts until the next call; it is empty at the end of the stream. */
bool client_dump_next(MYSQL *mysql, struct client_dump *dump, struct bytes *event);
