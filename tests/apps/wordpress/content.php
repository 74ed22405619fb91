<?php
// The sample content, written through WordPress's own functions. It is the same on every run.

const PEOPLE = [
    'mira' => ['Mira Okafor', 'editor'],
    'jonas' => ['Jonas Lindqvist', 'subscriber'],
    'chloe' => ['Chloé Marchand', 'author'],
    'tomasz' => ['Tomasz Wieczorek', 'author'],
    'priya' => ['Priya Raghavan', 'author'],
];
const CATEGORIES = ['Town Hall', 'Food and Drink', 'Sailing', 'Local History'];
const TAGS = ['ferries', 'weekend', 'volunteers', 'weather', 'interview'];
const SUBJECTS = ['the old lighthouse', 'the fish market', 'the night ferry', 'our harbour wall', 'the rowing club',
    'the customs house', 'a Victorian boatyard', 'the tidal pool', 'the lifeboat crew', 'the coastal path'];
const HEADLINES = ['A morning at %s', 'What next for %s?', 'Fifty years of %s', 'Why we still need %s', 'In praise of %s'];
const SENTENCES = ['Few people remember how %s looked before the storm.', 'The council will vote on %s in spring.',
    'Visitors often ask the way to %s.', 'Volunteers spent the winter raising money for %s.',
    'There is no better place to watch the tide than %s.', 'My grandmother never tired of talking about %s.'];
const READERS = ['Edith Crane', 'Samuel Adeyemi', 'Noor Haddad', 'Liam Gallagher-Reid', 'Yuki Tanabe', 'Rosa Ibáñez'];

function pick(array $choices)
{
    return $choices[mt_rand(0, count($choices) - 1)];
}

function prose(int $sentences): string
{
    return implode(' ', array_map(fn() => sprintf(pick(SENTENCES), pick(SUBJECTS)), range(1, $sentences)));
}

function create_users(): void
{
    foreach (PEOPLE as $login => [$name, $role]) {
        [$first, $last] = explode(' ', $name);
        wp_insert_user([
            'user_login' => $login, 'user_pass' => 'only for tests', 'user_email' => "$login@app.test", 'role' => $role,
            'display_name' => $name, 'first_name' => $first, 'last_name' => $last, 'description' => prose(1),
        ]);
    }
}

function use_pretty_permalinks(): void
{
    $GLOBALS['wp_rewrite']->init();
    $GLOBALS['wp_rewrite']->set_permalink_structure('/%postname%/');
    create_initial_taxonomies();
    flush_rewrite_rules(false);
}

// Widgets and a menu, so that every page shows much of the database.
function decorate(array $categories): void
{
    $blocks = ['latest-posts', 'latest-comments', 'archives', 'categories {"showPostCounts":true}', 'tag-cloud', 'calendar'];
    $widgets = [];
    foreach ($blocks as $i => $block) {
        $widgets[$i + 2] = ['content' => "<!-- wp:$block /-->"];
    }
    update_option('widget_block', $widgets + ['_multiwidget' => 1]);
    update_option('sidebars_widgets', ['sidebar-1' => array_map(fn($id) => "block-$id", array_keys($widgets)), 'array_version' => 3]);

    $menu = wp_create_nav_menu('Sections');
    foreach ($categories as $category) {
        wp_update_nav_menu_item($menu, 0, ['menu-item-type' => 'taxonomy', 'menu-item-object' => 'category',
            'menu-item-object-id' => $category, 'menu-item-status' => 'publish']);
    }
    set_theme_mod('nav_menu_locations', ['primary' => $menu]);
}

function create_post(int $number, array $categories): void
{
    $time = strtotime('2024-02-01 08:00 UTC') + $number * 3 * DAY_IN_SECONDS + mt_rand(0, 36000);
    $post = wp_insert_post([
        'post_title' => sprintf(pick(HEADLINES), pick(SUBJECTS)),
        'post_content' => '<p>' . prose(4) . "</p>\n<p>" . prose(3) . '</p>',
        'post_status' => $number === 7 ? 'private' : 'publish',
        'post_author' => get_user_by('login', pick(['mira', 'chloe', 'tomasz', 'priya']))->ID,
        'post_date' => gmdate('Y-m-d H:i:s', $time),
        'post_category' => [$categories[$number % count($categories)]],
        'meta_input' => ['photo_credit' => pick(READERS), 'standfirst' => prose(1)],
    ]);
    wp_set_post_tags($post, [pick(TAGS), pick(TAGS)]);
    for ($i = 0; $i < $number % 4; $i++) {
        $reader = pick(READERS);
        wp_insert_comment([
            'comment_post_ID' => $post, 'comment_author' => $reader, 'comment_content' => prose(2),
            'comment_author_email' => sanitize_title($reader) . '@mail.test',
            'comment_date' => gmdate('Y-m-d H:i:s', $time + ($i + 1) * 4000),
            'comment_approved' => $i === 2 ? 0 : 1, 'comment_meta' => ['town' => pick(['Whitby', 'Falmouth', 'Oban'])],
        ]);
    }
}

function fill_site(int $posts): void
{
    global $wpdb;
    mt_srand(get_current_blog_id());
    use_pretty_permalinks();
    // The first post and comment date from the installation. An edit made now must be later than they are.
    $then = '2024-01-15 09:00:00';
    $wpdb->query("UPDATE $wpdb->posts SET post_date = '$then', post_date_gmt = '$then', post_modified = '$then', post_modified_gmt = '$then'");
    $wpdb->query("UPDATE $wpdb->comments SET comment_date = '$then', comment_date_gmt = '$then'");

    $categories = array_map(fn($name) => wp_insert_term($name, 'category', ['description' => prose(1)])['term_id'], CATEGORIES);
    foreach ($categories as $category) {
        add_term_meta($category, 'banner', prose(1));
    }
    for ($number = 1; $number <= $posts; $number++) {
        create_post($number, $categories);
    }
    decorate($categories);
}
