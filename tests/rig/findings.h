/* `unstale init` and `unstale audit`, and what they find. */
#pragma once

#include "tests/rig/stack.h"

/* Runs init on s->mysql and s->redis. It leaves the password in the environment, where the file looks for it. */
struct result init_try(struct stack *s, const char *database, const char *redis_login, const char *options);
/* The same in place of any earlier settings, which must succeed. Returns the file, to which it adds the stack's own
 * folder and delays. */
const char *init_settings(struct stack *s, const char *database, const char *options);

/* What `audit --json --keys` prints with these options. It must exit with `status`. */
json_t *audit_json(struct stack *s, const char *options, int status);
/* The same for one that was started so, with any status but 2. */
json_t *audit_finish(struct process *audit);
/* The family with this shape. */
json_t *audit_family(json_t *findings, const char *shape);
const char *family_text(json_t *family, const char *field);
long family_number(json_t *family, const char *field);
/* The sum over all families. */
long audit_total(json_t *findings, const char *field);
/* All the stale keys, sorted, with a space after each. */
const char *audit_stale_keys(json_t *findings);
