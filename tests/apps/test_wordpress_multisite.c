/* A network of two WordPress sites, with examples/wordpress-multisite.yaml. */
#include "tests/apps/audits.h"
#include "tests/apps/wordpress.h"
#include "tests/rig/scenario.h"

static const struct site gazette = {"wp_", "1:", "/"};
static const struct site travel = {"wp_2_", "2:", "/travel/"};

static void test_preset_keeps_every_page_fresh(struct stack *s)
{
    struct app *app = app_start(s, "wordpress-multisite", "wordpress");
    const char *const *transients =
        list_join(wordpress_add_transients(app, gazette), wordpress_add_transients(app, travel));
    cache_fill(s, ":site-transient:update_core");
    const char *dump = wordpress_dump(app);
    expect_match(init_settings(s, "wordpress", ""), "--preset wordpress-multisite$");
    init_settings(s, "wordpress", "--preset wordpress-multisite");
    start_again(s);
    app_expect_clean_audit(app, "UPDATE wp_2_posts SET post_title = CONCAT(post_title, '!') WHERE ID = 2");

    /* Post 1 of one site is not post 1 of another. */
    sql(s, "UPDATE wp_2_posts SET post_title = 'Bon voyage' WHERE ID = 1");
    expect_gone(s, "2:posts:1");
    expect_kept(s, "1:posts:1");

    wordpress_publish_post(app, travel);
    wordpress_delete_post(app, gazette);
    wordpress_rename_term(app, travel);
    wordpress_move_post(app, gazette);
    wordpress_move_post(app, travel);
    wordpress_approve_comment(app, gazette);
    wordpress_change_role(app, travel);
    /* The toolbar of every site shows the names of a user's other sites. */
    app_edit(app, "UPDATE wp_2_options SET option_value = 'Fast Travel' WHERE option_name = 'blogname'");
    app_edit(app, "UPDATE wp_sitemeta SET meta_value = 'a:1:{i:0;s:4:\"mira\";}' WHERE meta_key = 'site_admins'");
    app_edit(app, "UPDATE wp_blogs SET archived = 1 WHERE path = '/travel/'");
    wordpress_import(app, dump);
    keys_expect_present(s->redis, list_join(transients, LIST(":site-transient:update_core")));
}

SCENARIOS(SCENARIO(test_preset_keeps_every_page_fresh, ON_MARIADB))
