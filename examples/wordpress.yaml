# WordPress with the Redis Object Cache plugin, on a single site with the table prefix wp_.
# The plugin writes PREFIX:GROUP:NAME and turns each ":" inside NAME into "-".
# WordPress names its cached query results after a last_changed key, so removing that key retires them all.
# Transients, and the locks that are kept in them, belong to no row and are left alone.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
  prefix: 'wp:' # put WP_REDIS_PREFIX, if you set it, in front
rules:
  # Queries for terms and for comments can join the posts, so their results go too.
  - name: posts
    table: wordpress.wp_posts
    delete:
      - 'posts:<ID>'
      - 'posts:post_parent-<ID>'
      - 'posts:all_page_ids'
      - 'posts:last_changed'
      - 'terms:last_changed'
      - 'comment:last_changed'
      - 'calendar:get_calendar'

  # The time of the latest post. A feed answers "304 Not Modified" for as long as that stays the same.
  - name: post times
    table: wordpress.wp_posts
    when: {post_status: publish}
    delete:
      - 'timeinfo:lastpostdate-gmt'
      - 'timeinfo:lastpostdate-blog'
      - 'timeinfo:lastpostdate-server'
      - 'timeinfo:lastpostdate-gmt-<post_type>'
      - 'timeinfo:lastpostdate-blog-<post_type>'
      - 'timeinfo:lastpostdate-server-<post_type>'
      - 'timeinfo:lastpostmodified-gmt'
      - 'timeinfo:lastpostmodified-blog'
      - 'timeinfo:lastpostmodified-server'
      - 'timeinfo:lastpostmodified-gmt-<post_type>'
      - 'timeinfo:lastpostmodified-blog-<post_type>'
      - 'timeinfo:lastpostmodified-server-<post_type>'

  - name: post meta
    table: wordpress.wp_postmeta
    delete: ['post_meta:<post_id>', 'posts:last_changed']

  # A cached term is made of a row of each of these tables.
  - name: terms
    table: [wordpress.wp_terms, wordpress.wp_term_taxonomy]
    delete: ['terms:<term_id>', 'terms:last_changed']

  - name: term meta
    table: wordpress.wp_termmeta
    delete: ['term_meta:<term_id>', 'terms:last_changed']

  # A post's categories are in category_relationships:ID, and so on for each taxonomy, whose name is in another table.
  - name: terms of posts
    table: wordpress.wp_term_relationships
    includes:
      - {table: wp_term_taxonomy, as: kind, join: {term_taxonomy_id: term_taxonomy_id}, changed: term_id}
    delete: ['<kind.taxonomy>_relationships:<object_id>', 'terms:last_changed', 'posts:last_changed']

  - name: comments
    table: wordpress.wp_comments
    delete:
      - 'comment:<comment_ID>'
      - 'comment:last_changed'
      - 'timeinfo:lastcommentmodified-gmt'
      - 'timeinfo:lastcommentmodified-blog'
      - 'timeinfo:lastcommentmodified-server'

  - name: comment meta
    table: wordpress.wp_commentmeta
    delete: ['comment_meta:<comment_id>', 'comment:last_changed']

  - name: links
    table: wordpress.wp_links
    delete: ['bookmark:<link_id>', 'bookmark:get_bookmarks']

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

  # The calendar is cached as HTML, with its links and its first day of the week.
  - name: calendar options
    table: wordpress.wp_options
    when: {option_name: [home, permalink_structure, start_of_week, gmt_offset, timezone_string, WPLANG]}
    delete: 'calendar:get_calendar'

  - name: users
    table: wordpress.wp_users
    delete:
      - 'users:<ID>'
      - 'users:last_changed'
      - 'userlogins:<user_login|replace(:,-)>'
      - 'useremail:<user_email|replace(:,-)>'
      - 'userslugs:<user_nicename|replace(:,-)>'

  # Roles are kept here.
  - name: user meta
    table: wordpress.wp_usermeta
    delete: ['user_meta:<user_id>', 'users:last_changed']
