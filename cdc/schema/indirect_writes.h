#pragma once

/* Follows a statement-logged write through triggers, views and routines to every table that it may write. */

#include "cdc/source/server.h"
#include "cdc/sql/statement.h"

struct indirect_writes;

/* Remembers what it learns, so make a new one after DDL. `server` may be NULL, and must outlast it. */
struct indirect_writes *indirect_writes_new(struct server *server);
void indirect_writes_free(struct indirect_writes *indirect);
/*
 * Adds to the statement what its writes and calls lead to, or makes it opaque if the server does not tell.
 * *asked is set if the server was queried, and cleared if remembered answers were enough.
 */
bool indirect_writes_add(struct indirect_writes *indirect, struct statement *statement, bool *asked, GError **error);
