#pragma once

/* Whether the rules fit a schema. No I/O. */

#include "invalidator/rules/joins.h"

struct rule_error {
    const struct rule *rule;
    char *text;                /* with file:line:column and the fix */
    const struct table *table; /* that it does not fit, from the catalog that was checked; or NULL */
};

/* At most one struct rule_error for each rule. `all_tables` serves for suggestions, and may be NULL. */
GArray *rules_check_schema(const struct ruleset *rules, const struct catalog *catalog, const GPtrArray *all_tables);
/* The same for the catalog of `joins`, given the `errors` of an earlier one. It looks only at what has changed. */
GArray *rules_recheck_schema(const struct joins *joins, const struct joins *earlier, const GArray *errors);

/* What to do with the definitions of an earlier catalog. */
enum saved_schema {
    SAVED_HOLDS,     /* they hold at the position that reading goes on from, and so outrank the new ones */
    SAVED_IS_HISTORY /* the new ones hold, but keys may still be cached that were made from the old */
};

struct schema_adoption {
    const struct catalog *saved; /* or NULL */
    enum saved_schema use;
    const GPtrArray *all_tables; /* for suggestions; or NULL */
    bool lenient;                /* accept rules that do not fit, since it is too late to refuse them */
};

/*
 * Makes a catalog that was just read, and is not shared yet, ready for these rules. Fails on a rule that does not fit,
 * unless the saved catalog shows that it once did: a rule that the schema has outgrown must not stop the others.
 */
bool rules_adopt_schema(const struct ruleset *rules, struct catalog *catalog, const struct schema_adoption *adoption,
                        GError **error);
/* Whether each of the rules once fitted the saved catalog. */
bool rules_were_accepted(const struct ruleset *rules, const struct catalog *saved);
