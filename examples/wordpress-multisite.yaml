# A WordPress network with the Redis Object Cache plugin. The plugin writes SITE:GROUP:NAME.
# Site 7 has the tables wp_7_*, and the main site, 1, has wp_*. Each site has the rules of a single WordPress.
# Users, and the list of sites, belong to the whole network. Their keys start with a bare ":".
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0 # if you set WP_REDIS_PREFIX, add it as `prefix`
rules:
  - name: posts
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?posts'
    let: &site {site: '<number|default(1)>'}
    delete:
      - '<site>:posts:<ID>'
      - '<site>:posts:post_parent-<ID>'
      - '<site>:posts:all_page_ids'
      - '<site>:posts:last_changed'
      - '<site>:terms:last_changed'
      - '<site>:comment:last_changed'
      - '<site>:calendar:get_calendar'

  - name: post times
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?posts'
    let: *site
    when: {post_status: publish}
    delete:
      - '<site>:timeinfo:lastpostdate-gmt'
      - '<site>:timeinfo:lastpostdate-blog'
      - '<site>:timeinfo:lastpostdate-server'
      - '<site>:timeinfo:lastpostdate-gmt-<post_type>'
      - '<site>:timeinfo:lastpostdate-blog-<post_type>'
      - '<site>:timeinfo:lastpostdate-server-<post_type>'
      - '<site>:timeinfo:lastpostmodified-gmt'
      - '<site>:timeinfo:lastpostmodified-blog'
      - '<site>:timeinfo:lastpostmodified-server'
      - '<site>:timeinfo:lastpostmodified-gmt-<post_type>'
      - '<site>:timeinfo:lastpostmodified-blog-<post_type>'
      - '<site>:timeinfo:lastpostmodified-server-<post_type>'

  - name: post meta
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?postmeta'
    let: *site
    delete: ['<site>:post_meta:<post_id>', '<site>:posts:last_changed']

  - name: terms
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?(terms|term_taxonomy)'
    let: *site
    delete: ['<site>:terms:<term_id>', '<site>:terms:last_changed']

  - name: term meta
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?termmeta'
    let: *site
    delete: ['<site>:term_meta:<term_id>', '<site>:terms:last_changed']

  - name: terms of posts
    table_regex: 'wordpress\.(?<prefix>wp_((?<number>[0-9]+)_)?)term_relationships'
    let: *site
    includes:
      - {table: '<prefix>term_taxonomy', as: kind, join: {term_taxonomy_id: term_taxonomy_id}, changed: term_id}
    delete: ['<site>:<kind.taxonomy>_relationships:<object_id>', '<site>:terms:last_changed', '<site>:posts:last_changed']

  - name: comments
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?comments'
    let: *site
    delete:
      - '<site>:comment:<comment_ID>'
      - '<site>:comment:last_changed'
      - '<site>:timeinfo:lastcommentmodified-gmt'
      - '<site>:timeinfo:lastcommentmodified-blog'
      - '<site>:timeinfo:lastcommentmodified-server'

  - name: comment meta
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?commentmeta'
    let: *site
    delete: ['<site>:comment_meta:<comment_id>', '<site>:comment:last_changed']

  - name: links
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?links'
    let: *site
    delete: ['<site>:bookmark:<link_id>', '<site>:bookmark:get_bookmarks']

  - name: options
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?options'
    let: *site
    delete: '<site>:options:<option_name|replace(:,-)>'

  - name: autoloaded options
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?options'
    let: *site
    when: {autoload: ['yes', 'on', 'auto-on', 'auto']}
    delete: '<site>:options:alloptions'

  - name: new options
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?options'
    let: *site
    events: [insert, update]
    changed: option_name
    delete: '<site>:options:notoptions'

  - name: calendar options
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?options'
    let: *site
    when: {option_name: [home, permalink_structure, start_of_week, gmt_offset, timezone_string, WPLANG]}
    delete: '<site>:calendar:get_calendar'

  - name: users
    table: wordpress.wp_users
    delete:
      - ':users:<ID>'
      - ':users:last_changed'
      - ':userlogins:<user_login|replace(:,-)>'
      - ':useremail:<user_email|replace(:,-)>'
      - ':userslugs:<user_nicename|replace(:,-)>'

  - name: user meta
    table: wordpress.wp_usermeta
    delete: [':user_meta:<user_id>', ':users:last_changed']

  # A site is also found by the hash of its address.
  - name: sites
    table: wordpress.wp_blogs
    let: {address: '<domain><path>'}
    delete:
      - ':sites:<blog_id>'
      - ':sites:last_changed'
      - ':site-details:<blog_id>'
      - ':blog-details:<blog_id>'
      - ':blog-details:<blog_id>short'
      - ':blog-lookup:<address|md5>'
      - ':blog-lookup:<domain|md5>'
      - ':blog-id-cache:<address|md5>'

  # A site's details repeat four of its options.
  - name: site details
    table_regex: 'wordpress\.wp_((?<number>[0-9]+)_)?options'
    let: *site
    when: {option_name: [blogname, siteurl, home, post_count]}
    delete: [':site-details:<site>', ':blog-details:<site>']
    delete_matching: ':blog-lookup:*'

  - name: site meta
    table: wordpress.wp_blogmeta
    delete: [':blog_meta:<blog_id>', ':sites:last_changed']

  - name: networks
    table: wordpress.wp_site
    delete: [':networks:<id>', ':networks:last_changed', ':site-options:current_network']

  - name: network options
    table: wordpress.wp_sitemeta
    delete: [':site-options:<site_id>-<meta_key|replace(:,-)>', ':site-options:<site_id>-notoptions']
