#pragma once

/*
 * The columns that the log has declared for each table, ruled or not. A table can come and go before the stream reads
 * its CREATE, and the server then knows nothing of it. Its sweep takes the shape of its keys from here.
 */

#include "cdc/schema/catalog.h"
#include "cdc/source/server.h"
#include "cdc/sql/statement.h"

struct declarations;

/* `server` may be NULL, and must outlast it. */
struct declarations *declarations_new(struct server *server, bool fold_case);
void declarations_free(struct declarations *declarations);
/* Takes in a statement. Where it copies a table that the log has not declared, the catalog or the server is asked. */
void declarations_note(struct declarations *declarations, const struct statement *statement,
                       const struct catalog *catalog);
/* A table with only `former` columns, or NULL if nothing is known of it. */
const struct table *declarations_find(const struct declarations *declarations, const char *db, const char *name);
