/* The first thing that a newcomer runs. */
#include "tests/rig/scenario.h"

static void test_demo_shows_keys_vanish(struct stack *s G_GNUC_UNUSED)
{
    g_setenv("UNSTALE", unstale_path(), FALSE);
    const char *shown = expect_exit(process_run(LIST(source_path("tests/demo.sh"))), 0).out;
    expect_match(shown, "(?s)UPDATE.*GET user:1\\s+\\(nil\\).*GET user:2\\s+\"Bob\"");
    expect_match(shown, "(?s)UPDATE shop.brands.*MGET.*1\\) \\(nil\\)\\s+2\\) \\(nil\\)\\s+3\\) \"Zen-teapot\"");
}

SCENARIOS(SCENARIO(test_demo_shows_keys_vanish, ON_NO_MYSQL))
