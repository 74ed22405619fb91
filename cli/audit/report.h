/* An audit's findings, for people and as JSON. They name shapes and columns, never values. */
#pragma once

#include "cli/audit/audit.h"

/* With `keys`, both list the stale keys. */
void audit_print(const struct audit *audit, bool keys);
json_t *audit_to_json(const struct audit *audit, bool keys);
/* For struct audit_options: a line on stderr that keeps being replaced, or with a NULL step is wiped. */
void audit_progress_show(const char *step, double share);
