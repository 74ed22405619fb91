#pragma once

/* Keeps a catalog true as a stream passes DDL, and gives each table map the definition that holds for it. */

#include "cdc/schema/catalog.h"
#include "cdc/source/locale.h"
#include "cdc/stream/reader.h"

struct tracker;

/* The range, the progress and the locale must outlast it. */
struct tracker *tracker_new(const struct log_range *range, const struct progress *progress, struct locale *locale,
                            const struct catalog *catalog);
void tracker_free(struct tracker *tracker);
/* Any call below may replace it. */
const struct catalog *tracker_catalog(const struct tracker *tracker);

/* The current statement is DDL on these struct table, which need not be in the catalog yet. */
bool tracker_redefine(struct tracker *tracker, const GPtrArray *tables, GError **error);
/* Reads again what may have been read too early. A write to db.name has come, so its own DDL is over. */
bool tracker_confirm(struct tracker *tracker, const char *db, const char *name, GError **error);
/* Whether it is a MERGE table. In doubt, it is. */
bool tracker_is_merge(const struct tracker *tracker, const char *db, const char *name);
/* Names the layout's columns if anything can. If that reveals DDL that was not logged, *outdated is the old definition.
 */
bool tracker_describe(struct tracker *tracker, const char *db, const char *name, struct layout *layout,
                      struct table **outdated, GError **error);
