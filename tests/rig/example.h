/* The settings files in examples/, run as they are shipped. */
#pragma once

#include "tests/rig/stack.h"

/* Starts unstale on examples/NAME.yaml, changed only to reach s->mysql and s->redis and to use the stack's delays.
 * A second Redis node in the file becomes DB 2 of s->redis. */
void example_start(struct stack *s, const char *name);
