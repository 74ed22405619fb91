/* Answers a sweep's questions about keys from MySQL. Blocking, for one thread at a time. */
#pragma once

#include "cdc/source/server.h"
#include "invalidator/rules/sweep_matcher.h"

/* What is known of the values of columns: for each, how those with a colon look. It only grows. */
GHashTable *samples_new(void);
/* Adds some of the column's present values. */
bool sample_take(GHashTable *samples, struct connection *connection, const struct evidence *evidence);
/* Sets the verdicts of these struct key_question, as far as it can. The connection may be NULL. False if a query
 * failed. */
bool verdicts_find(GHashTable *samples, struct connection *connection, GArray *questions);
