/* One table and one rule, for the scenarios in which the servers matter and the data does not. */
#pragma once

#include "tests/rig/stack.h"

#define USER_RULES "[{table: shop.users, delete: 'user:<id>'}]"

/* Creates shop.users (id, version) with the ids 1 to `count`, all at version 0. */
void users_create(struct stack *s, int count);
/* Raises the version of these rows, in one transaction. */
void users_change(struct stack *s, int first, int last);
/* user:first to user:last. */
const char *const *users_keys(int first, int last);
/* Caches these rows in s->redis, changes them, and waits until their keys are gone. */
void users_expect_invalidated(struct stack *s, int first, int last);

/* Shows that `run`, `replay` and `sweep` each reach the Redis of s->redis_settings. Creates the table. */
void users_try_commands(struct stack *s);

/* Starts unstale on a rule with long keys, so that users_flood() makes far more of them than it may hold. */
void users_start_for_flood(struct stack *s);
/* Inserts rows whose keys take 200 MB; MariaDB only. */
void users_flood(struct stack *s);
/* The key of the nth row of the flood, from 1 to FLOOD_ROWS. */
const char *users_flood_key(int n);
/* Waits until its first and last keys are gone, which on a loaded machine can outlast the usual deadline. */
void users_expect_flood_gone(struct stack *s);
void users_expect_flood_not_in_memory(struct stack *s);

#define FLOOD_ROWS 400000

/* Prints the time since `start`, a g_get_monotonic_time(), and returns it in seconds. */
double report_time(const char *what, gint64 start);
