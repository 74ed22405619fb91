/* A site on Django's own cache with examples/django.yaml, and Django's admin with examples/django-cacheops.yaml. */
#include "tests/apps/audits.h"
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

#define SESSIONS ":1:django.contrib.sessions.cache*"

static void news_edit(struct app *app)
{
    assert_int_equal(app_edit(app, "UPDATE news_comment SET approved = 1 WHERE NOT approved LIMIT 1"), 1);
    app_edit(app, "UPDATE news_author SET name = 'Nellie Bly', username = 'nellie-bly' WHERE id = 1");
    app_edit(app, "UPDATE news_tag SET label = 'comment' WHERE label = 'analysis'");
    app_edit(app, "DELETE FROM news_article_tags LIMIT 1");
    app_edit(app, "UPDATE news_section SET slug = 'money', title = 'Money' WHERE slug = 'business'");
    app_edit(app, "UPDATE news_article SET section_id = section_id % 5 + 1 WHERE id = 200");
    app_edit(app, "INSERT INTO news_article (headline, body, published_at, author_id, section_id)"
                  "  VALUES ('Stop press', '', NOW(), 2, 1)");
    app_edit(app, "TRUNCATE news_comment");
    assert_int_equal(keys_count(app->stack->redis, SESSIONS), 20);
}

static void test_example_keeps_the_news_site_fresh(struct stack *s)
{
    struct app *app = app_start(s, "django", "news");
    example_start(s, "django");
    expect_exit(unstale(s, "audit --all"), 0);
    news_edit(app);
}

static void test_init_keeps_the_news_site_fresh(struct stack *s)
{
    struct app *app = app_start(s, "django", "news");
    expect_no_match(init_settings(s, "news", ""), "preset");
    start_again(s);
    app_expect_clean_audit(app, "UPDATE news_article SET body = CONCAT(body, '!') WHERE id < 20");
    news_edit(app);
    app_expect_planted_found(app,
                             "UPDATE news_article SET headline = CONCAT('Update: ', headline) WHERE id % 15 = 1;"
                             "UPDATE news_article SET body = REPLACE(body, 'e', 'E') WHERE id % 15 = 2;"
                             "UPDATE news_author SET name = 'Staff Writer' WHERE id = 7",
                             LIST(":1:article:*", ":1:author:*"));
}

static void test_preset_keeps_the_admin_fresh(struct stack *s)
{
    struct app *app = app_start(s, "django-cacheops", "django");
    expect_match(init_settings(s, "django", ""), "--preset django-cacheops$");
    init_settings(s, "django", "--preset django-cacheops");
    expect_exit(unstale(s, "audit"), 0);
    start_again(s);

    sql(s, "UPDATE auth_user SET last_name = 'King' WHERE username = 'ada'");
    expect_gone(s, "conj:auth_user:username=ada");
    expect_kept(s, "conj:auth_user:username=bob");
    app_expect_fresh(app);

    app_edit(app, "UPDATE auth_user SET first_name = 'Countess' WHERE username = 'ada'");
    app_edit(app, "UPDATE auth_user SET is_staff = 0 WHERE username = 'hana'");
    app_edit(app, "UPDATE django_admin_log SET object_repr = 'Edited', change_message = 'By hand' WHERE user_id = 2");
    app_edit(app, "INSERT INTO auth_user_user_permissions (user_id, permission_id)"
                  "  SELECT 1, id FROM auth_permission WHERE codename = 'view_group'");
    app_edit(app, "INSERT INTO auth_user_groups (user_id, group_id) VALUES (2, 1)");
    app_edit(app, "DELETE FROM auth_group_permissions WHERE group_id = 2");
    app_edit(app, "UPDATE auth_group SET name = 'Support' WHERE id = 1");
    app_edit(app, "UPDATE auth_permission SET codename = 'retired' WHERE codename = 'view_group'");
    app_edit(app, "TRUNCATE django_admin_log");
    expect_kept(s, "schemes:django_admin_log");
}

SCENARIOS(SCENARIO(test_example_keeps_the_news_site_fresh, ON_MARIADB),
          SCENARIO(test_init_keeps_the_news_site_fresh, ON_MARIADB),
          SCENARIO(test_preset_keeps_the_admin_fresh, ON_MARIADB))
