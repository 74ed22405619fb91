#pragma once

/* Table maps and row events, to the sink. The work of a table map is done once for each table. */

#include "cdc/stream/sink.h"
#include "cdc/stream/tracker.h"

struct bindings;

/* All three must outlast it. */
struct bindings *bindings_new(const struct change_sink *sink, struct tracker *tracker, struct locale *locale);
void bindings_free(struct bindings *bindings);
bool bindings_map(struct bindings *bindings, const struct binlog_event *event, bool mariadb, GError **error);
/* Returns whether the rows were of any concern to the sink. */
bool bindings_rows(struct bindings *bindings, const struct binlog_event *event);
void bindings_end_transaction(struct bindings *bindings);
