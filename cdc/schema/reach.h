#pragma once

/* Follows a statement-logged write through triggers, views and routines to every table that it may write. */

#include "cdc/source/server.h"
#include "cdc/sql/statement.h"

struct reach;

/* Remembers what it learns, so make a new one after DDL. `server` may be NULL, and must outlast it. */
struct reach *reach_new(struct server *server);
void reach_free(struct reach *reach);
/* Adds to the statement what its writes and calls lead to, or makes it opaque if the server does not tell. *asked says
 * whether any of that was new. */
bool reach_extend(struct reach *reach, struct statement *statement, bool *asked, GError **error);
