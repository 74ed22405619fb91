/*
 * A server can take half a minute to describe tens of thousands of tables, and the live stream waits for that.
 * Meanwhile a second stream reads the log by the saved schema, and deletes the plain keys. It records nothing and
 * promises nothing: the live stream starts from the same checkpoint, and does all of the work again.
 */
#pragma once

#include "invalidator/source/source.h"

/* NULL if the saved schema is small, or was not checked for these rules. `targets` must outlast it. */
struct activity *head_start_begin(struct source *source, const GPtrArray *targets, const struct ruleset *rules,
                                  const struct catalog *saved, const struct position *checkpoint);
