#pragma once

/* Whether a server logs all that we need, and lets us read it. */

#include "cdc/source/server.h"

/* Appends a text, with its fix, for each problem. `dbs` holds the names of the ruled databases. */
bool server_vet(struct server *server, const GPtrArray *dbs, GPtrArray *problems, GError **error);
/* The GRANT statement that gives our user these privileges. */
char *server_grant_sql(struct server *server, const char *privileges);
