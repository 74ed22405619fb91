/* SEED=7 runs only that schedule, and prints its steps. SCHEDULES=1000000 runs more than usual. */
#include "tests/simulation/schedule.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <unistd.h>

static char seed_note[48];

static void on_abort(int signal G_GNUC_UNUSED)
{
    _exit(write(STDERR_FILENO, seed_note, strlen(seed_note)) > 0 ? 1 : 2);
}

static uint32_t number_from(const char *variable, uint32_t otherwise)
{
    return g_getenv(variable) ? (uint32_t)g_ascii_strtoull(g_getenv(variable), NULL, 10) : otherwise;
}

TEST(test_random_schedules_keep_the_promise)
{
    uint32_t only = number_from("SEED", 0), last = only ? only : number_from("SCHEDULES", 10000);
    signal(SIGABRT, on_abort);
    signal(SIGSEGV, on_abort);
    for (uint32_t seed = only ? only : 1; seed <= last; seed++) {
        g_snprintf(seed_note, sizeof seed_note, "failed: SEED=%u crashed\n", seed);
        g_autofree char *failure = schedule_run(seed, only);
        if (failure)
            fprintf(stderr, "failed: SEED=%u: %s\n", seed, failure);
        assert_null(failure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_schedules_keep_the_promise)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
