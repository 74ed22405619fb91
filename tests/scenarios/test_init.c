/* `unstale init`: live rules only for what the cached values prove. */
#include "tests/scenarios/catalogue.h"

static void test_init_leads_to_the_first_invalidation(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('app:x:', p.id), JSON_OBJECT('name', p.name, 'brand', b.name) FROM products p JOIN "
                   "brands b ON b.id = brand_id");
    cache_query(s, "SELECT CONCAT('app:bySku::', sku), " PRODUCT_JSON " FROM products p");
    cache_query(s, "SELECT CONCAT('app:login_', LOWER(email)), JSON_OBJECT('name', name) FROM users");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "^  prefix: 'app:'");
    expect_match(file, "#   shop.brands: name in 200 of 200\\n.*\\n    table: shop.products\\n    delete: 'x:<id>'\\n  "
                       "  includes:\\n      - brands$");
    expect_match(file, "^    delete: 'bySku::<sku>'");
    expect_match(file, "^    delete: 'login_<email\\|lower>'");
    expect_no_match(file, "example\\.com|\\bThing|Person|got no rule|" MYSQL_ACCOUNT_PASSWORD);

    expect_no_match(expect_exit(unstale(s, "check"), 0).out, "^PROBLEM|no key of the shape");
    expect_exit(unstale(s, "audit"), 0);
    start_again(s);
    sql(s, "UPDATE brands SET name = 'New' WHERE id = (SELECT brand_id FROM products WHERE id = 1); UPDATE users SET "
           "name = 'New' WHERE id = 1");
    expect_gone(s, "app:x:1", "app:login_user1@example.com");
    expect_kept(s, "app:bySku::SKU-7", "app:login_user2@example.com");
}

static void test_pages_get_a_glob(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('byBrand::SimpleKey [', brand_id, ', ', id % 3, ']'), GROUP_CONCAT(" PRODUCT_JSON
                   ") FROM products p GROUP BY 1");
    cache_query(s, "SELECT CONCAT('users:page:', id DIV 10), GROUP_CONCAT(JSON_QUOTE(name)) FROM users GROUP BY 1");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "^    delete_matching: 'byBrand::SimpleKey \\\\\\[<brand_id>, \\*'");
    expect_match(file, "^    table: shop.users\\n    delete_matching: 'users:page:\\*'");
    expect_exit(unstale(s, "audit"), 0);
}

static void test_keys_that_hold_no_row_get_no_live_rule(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('user:', id), JSON_OBJECT('name', name) FROM users UNION SELECT CONCAT('user:', id, "
                   "':resetToken'), SHA1(id) FROM users "
                   "UNION SELECT CONCAT('lock:user:', id), '1' FROM users UNION SELECT CONCAT('product:', id), "
                   "CRC32(name) FROM products");
    /* These hold rows, but removing them would lose what is nowhere else. */
    cache_query(s, "SELECT CONCAT('session:', id), JSON_OBJECT('email', email) FROM users UNION "
                   "SELECT CONCAT('mine:', u.id), GROUP_CONCAT(JSON_QUOTE(p.name)) FROM users u JOIN products p ON "
                   "CRC32(u.id * p.id) % 50 = 0 GROUP BY 1");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "^    delete: 'user:<id>'");
    expect_no_match(file, "^    delete.*(Token|lock|product|session|mine)");
    expect_match(file, "# Not live: .*state.*\\n(.*\\n){2}  #   delete: 'session:<id>'");
    for (const char *const *left =
             LIST("user:\\*:resetToken \\(60\\)", "lock:user:\\* \\(60\\)", "product:\\* \\(300\\)");
         *left; left++)
        expect_match(file, text("^#   %s", *left));
}

static void test_state_that_mentions_a_row_gets_no_live_rule(struct stack *s)
{
    catalogue_create(s);
    cache_query(
        s, "SELECT CONCAT('magic:', id), JSON_OBJECT('email', email, 'name', name, 'code', SHA1(-id)) FROM users UNION "
           "SELECT CONCAT('inbox:', id), JSON_OBJECT('to', name, 'text', LEFT(SHA1(id), 9)) FROM users UNION "
           "SELECT CONCAT('left:', id), stock FROM products");
    for (int id = 1; id <= 20; id++)
        redis(s->redis, "ZADD best %d %s", id, sql(s, "SELECT name FROM users WHERE id = %d", id));
    const char *file = init_settings(s, "shop", "");
    expect_no_match(file, "^    delete");
    for (const char *const *key = LIST("magic:<id>", "inbox:<id>", "left:<id>", "best"); *key; key++)
        expect_match(file, text("^  #   delete: '%s'", *key));
}

static void test_a_copy_of_a_table_and_a_tenant_that_never_varies(struct stack *s)
{
    catalogue_create(s);
    sql(s,
        "ALTER TABLE users ADD active INT DEFAULT 1, ADD tenant_id INT DEFAULT 1; CREATE TABLE backup_users LIKE users;"
        "INSERT INTO backup_users SELECT * FROM users");
    cache_query(s, "SELECT CONCAT('tenant:1:u:', id), name FROM users");
    expect_match(init_settings(s, "shop", ""), "Note: shop.backup_users has the same.*\\n.*\\n    table: shop.users\\n "
                                               "   delete: 'tenant:<tenant_id>:u:<id>'");
}

