#pragma once

#include "cli/audit/audit.h"

/*
 * cacheops lists, in the set schemes:TABLE, each combination of columns that queries have filtered that table by.
 * Appends a rule for each table with the tags of those combinations, less the tags that `rules` already has. Blocking.
 */
void cacheops_rules_add(const struct audit *audit, const char *db, const char *key_prefix, GString *rules);
