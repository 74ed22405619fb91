#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on
#undef fail /* the product has a function of that name */

#include "invalidator/ops/describe.h"
#include "invalidator/rules/planner.h"

#define TEST(name) static void name(void **state G_GNUC_UNUSED)
#define BYTES(literal) bytes_of(literal, sizeof(literal) - 1)

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        if (!(text) || !strstr(text, part))                                                                            \
            assert_string_equal((text) ? (text) : "(null)", part);                                                     \
    } while (0)

/* Settings with these lines under `redis:` and these rules. */
struct ruleset *rules_try(const char *redis, const char *rules, GError **error);
struct ruleset *rules_of(const char *redis, const char *rules);
/* Columns are "name type", separated by semicolons. */
struct table *table_of(const char *db, const char *name, const char *columns);
struct catalog *catalog_of(struct table *table);
/* One line for each op. */
char *ops_text(struct bytes ops);
char *batch_text(const struct batch *batch);
GString *source_file(const char *path);
