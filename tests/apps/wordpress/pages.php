<?php
// Prints the path of each page and feed, on every site.

function site_urls(): array
{
    $urls = array_map('home_url', [
        '/', '/page/2/', '/?s=harbour', '/2024/', '/2024/03/', '/feed/', '/feed/atom/', '/comments/feed/',
        '/breaking-news/', '/?as=mira', '/?as=jonas', '/wp-json/wp/v2/posts', '/wp-json/wp/v2/comments',
        '/wp-json/wp/v2/categories', '/wp-json/wp/v2/users/me?context=edit&as=jonas',
    ]);
    $posts = get_posts(['post_type' => ['post', 'page'], 'post_status' => 'publish', 'numberposts' => -1]);
    foreach ($posts as $post) {
        array_push($urls, get_permalink($post), get_author_posts_url($post->post_author));
    }
    foreach (get_terms(['taxonomy' => ['category', 'post_tag'], 'hide_empty' => false]) as $term) {
        $urls[] = get_term_link($term);
    }
    return [...$urls, get_post_comments_feed_link(1), get_category_feed_link(1)];
}

header('Content-Type: text/plain');
foreach (is_multisite() ? get_sites(['fields' => 'ids']) : [null] as $site) {
    if ($site) {
        switch_to_blog($site);
        $wp_rewrite->init();
        create_initial_taxonomies();
    }
    echo implode("\n", array_map('wp_make_link_relative', array_unique(site_urls()))), "\n";
}
