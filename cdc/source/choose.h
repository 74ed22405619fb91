/* Which of mysql.hosts to read from. */
#pragma once

#include "cdc/source/server.h"

/* Blocking. `read` is how far the log has been read, or NULL. */
struct server *server_choose(const struct mysql_settings *settings, const struct position *read, struct cancel *cancel,
                             GError **error);
