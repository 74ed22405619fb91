#pragma once

/* Compiles one rule, for ruleset.c. */

#include "invalidator/rules/ruleset.h"

/* Also adds its scripts and counters to the set. Clear the rule afterwards, even after an error. */
bool rule_compile(struct rule *rule, struct ruleset *rules, GError **error);
void rule_clear(struct rule *rule);
