/* Answers a sweep's questions about keys from MySQL. Blocking, for one thread at a time. */
#pragma once

#include "cdc/source/server.h"
#include "invalidator/rules/sweep_matcher.h"

/* Adds the column's values in the table's first rows. */
bool sample_take(struct samples *samples, struct connection *connection, const struct evidence *evidence, int rows);
/* Sets the verdicts of these struct key_question, as far as it can. The connection may be NULL. False if a query
 * failed. */
bool verdicts_find(struct samples *samples, struct connection *connection, GArray *questions);
