<?php
// What wp-config.php would hold. tests/apps/serve.sh sets the environment.

define('ABSPATH', getenv('WORDPRESS_DIR') . '/');
define('WP_CONTENT_DIR', getenv('CONTENT_DIR'));
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('DB_HOST', '127.0.0.1:' . getenv('MYSQL_PORT'));
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
$table_prefix = 'wp_';

foreach (['AUTH', 'SECURE_AUTH', 'LOGGED_IN', 'NONCE'] as $scheme) {
    define("{$scheme}_KEY", "$scheme key, only for tests");
    define("{$scheme}_SALT", "$scheme salt, only for tests");
}

$_SERVER['HTTP_HOST'] = $_SERVER['SERVER_NAME'] = 'app.test';
$_SERVER += ['REQUEST_URI' => '/', 'REMOTE_ADDR' => '127.0.0.1'];
if (getenv('NETWORK')) {
    define('MULTISITE', true);
    define('SUBDOMAIN_INSTALL', false);
}

// The installers and uncached requests leave Redis alone.
if (PHP_SAPI === 'cli-server' && !isset($_SERVER['HTTP_X_UNCACHED'])) {
    define('WP_REDIS_PORT', (int) getenv('REDIS_PORT'));
}

// Nothing leaves this machine.
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
require_once ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('blocked', 'The tests make no requests.'));
add_filter('pre_wp_mail', fn() => true);
