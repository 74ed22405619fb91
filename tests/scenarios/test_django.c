/* Django's admin under django-cacheops, both unchanged, with examples/django-cacheops.yaml. */
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

/* Debian's own interpreter is the one that sees Debian's Django. */
static const char *site(struct stack *s, const char *command)
{
    return expect_exit(process_run(LIST("/usr/bin/python3", source_path("tests/fixtures/django_site.py"),
                                        text("%d", s->mysql->port), text("%d", s->redis->port), command)),
                       0)
        .out;
}

static void expect_pages(struct stack *s, const char *ada, const char *bob)
{
    if (s->sidecar)
        settle(s);
    assert_string_equal(site(s, "browse"), text("ada: %s\nbob: %s\n", ada, bob));
}

static void test_raw_sql_reaches_the_admin(struct stack *s)
{
    sql(s, "CREATE DATABASE django CHARACTER SET utf8mb4; USE django;"
           "CREATE USER IF NOT EXISTS django@'127.0.0.1'; GRANT ALL ON django.* TO django@'127.0.0.1'");
    site(s, "install");
    expect_pages(s, "Ada | Note by ada (queried)", "Bob | Note by bob (queried)");

    /* Without unstale the old name stays. */
    sql(s, "UPDATE auth_user SET first_name = 'Augusta' WHERE username = 'ada'");
    expect_pages(s, "Ada | Note by ada (cached)", "Bob | Note by bob (cached)");

    example_start(s, "django-cacheops");
    sql(s, "UPDATE auth_user SET first_name = 'Countess' WHERE username = 'ada'");
    expect_pages(s, "Countess | Note by ada (queried)", "Bob | Note by bob (cached)");

    sql(s, "UPDATE django_admin_log SET object_repr = 'Edited' WHERE user_id = 2");
    expect_pages(s, "Countess | Note by ada (cached)", "Bob | Edited (queried)");

    sql(s, "INSERT INTO auth_user_user_permissions (user_id, permission_id) "
           "SELECT 1, id FROM auth_permission WHERE codename = 'view_group'");
    expect_pages(s, "Countess | Note by ada | group (queried)", "Bob | Edited (cached)");

    sql(s, "TRUNCATE django_admin_log");
    expect_pages(s, "Countess | group (queried)", "Bob (queried)");
    expect_kept(s, "conj:auth_user:id=2", "schemes:django_admin_log");
}

SCENARIOS(SCENARIO(test_raw_sql_reaches_the_admin, ON_MARIADB))
