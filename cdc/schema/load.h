#pragma once

/* Reads tables from information_schema into a catalog. */

#include "cdc/schema/catalog.h"
#include "cdc/source/server.h"

/* Every table that we may see, as struct table with only its name and kind. */
GPtrArray *tables_list(struct server *server, GError **error);
/* True also if the server does not answer. */
bool table_is_merge(struct server *server, const char *db, const char *name);
/* Those of `all` that the filter accepts, and those that cascade into them. */
struct catalog *catalog_load(struct server *server, const GPtrArray *all, struct table_filter filter, GError **error);
/* Reads these struct table again, or notes that they are gone, in a catalog that is not yet shared. */
bool catalog_reload(struct catalog *catalog, struct server *server, const GPtrArray *tables, GError **error);
