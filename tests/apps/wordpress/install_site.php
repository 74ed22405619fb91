<?php
// Adds a second site, with a block theme, to the network that install.php made.

require __DIR__ . '/config.php';
require ABSPATH . 'wp-settings.php';
require __DIR__ . '/content.php';

use_pretty_permalinks();
switch_to_blog(wpmu_create_blog('app.test', '/travel/', 'Slow Travel', 1, ['public' => 1]));
foreach (PEOPLE as $login => [, $role]) {
    add_user_to_blog(get_current_blog_id(), get_user_by('login', $login)->ID, $role);
}
fill_site(8);
switch_theme('twentytwentythree');
