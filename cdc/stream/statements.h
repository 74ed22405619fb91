#pragma once

/* Handles DDL and statement-logged writes: updates the tracker, and tells the sink which tables changed. */

#include "cdc/stream/sink.h"
#include "cdc/stream/tracker.h"

struct statements;

/* All that it is given must outlast it. */
struct statements *statements_new(const struct change_sink *sink, struct tracker *tracker, struct locale *locale,
                                  const struct log_range *range, const struct progress *progress);
void statements_free(struct statements *statements);
/* Sets *concerned if the sink was told of a change. */
bool statements_apply(struct statements *statements, const struct query *query, bool *concerned, GError **error);
