/* Finds the rows of a family's entries as its rule says. */
#pragma once

#include "cli/audit/family.h"

/* Reads the keys backwards through the template. NULL if a filter or the lack of an index rules that out. */
struct source_table *rule_source_new(const struct family *family, struct audit_schema *schema);
/* Makes keys from a sample of the table instead, and appends them with the values that find their rows; or NULL. */
struct source_table *rule_source_render(const struct family *family, struct audit_schema *schema,
                                        struct database *database, GPtrArray *entries);
/* Whether a key that names no row shows that there is none, which a filter such as replace leaves open. */
bool rule_source_is_exact(const struct family *family);
