/* What our user may do on a server. */
#pragma once

#include "cdc/source/server.h"

/* What SHOW GRANTS says, which includes active roles. */
GPtrArray *server_grants(struct server *server, GError **error);
/* On every database, or on `db` unless that is NULL. */
bool grants_allow(const GPtrArray *grants, const char *privilege, const char *db);
/* The GRANT statement that gives our user these privileges on something, such as "*.*". */
char *server_grant_sql(struct server *server, const char *privileges, const char *on);
