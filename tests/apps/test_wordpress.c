/* WordPress, with examples/wordpress.yaml. */
#include "tests/apps/audits.h"
#include "tests/apps/wordpress.h"
#include "tests/rig/scenario.h"

static const struct site blog = {"wp_", "wp:", "/"};

static void test_preset_keeps_every_page_fresh(struct stack *s)
{
    struct app *app = app_start(s, "wordpress", "wordpress");
    const char *const *transients = wordpress_add_transients(app, blog);
    const char *dump = wordpress_dump(app);
    const char *file = init_settings(s, "wordpress", "");
    expect_match(file, "--preset wordpress$");
    expect_match(file, "^    table: wordpress.wp_postmeta\\n    delete: 'post_meta:<post_id>'");
    expect_no_match(file, "^    delete.*(meta_id>|transient)");
    init_settings(s, "wordpress", "--preset wordpress");
    expect_exit(unstale(s, "check"), 0);
    start_again(s);
    app_expect_clean_audit(app, "UPDATE wp_posts SET post_title = CONCAT(post_title, '!') WHERE ID = 1");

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
    app_expect_planted_found(app,
                             "UPDATE wp_posts SET post_title = CONCAT('Old: ', post_title) WHERE ID % 9 = 1;"
                             "UPDATE wp_posts SET post_content = CONCAT(post_content, '<p>More</p>') WHERE ID % 9 = 2;"
                             "UPDATE wp_comments SET comment_author = 'Anonymous' WHERE comment_ID % 8 = 3;"
                             "UPDATE wp_terms SET name = 'Boats' WHERE slug = 'ferries'",
                             LIST("wp:posts:[0-9]*", "wp:comment:[0-9]*", "wp:terms:[0-9]*"));
}

SCENARIOS(SCENARIO(test_preset_keeps_every_page_fresh, ON_MARIADB))
