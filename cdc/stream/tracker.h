#pragma once

/* Keeps a catalog up to date as a stream passes DDL, and gives each table map the definition that holds for it. */

#include "cdc/schema/catalog.h"
#include "cdc/source/locale.h"
#include "cdc/stream/lookahead.h"
#include "cdc/stream/reader.h"

struct tracker;

/* The range, the progress and the locale must outlast it. */
struct tracker *tracker_new(const struct log_range *range, const struct progress *progress, struct locale *locale,
                            const struct catalog *catalog);
void tracker_free(struct tracker *tracker);
/* Any call below may replace it. */
const struct catalog *tracker_catalog(const struct tracker *tracker);
struct lookahead *tracker_lookahead(const struct tracker *tracker);

/*
 * Reads these struct table again, because the current statement is DDL on them. They need not be in the catalog yet.
 * If the DDL is not visible yet they are marked stale; with `wait`, only after it has had a moment to become so.
 */
bool tracker_redefine(struct tracker *tracker, const GPtrArray *tables, bool wait, GError **error);
/* Whether these are certainly the table's definitions from just before and just after the current statement. */
bool tracker_brackets_statement(struct tracker *tracker, const struct table *before, const struct table *after);
/* Reads the stale tables again. The log has a write to db.name, which shows that the DDL on that table has ended. */
bool tracker_confirm(struct tracker *tracker, const char *db, const char *name, GError **error);
/* Whether it is a MERGE table. In doubt, it is. */
bool tracker_is_merge(const struct tracker *tracker, const char *db, const char *name);
/* Names the layout's columns if anything can. If that reveals DDL that was not logged, *outdated is the old definition.
 */
bool tracker_describe(struct tracker *tracker, const char *db, const char *name, struct layout *layout,
                      struct table **outdated, GError **error);
