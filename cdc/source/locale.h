#pragma once

/* The tables that only a server has: its legacy character sets and its time zone. Each is fetched on first use. */

#include "cdc/source/server.h"
#include "cdc/value/column.h"

struct locale;

/* `server` may be NULL, and must outlast the locale. `zone` is mysql.time_zone if `chosen`, else the server's. */
struct locale *locale_new(struct server *server, const char *zone, bool chosen);
void locale_free(struct locale *locale);
/* *map is NULL if the set needs none, or there is no server to ask. */
bool locale_charmap(struct locale *locale, const struct charset *charset, const struct charmap **map, GError **error);
/* Gives a column what printing it needs. */
bool locale_equip(struct locale *locale, struct column *column, GError **error);
