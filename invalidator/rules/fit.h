#pragma once

/* Whether the rules fit a schema. No I/O. */

#include "invalidator/rules/ruleset.h"

struct misfit {
    const struct rule *rule;
    char *text; /* with file:line:column and the fix */
};

/* At most one struct misfit for each rule. `all_tables` serves for suggestions, and may be NULL. */
GArray *rules_misfits(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *all_tables);
/*
 * Fails on a misfit, unless `saved` shows that the rule once fitted: a rule that the schema has outgrown must not stop
 * the others. Notes the rules as accepted in `catalog`, which must not be shared yet. `saved` may be NULL.
 * With no `error` to set, it accepts them all.
 */
bool rules_accept(const struct ruleset *rules, struct catalog *catalog, const struct catalog *saved,
                  const GPtrArray *all_tables, GError **error);
/* The ruled ones among these struct table. It borrows them. */
GPtrArray *rules_tables(const struct ruleset *rules, const GPtrArray *all_tables, bool fold_case);
