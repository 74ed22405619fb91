/* The table and the checks that most scenarios start from. */
#pragma once

#include "tests/rig/scenario.h"

#define USERS_COLUMNS "(id INT PRIMARY KEY, email VARCHAR(100), name VARCHAR(100))"
#define USERS_RULE "- {table: shop.users, delete: 'user:<id>'}\n"
#define EMAIL_RULE "- {table: shop.users, delete: 'email:<email>'}\n"
#define ORDERS_RULE "- {table: shop.orders, delete: 'order:<id>'}\n"

/* shop.users holds 1 ann@x Ann, 2 bob@x Bob and 3 cy@x Cy; shop.orders (id, total) holds 1 and 2. */
void shop_create(struct stack *s);
/* Creates the shop and starts unstale on USERS_RULE and ORDERS_RULE. */
void shop_start(struct stack *s);
/* Creates shop.numbers, whose column n runs from 1 to `count`. */
void numbers_create(struct stack *s, int count);

/* Caches user:1, user:2, order:1, user:999 (which has no row, so only a sweep finds it) and keys of no rule. */
void shop_fill(struct stack *s);
/* After shop_fill(): user:1 went and all else stayed. */
void expect_only_user_1_gone(struct stack *s);
/* After shop_fill(): the keys of users were swept, and all else stayed. */
void expect_users_swept(struct stack *s);
/* After shop_fill(): the keys of both rules were swept, and all else stayed. */
void expect_all_swept(struct stack *s);

/* Each settles, calls shop_fill(), runs the SQL and checks. */
void expect_exact(struct stack *s, const char *statements);
void expect_sweep(struct stack *s, const char *statements);
void expect_nothing(struct stack *s, const char *statements);
/* The stream is alive and exact: an update of user 1 removes only that key. */
void expect_streaming(struct stack *s);

/* Starts the shop, and shows that no change is missed when the open connections through `proxy` go quiet for good. */
void shop_try_quiet_link(struct stack *s, struct proxy *proxy);
