<?php
// Installs the main site. With the argument wordpress-multisite, it also turns it into a network.

require __DIR__ . '/config.php';
define('WP_INSTALLING', true);
define('WP_SITEURL', 'http://app.test');
require ABSPATH . 'wp-settings.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
require __DIR__ . '/content.php';

wp_install('The Harbour Gazette', 'admin', 'admin@app.test', true, '', 'only for tests');
create_users();
$is_network = $argv[1] === 'wordpress-multisite';
fill_site($is_network ? 12 : 30);

if ($is_network) {
    foreach ($wpdb->tables('ms_global') as $table => $name) {
        $wpdb->$table = $name;
    }
    install_network();
    $result = populate_network(1, 'app.test', 'admin@app.test', 'Harbour Network', '/', false);
    if (is_wp_error($result)) {
        throw new RuntimeException($result->get_error_message());
    }
}
