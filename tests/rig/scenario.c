#include "tests/rig/scenario.h"

#include <stdio.h>

static const struct variant {
    unsigned flag;
    const char *kind;
    const char *options;
} variants[] = {
    {ON_NO_MYSQL, NULL, ""},
    {ON_MARIADB, "mariadb", ""},
    {ON_57, "mysql-5.7", ""},
    {ON_80, "mysql-8.0", ""},
    {ON_84, "mysql-8.4", GTID_OPTIONS},
    {ON_96, "mysql-9.6", ""},
    {ON_MARIADB_11, "mariadb-11.8", ""},
};

struct test_case {
    const struct scenario *scenario;
    const struct variant *variant;
    bool passed;
};

static struct server *shared_mysql;
static struct server *shared_redis;

/* Set-up is part of the case, because cmocka cannot skip from a fixture. */
static void run_case(void **state)
{
    struct test_case *test = *state;
    struct stack *s = stack_twin(&(struct stack){.second_delete = "50ms", .sweep_interval = "100ms"});
    s->redis = shared_redis = server_share(shared_redis, "redis", "");
    redis(s->redis, "FLUSHALL");
    redis(s->redis, "CONFIG RESETSTAT");
    if (test->variant->kind) {
        const char *options = text("%s %s", test->variant->options, test->scenario->mysql_options);
        s->mysql = shared_mysql = server_share(shared_mysql, test->variant->kind, g_strstrip((char *)options));
        database_prepare(s->mysql);
    }
    test->scenario->run(s);
    processes_check();
    test->passed = true;
}

static int end_case(void **state)
{
    const struct test_case *test = *state;
    processes_end_case(!test->passed);
    proxies_end_case();
    servers_end_case(!test->passed);
    return 0;
}

int scenarios_run(const struct scenario *scenarios, size_t count, const char *glob)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    /* Server by server, so that each starts once. */
    g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(struct CMUnitTest));
    for (const struct variant *variant = variants; variant < variants + G_N_ELEMENTS(variants); variant++) {
        for (const struct scenario *scenario = scenarios; scenario < scenarios + count; scenario++) {
            const char *name = variant->kind ? text("%s/%s", scenario->name, variant->kind) : scenario->name;
            if (!(scenario->servers & variant->flag) ||
                !(g_pattern_match_simple(glob, name) || g_pattern_match_simple(glob, scenario->name)))
                continue;
            struct test_case *test = rig_keep(g_new(struct test_case, 1));
            *test = (struct test_case){scenario, variant, false};
            struct CMUnitTest unit = {name, run_case, NULL, end_case, test};
            g_array_append_val(tests, unit);
        }
    }
    if (tests->len == 0) {
        fprintf(stderr, "no case matches %s\n", glob);
        return 2;
    }
    int failed = _cmocka_run_group_tests("scenarios", (struct CMUnitTest *)(void *)tests->data, tests->len, NULL, NULL);
    servers_end_case(true);
    return failed != 0;
}
