#pragma once

/* Whether a server logs all that we need, and lets us read it. */

#include "cdc/source/server.h"

/* Appends a text, with its fix, for each problem. `dbs` holds the names of the ruled databases. */
bool server_vet(struct server *server, const GPtrArray *dbs, GPtrArray *problems, GError **error);

/* What SHOW GRANTS says, which includes active roles. */
GPtrArray *server_grants(struct server *server, GError **error);
/* On every database, or on `db` unless that is NULL. */
bool grants_allow(const GPtrArray *grants, const char *privilege, const char *db);
/* The GRANT statement that gives our user these privileges. */
char *server_grant_sql(struct server *server, const char *privileges);
