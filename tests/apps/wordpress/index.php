<?php
// The front controller: WordPress's own index.php, with our settings in place of Debian's wp-config.php.

require __DIR__ . '/config.php';
define('WP_USE_THEMES', true);
$_SERVER['PHP_SELF'] = $_SERVER['SCRIPT_NAME'] = '/index.php';
unset($_SERVER['PATH_INFO']);

// ?as=LOGIN stands in for a login, which would write to the database. A nonce must not change between two requests.
add_filter('determine_current_user', fn() => isset($_GET['as']) ? get_user_by('login', $_GET['as'])->ID : 0, 99);
add_filter('nonce_life', fn() => PHP_INT_MAX);

require ABSPATH . 'wp-settings.php';

if ($_SERVER['REQUEST_URI'] === '/pages') {
    require __DIR__ . '/pages.php';
} else {
    wp();
    require ABSPATH . WPINC . '/template-loader.php';
}
