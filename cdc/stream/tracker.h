#pragma once

/* Keeps a catalog up to date as a stream passes DDL, and gives each table map the definition that holds for it. */

#include "cdc/schema/catalog.h"
#include "cdc/source/locale.h"
#include "cdc/stream/lookahead.h"
#include "cdc/stream/reader.h"
#include "cdc/stream/sink.h"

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
/* Whether a later statement had one of these effects, as lookahead_finds takes them, before `after` was read. */
bool tracker_foresees(struct tracker *tracker, const struct table *after, unsigned effects, bool in_doubt);
/* Reads the stale tables again. The log has a write to db.name, which shows that the DDL on that table has ended. */
bool tracker_confirm(struct tracker *tracker, const char *db, const char *name, GError **error);
/* Whether it is a MERGE table. In doubt, it is. */
bool tracker_is_merge(const struct tracker *tracker, const char *db, const char *name);
/* Names the layout's columns if anything can. That may reveal DDL that was not logged. */
bool tracker_describe(struct tracker *tracker, const char *db, const char *name, struct layout *layout, GError **error);

/* Notes that no statement explains why this definition was replaced. Call it before the catalog goes to the sink. */
void tracker_note_unlogged(struct tracker *tracker, const struct table *before);
/*
 * Adds the columns that the log has declared for a table to its former ones, if it lacks them. With `unseen`, no
 * definition from the server had these columns, so a table that is gone also keeps their types where those differ.
 */
void tracker_note_former(struct tracker *tracker, const struct table *declared, bool unseen);
/* Whether the current transaction must sweep the table for DDL that was not logged. */
bool tracker_hides_ddl(const struct tracker *tracker, const struct table *table);
/* Tells the sink that unknown rows of the table changed, whose keys may also be made from its earlier columns. */
void tracker_report(const struct tracker *tracker, const struct change_sink *sink, const struct table *table,
                    bool cascades);