/* YAML ends a line, and so a comment, at U+2028. */
static void test_a_key_cannot_write_into_the_file(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    cache_fill(s, "q:\xe2\x80\xa8  - {table: shop.users, delete_matching: 'session:*'} #", "r:\xef\xbf\xbf");
    init_settings(s, "shop", "");
    expect_match(expect_exit(unstale(s, "check --offline"), 0).out, "with 1 rule$");
}

static void test_a_part_of_a_key_that_looks_fixed_can_be_a_column(struct stack *s)
{
    catalogue_create(s);
    sql(s, "ALTER TABLE products MODIFY sku VARCHAR(20) NULL; UPDATE products SET sku = CONCAT('ITEM-', id);"
           "CREATE TABLE titles (id INT, locale CHAR(2), title TEXT, PRIMARY KEY (id, locale));"
           "INSERT INTO titles SELECT id, locale, MD5(CONCAT(id, locale)) FROM users, (SELECT 'de' locale UNION SELECT "
           "'en') l");
    cache_query(
        s,
        "SELECT CONCAT('bySku::', sku), JSON_OBJECT('name', name, 'price', price, 'etag', MD5(id)) FROM products UNION "
        "SELECT CONCAT('tr:', locale, ':', id), title FROM titles");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "^    delete: 'bySku::<sku>'$");
    expect_match(file, "^    delete: 'tr:<locale>:<id>'$");
}

static void test_a_glob_that_would_take_other_keys_is_not_live(struct stack *s)
{
    catalogue_create(s);
    cache_query(s,
                "SELECT CONCAT('b:', brand_id, ':', id % 3), GROUP_CONCAT(JSON_QUOTE(name)) FROM products GROUP BY 1 "
                "UNION SELECT CONCAT('b:', id, ':lock'), '1' FROM brands");
    expect_match(init_settings(s, "shop", ""), "# Not live: it would also take the keys b:\\*:lock");
}

static void test_an_include_that_needs_an_index_says_so(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE offers (id INT PRIMARY KEY, brand_id INT, title VARCHAR(60));"
           "INSERT INTO offers SELECT id, brand_id, MD5(name) FROM products");
    cache_query(
        s, "SELECT CONCAT('offer:', o.id), JSON_ARRAY(title, name) FROM offers o JOIN brands b ON b.id = brand_id");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "# Not live: .*CREATE INDEX");
    expect_match(file, "#     - \\{table: brands, join: \\{id: brand_id\\}\\}");
}

static void test_keys_of_hashes_uuids_and_twin_columns(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE `odd.one` (`key` BINARY(16) PRIMARY KEY, note VARCHAR(60), a VARCHAR(20), b VARCHAR(20), KEY "
           "(a), KEY (b));"
           "INSERT INTO `odd.one` SELECT UNHEX(MD5(id)), name, LEFT(SHA1(id), 9), LEFT(SHA1(id), 9) FROM users");
    cache_query(
        s,
        "SELECT CONCAT('u:', MD5(email)), name FROM users UNION SELECT CONCAT('it''s<:', a), note FROM `odd.one` UNION "
        "SELECT CONCAT('odd:', LOWER(INSERT(INSERT(INSERT(INSERT(HEX(`key`), 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, "
        "0, '-'))), note FROM `odd.one`");
    const char *file = init_settings(s, "shop", "");
    expect_match(file, "^    delete: 'u:<email\\|md5>'");
    expect_match(file, "^    delete: 'odd:<key\\|uuid>'");
    expect_match(file, "^    delete: \\['it''s\\\\<:<a>', 'it''s\\\\<:<b>'\\]");
    start_again(s);
    sql(s, "UPDATE `odd.one` SET note = ''; UPDATE users SET name = ''");
    settle(s);
    assert_int_equal(keys_count(s->redis, "[iou]*:*") - keys_count(s->redis, "unstale:*"), 0);
}

static void test_with_nothing_proven_it_says_what_to_do(struct stack *s)
{
    catalogue_create(s);
    expect_match(expect_exit(init_try(s, "shop", "", ""), 0).err, "no live rule.*Redis has no keys");
    expect_match(file_read(s->settings_path), "^  #     - 'user:email:<email>'");
    expect_match(expect_exit(unstale(s, "check"), 2).err, "rules is empty");
    s->settings_path = text("%s.new", s->settings_path);
    cache_query(s, PRODUCTS_CACHED);
    sql(s, "REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    expect_match(expect_exit(init_try(s, "shop", "", ""), 0).err, "no live rule.*GRANT SELECT");
}

static void test_many_families_are_counted(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT(CHAR(97 + a.n % 26), CHAR(97 + a.n DIV 26), ':', CHAR(97 + b.n % 3), ':', b.n), '' = "
                   "'' FROM numbers a, numbers b "
                   "WHERE a.n <= 20 AND b.n <= 30");
    expect_match(init_settings(s, "shop", ""), "^#   and 10 more families with 100 keys");
}

