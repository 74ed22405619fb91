#pragma once

#include "cdc/source/server.h"

enum { QUERY_LIMIT_S = 5 };

/*
 * Makes a connection harmless for reading users' tables: read-only, with a time limit, and never waiting long for a
 * lock. `zone` may be NULL; *zone_is_set is false if the server does not know it.
 */
bool session_prepare_reading(const struct server *server, struct connection *connection, const char *zone,
                             bool *zone_is_set, GError **error);
