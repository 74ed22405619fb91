/* WordPress, with examples/wordpress.yaml. */
#include "tests/apps/wordpress.h"
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

static const struct site blog = {"wp_", "wp:", "/"};

static void test_preset_keeps_every_page_fresh(struct stack *s)
{
    struct app *app = app_start(s, "wordpress", "wordpress");
    const char *const *transients = wordpress_add_transients(app, blog);
    const char *dump = wordpress_dump(app);
    example_start(s, "wordpress");

    wordpress_publish_post(app, blog);
    wordpress_delete_post(app, blog);
    wordpress_rename_term(app, blog);
    wordpress_move_post(app, blog);
    wordpress_approve_comment(app, blog);
    wordpress_change_role(app, blog);
    app_edit(app, "UPDATE wp_term_taxonomy SET taxonomy = 'category' WHERE term_id ="
                  "  (SELECT term_id FROM wp_terms WHERE slug = 'ferries')");
    app_edit(app, "UPDATE wp_users SET display_name = 'Mira Bell', user_nicename = 'bell' WHERE user_login = 'mira'");
    app_edit(app, "UPDATE wp_postmeta SET meta_value = '1' WHERE meta_key = '_menu_item_object_id' LIMIT 1");
    app_edit(app, "UPDATE wp_options SET option_value = '0' WHERE option_name = 'start_of_week'");
    wordpress_import(app, dump);
    keys_expect_present(s->redis, transients);
}

SCENARIOS(SCENARIO(test_preset_keeps_every_page_fresh, ON_MARIADB))
