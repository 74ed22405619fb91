/* Ops that come from outside this process, and ops for people to read. */
#pragma once

#include "invalidator/ops/op.h"

/* Whether it has the arguments that its kind needs. */
bool op_is_valid(struct op op);
/* One line for each key, or each other action. */
void op_describe(struct op op, GString *out);
