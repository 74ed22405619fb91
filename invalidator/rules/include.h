/* Compiles a rule's `includes`, and says which tables they name. No schema is needed. */
#pragma once

#include "invalidator/rules/rule.h"

/* Before the rule's actions are compiled. */
bool includes_compile(struct rule *rule, GError **error);
/* After: gives each include the slots that are written as its_name.column. */
bool includes_claim_slots(struct rule *rule, GError **error);
/* Compiles a `when`, whose columns get this prefix unless it is NULL. */
bool conditions_compile(struct rule *rule, const struct node *when, const char *alias, GArray *conditions,
                        GError **error);

/* The column that a slot stands for, without the name of its include. */
const char *slot_column(const struct rule *rule, guint slot);