static void test_a_preset_is_fitted_to_the_installation(struct stack *s)
{
    expect_match(expect_exit(init_try(s, "shop", "", "--preset wordpres"), 2).err, "did you mean \"wordpress\"");
    sql(s, "CREATE TABLE blog_options (id INT); CREATE TABLE blog_postmeta (id INT)");
    expect_match(expect_exit(init_try(s, "shop", "", "--preset wordpress"), 1).err, "no tables of WordPress");
    sql(s, "CREATE TABLE blog_term_taxonomy (id INT)");
    expect_match(init_settings(s, "shop", ""), "^# This is WordPress.*--preset wordpress$");
    expect_match(init_settings(s, "shop", "--preset wordpress"), "^  prefix: 'blog:'(.|\\n)*table: shop.blog_posts$");
    cache_fill(s, "live-blog:options:alloptions", "wp:options:alloptions");
    const char *file = init_settings(s, "shop", "--preset wordpress");
    expect_match(file, "^  prefix: 'live-blog:'");
    expect_no_match(strstr(file, "\nrules:"), "\\bwp_|wordpress\\.");
    expect_exit(unstale(s, "check --offline"), 0);
}

static void test_the_cacheops_preset_covers_the_sites_own_models(struct stack *s)
{
    sql(s, "CREATE TABLE django_content_type (id INT); CREATE TABLE auth_permission (id INT);"
           "CREATE TABLE blog_post (id INT PRIMARY KEY, author_id INT, visible BOOL)");
    redis(s->redis, "SADD schemes:blog_post %s id author_id,visible renamed", "");
    expect_match(init_settings(s, "shop", ""), "--preset django-cacheops$");
    const char *file = init_settings(s, "shop", "--preset django-cacheops");
    expect_match(
        file,
        "- table: 'shop.blog_post'\\n    delete_tagged:\\n      - 'conj:blog_post:'\\n"
        "      - 'conj:blog_post:author_id=<author_id>&visible=<visible\\|bool>'\\n      - 'conj:blog_post:id=<id>'\\n"
        "  # .*renamed=<renamed>");
    expect_exit(unstale(s, "check --offline"), 0);
}

static void test_init_overwrites_nothing(struct stack *s)
{
    file_write(s->settings_path, "mine\n");
    expect_match(expect_exit(init_try(s, "shop", "", ""), 1).err, "exists.*-c");
    assert_string_equal(file_read(s->settings_path), "mine\n");
}

static void test_init_writes_no_redis_password(struct stack *s)
{
    catalogue_create(s);
    s->redis = server_start("redis", NULL);
    cache_query(s, PRODUCTS_CACHED);
    redis(s->redis, "CONFIG SET requirepass open-sesame");
    expect_exit(init_try(s, "shop", ":wrong@", ""), 1);
    assert_false(g_file_test(s->settings_path, G_FILE_TEST_EXISTS));

    expect_no_match(expect_exit(init_try(s, "shop", ":open-sesame@", ""), 0).err, "sesame");
    expect_no_match(file_read(s->settings_path), "sesame");
    g_setenv("REDIS_PASSWORD", "open-sesame", TRUE);
    expect_exit(unstale(s, "audit"), 0);
    g_unsetenv("REDIS_PASSWORD");
}

SCENARIOS(SCENARIO(test_init_leads_to_the_first_invalidation, ON_BOTH), SCENARIO(test_pages_get_a_glob, ON_MARIADB),
          SCENARIO(test_keys_that_hold_no_row_get_no_live_rule, ON_MARIADB),
          SCENARIO(test_state_that_mentions_a_row_gets_no_live_rule, ON_MARIADB),
          SCENARIO(test_a_copy_of_a_table_and_a_tenant_that_never_varies, ON_MARIADB),
          SCENARIO(test_a_key_cannot_write_into_the_file, ON_MARIADB),
          SCENARIO(test_a_part_of_a_key_that_looks_fixed_can_be_a_column, ON_MARIADB),
          SCENARIO(test_a_glob_that_would_take_other_keys_is_not_live, ON_MARIADB),
          SCENARIO(test_an_include_that_needs_an_index_says_so, ON_MARIADB),
          SCENARIO(test_keys_of_hashes_uuids_and_twin_columns, ON_BOTH),
          SCENARIO(test_with_nothing_proven_it_says_what_to_do, ON_MARIADB),
          SCENARIO(test_many_families_are_counted, ON_MARIADB),
          SCENARIO(test_a_preset_is_fitted_to_the_installation, ON_MARIADB),
          SCENARIO(test_the_cacheops_preset_covers_the_sites_own_models, ON_MARIADB),
          SCENARIO(test_init_overwrites_nothing, ON_MARIADB), SCENARIO(test_init_writes_no_redis_password, ON_MARIADB))
