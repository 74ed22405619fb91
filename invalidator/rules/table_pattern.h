/* db.table, where either part may be a glob. */
#pragma once

#include "config/node.h"

struct table_pattern {
    const struct node *at;
    char *db, *name;
    bool literal;
};

/* The server's own databases, which no rule matches. */
bool database_is_system(const char *db);
/* Reads db.table, where either may be a glob or stand in backticks. NULL if it is not of that form. */
struct table_pattern *table_pattern_new(const char *text);
void table_pattern_free(void *pattern);
bool table_pattern_matches(const struct table_pattern *pattern, const char *db, const char *name, bool fold_case);
bool table_pattern_may_match(const struct table_pattern *pattern, const char *db, bool fold_case);
