# WordPress with the Redis Object Cache plugin, on a single site with the table prefix wp_.
# The plugin writes PREFIX:GROUP:NAME and turns each ":" inside NAME into "-".
# WordPress names its cached query results after a last_changed key, so removing that key retires them all.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
  prefix: 'wp:' # put WP_REDIS_PREFIX, if you set it, in front
rules:
  - table: wordpress.wp_posts
    delete: ['posts:<ID>', 'posts:post_parent-<ID>', 'posts:last_changed']

  - table: wordpress.wp_postmeta
    delete: ['post_meta:<post_id>', 'posts:last_changed']

  - name: options
    table: wordpress.wp_options
    delete: 'options:<option_name|replace(:,-)>'

  # Autoloaded options share one large entry, which the other options should leave alone.
  - name: autoloaded options
    table: wordpress.wp_options
    when: {autoload: ['yes', 'on', 'auto-on', 'auto']}
    delete: 'options:alloptions'

  # The list of options that were asked for and did not exist.
  - name: new options
    table: wordpress.wp_options
    events: [insert, update]
    changed: option_name
    delete: 'options:notoptions'

  - table: wordpress.wp_users
    delete:
      - 'users:<ID>'
      - 'users:last_changed'
      - 'userlogins:<user_login|replace(:,-)>'
      - 'useremail:<user_email|replace(:,-)>'
      - 'userslugs:<user_nicename|replace(:,-)>'

  - table: wordpress.wp_usermeta
    delete: ['user_meta:<user_id>', 'users:last_changed']
