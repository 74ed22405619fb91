#include "tests/apps/wordpress.h"

#include <string.h>

/* In `statements`, "{wp}" stands for the site's table prefix. */
static void site_edit(struct app *app, struct site site, const char *statements)
{
    g_autoptr(GString) filled = g_string_new(statements);
    g_string_replace(filled, "{wp}", site.tables, 0);
    app_edit(app, filled->str);
}

/* The header with which a feed reader would ask for the feed again. */
static const char *feed_condition(struct app *app, const char *feed)
{
    g_auto(GStrv) parts = g_regex_split_simple("ETag: (.*\r\n)", app_get(app, feed, ""), G_REGEX_NEWLINE_CRLF, 0);
    assert_int_equal(g_strv_length(parts), 3);
    return text("If-None-Match: %s", parts[1]);
}

void wordpress_publish_post(struct app *app, struct site site)
{
    const char *feed = text("%sfeed/", site.path), *condition = feed_condition(app, feed);
    expect_match(app_get(app, feed, condition), "^HTTP/1.. 304");
    site_edit(app, site,
              "INSERT INTO {wp}posts SET post_title = 'Breaking news', post_name = 'breaking-news', post_author = 2,"
              "  post_content = 'A whale in the harbour', post_excerpt = '', to_ping = '', pinged = '',"
              "  post_content_filtered = '', post_date = UTC_TIMESTAMP(), post_date_gmt = UTC_TIMESTAMP(),"
              "  post_modified = UTC_TIMESTAMP(), post_modified_gmt = UTC_TIMESTAMP()");
    expect_match(app_get(app, feed, condition), "(?s)^HTTP/1.. 200.*Breaking news");
}

void wordpress_delete_post(struct app *app, struct site site)
{
    site_edit(app, site,
              "DELETE FROM {wp}posts WHERE post_type = 'post' AND comment_count > 0 ORDER BY post_date DESC LIMIT 1");
}

void wordpress_rename_term(struct app *app, struct site site)
{
    site_edit(app, site, "UPDATE {wp}terms SET name = 'Boating', slug = 'boating' WHERE slug = 'sailing'");
}

void wordpress_move_post(struct app *app, struct site site)
{
    site_edit(app, site,
              "UPDATE {wp}term_relationships SET term_taxonomy_id ="
              "  (SELECT term_taxonomy_id FROM {wp}term_taxonomy JOIN {wp}terms USING (term_id)"
              "   WHERE slug = 'town-hall') WHERE object_id = 1");
}

void wordpress_approve_comment(struct app *app, struct site site)
{
    site_edit(app, site,
              "UPDATE {wp}comments SET comment_approved = '1', comment_date_gmt = UTC_TIMESTAMP()"
              "  WHERE comment_approved = '0' ORDER BY comment_ID LIMIT 1");
}

void wordpress_change_role(struct app *app, struct site site)
{
    site_edit(app, site,
              "UPDATE wp_usermeta SET meta_value = 'a:1:{s:6:\"editor\";b:1;}' WHERE meta_key = '{wp}capabilities'"
              "  AND user_id = (SELECT ID FROM wp_users WHERE user_login = 'jonas')");
    expect_match(app_get(app, text("%swp-json/wp/v2/users/me?context=edit&as=jonas", site.path), ""),
                 "\"roles\":\\[\"editor\"\\]");
}

static struct result run_client(struct app *app, const char *program, const char *argument)
{
    return expect_exit(
        process_run(LIST(program, "--no-defaults", "-S", app->stack->mysql->socket, "-uroot", "wordpress", argument)),
        0);
}

const char *wordpress_dump(struct app *app)
{
    const char *path = text("%s/wordpress.sql", folder_new("dump"));
    run_client(app, text("%s/unstale/mariadb-client/usr/bin/mariadb-dump", g_get_user_cache_dir()),
               text("--result-file=%s", path));
    return path;
}

void wordpress_import(struct app *app, const char *dump)
{
    const char *before = app_get(app, "/", "");
    run_client(app, "mariadb", text("--execute=source %s", dump));
    app_expect_fresh(app);
    assert_string_not_equal(strstr(before, "<html"), strstr(app_get(app, "/", ""), "<html"));
}

const char *const *wordpress_add_transients(struct app *app, struct site site)
{
    const char *const *keys =
        list_parse(text("%stransient:doing_cron %stransient:exchange_rates", site.keys, site.keys));
    keys_fill(app->stack->redis, keys);
    return keys;
}
