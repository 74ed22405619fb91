#pragma once

#include "invalidator/rules/keyspace.h"
#include "invalidator/rules/rule.h"

/* What the rules of one file share. Compiling a rule adds its scripts and its counters' shapes. */
struct rule_context {
    const struct settings *settings;
    struct keyspace *keyspaces; /* by target */
    GHashTable *scripts;
};

/* Clear the rule afterwards, even after an error. */
bool rule_compile(struct rule *rule, const struct rule_context *context, GError **error);
void rule_clear(struct rule *rule);
