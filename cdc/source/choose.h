/* Which of mysql.hosts to read from. */
#pragma once

#include "cdc/source/server.h"

/* Blocking. `read` is how far the log has been read, or NULL. The server keeps `ruled`, and `catalog`, which may be
 * NULL. */
struct server *server_choose(const struct mysql_settings *settings, struct table_filter ruled,
                             const struct catalog *catalog, const struct position *read, struct cancel *cancel,
                             GError **error);
