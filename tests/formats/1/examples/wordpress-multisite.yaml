# A WordPress network with the Redis Object Cache plugin. See wordpress.yaml for what each key holds.
# Keys start with the id of their site. Site 7 has the tables wp_7_*, and the main site, 1, has wp_*.
# Users belong to the whole network, and their keys start with a bare ":".
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
rules:
  - name: posts
    table_regex: 'wordpress\.wp_(?<site>[0-9]+)_posts'
    delete: ['<site>:posts:<ID>', '<site>:posts:post_parent-<ID>', '<site>:posts:last_changed']

  - name: post meta
    table_regex: 'wordpress\.wp_(?<site>[0-9]+)_postmeta'
    delete: ['<site>:post_meta:<post_id>', '<site>:posts:last_changed']

  - name: options
    table_regex: 'wordpress\.wp_(?<site>[0-9]+)_options'
    delete: ['<site>:options:<option_name|replace(:,-)>', '<site>:options:alloptions', '<site>:options:notoptions']

  - table: wordpress.wp_posts
    delete: ['1:posts:<ID>', '1:posts:post_parent-<ID>', '1:posts:last_changed']

  - table: wordpress.wp_postmeta
    delete: ['1:post_meta:<post_id>', '1:posts:last_changed']

  - table: wordpress.wp_options
    delete: ['1:options:<option_name|replace(:,-)>', '1:options:alloptions', '1:options:notoptions']

  - table: wordpress.wp_users
    delete:
      - ':users:<ID>'
      - ':users:last_changed'
      - ':userlogins:<user_login|replace(:,-)>'
      - ':useremail:<user_email|replace(:,-)>'
      - ':userslugs:<user_nicename|replace(:,-)>'

  - table: wordpress.wp_usermeta
    delete: [':user_meta:<user_id>', ':users:last_changed']
