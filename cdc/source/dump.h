#pragma once

/* A connection on which the server sends its binlog, as it would to a replica. */

#include "cdc/source/server.h"

enum { HEARTBEAT_MS = 1000, DUMP_TIMEOUT_S = 8 };

struct dump;

/* Opens a connection of its own to `server`, and starts at file and offset, or with no file, after the GTIDs. */
struct dump *dump_open(const struct mysql_settings *settings, const struct server *server, const char *file,
                       uint32_t offset, const struct gtid_set *gtids, GError **error);
/* Waits for the next event, which lasts until the next call. */
bool dump_next(struct dump *dump, struct bytes *event, GError **error);
void dump_close(struct dump *dump);
