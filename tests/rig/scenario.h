/* Runs scenarios as cmocka cases, once on each server that they name. A scenario file needs only this header.
 *
 *     static void test_update(struct stack *s) { ... }
 *
 *     SCENARIOS(SCENARIO(test_update, ON_ALL), SCENARIO_WITH(test_other, ON_MARIADB, "--log-bin-compress"))
 *
 * Each case gets a new folder, an empty Redis and an empty database `shop`. Those two servers are reused by the next
 * case unless this one stops, freezes or spoils them, or fails. All else that a case starts ends with it.
 * The program's argument is a glob that picks cases, which are named like test_update/mysql-8.4. */
#pragma once

#include "tests/rig/stack.h"

enum {
    ON_NO_MYSQL = 1 << 0, /* s->mysql is NULL, until the case sets it */
    ON_MARIADB = 1 << 1,
    ON_57 = 1 << 2,
    ON_80 = 1 << 3,
    ON_84 = 1 << 4, /* with GTIDs turned on; the others run on their defaults, so only 5.7 and 8.0 have none */
    ON_96 = 1 << 5,
    ON_MARIADB_11 = 1 << 6,
    ON_BOTH = ON_MARIADB | ON_84, /* one of each family */
    ON_ALL = ON_MARIADB | ON_57 | ON_80 | ON_84 | ON_96 | ON_MARIADB_11,
};

struct scenario {
    const char *name;
    void (*run)(struct stack *s);
    unsigned servers;
    const char *mysql_options;
};

#define SCENARIO(function, servers) SCENARIO_WITH(function, servers, "")
#define SCENARIO_WITH(function, servers, mysql_options)                                                                \
    {                                                                                                                  \
#function, function, servers, mysql_options                                                                    \
    }
#define SCENARIOS(...)                                                                                                 \
    int main(int argc, char **argv)                                                                                    \
    {                                                                                                                  \
        static const struct scenario scenarios[] = {__VA_ARGS__};                                                      \
        return scenarios_run(scenarios, G_N_ELEMENTS(scenarios), argc > 1 ? argv[1] : "*");                            \
    }

int scenarios_run(const struct scenario *scenarios, size_t count, const char *glob);
