/* `unstale audit`: is the cache fresh, is each rule right, and what has no rule? */
#include "tests/rig/topology.h"
#include "tests/scenarios/catalogue.h"

static json_t *family_audit(struct stack *s, const char *rules, const char *shape, const char *verdict)
{
    write_settings(s, rules);
    json_t *family =
        audit_family(audit_json(s, "", !g_str_equal(verdict, "ok") && !g_str_equal(verdict, "unknown")), shape);
    if (!g_str_equal(family_text(family, "verdict"), verdict))
        rig_fail("expected %s: %s", verdict, (char *)rig_keep(json_dumps(family, 0)));
    return family;
}

/* The YAML that the audit gives for a family must leave it nothing to find. */
static void expect_fix_works(struct stack *s, json_t *family)
{
    write_settings(s, family_text(family, "fix"));
    assert_true(audit_total(audit_json(s, "", 0), "checked") > 0);
}

static void test_writes_that_were_not_logged_are_found_and_fixed(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    assert_int_equal(family_number(family_audit(s, PRODUCT_RULE, "product:<id>", "ok"), "checked"), 300);

    sql_unlogged(
        s,
        "UPDATE products SET price = price + 0.01 WHERE id = 7; UPDATE products SET name = LEFT(name, 5) WHERE id = 8;"
        "UPDATE products SET stock = 9999 WHERE id = 9; DELETE FROM products WHERE id = 10");
    redis(s->redis, "SET product:999 null");
    json_t *findings = audit_json(s, "", 1), *family = audit_family(findings, "product:<id>");
    assert_string_equal(audit_stale_keys(findings), "product:10 product:7 product:8 product:9 ");
    assert_string_equal(family_text(family, "verdict"), "stale");
    assert_string_equal(family_text(family, "rules"), "[\"shop.products\"]");
    assert_int_equal(family_number(family, "without_row"), 2);
    assert_int_equal(keys_count(s->redis, "*"), 301);

    const char *printed = expect_exit(unstale(s, "audit --all --fix"), 1).out;
    expect_match(printed, "^stale +product:<id> .*4 stale, 4 removed");
    expect_match(printed, "found shop.products: sku in \\d+ of \\d+, name in");
    expect_no_match(printed, "Thing|product:7");
    assert_int_equal(keys_count(s->redis, "*"), 297);
    expect_exit(unstale(s, "audit"), 0);
}

static void test_a_rule_with_the_wrong_column_is_wrong(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('product:', brand_id), CONCAT('[', GROUP_CONCAT(" PRODUCT_JSON
                   "), ']') FROM products p GROUP BY brand_id");
    json_t *family = family_audit(s, PRODUCT_RULE, "product:<id>", "wrong");
    expect_match(family_text(family, "fix"), "delete: 'product:<brand_id>'");
    expect_fix_works(s, family);
}

static void test_swapped_parts_are_wrong_even_where_both_orders_have_rows(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE fares (source INT, goal INT, price INT, PRIMARY KEY (source, goal));"
           "INSERT INTO fares SELECT a.n, b.n, CRC32(a.n * 100 + b.n) %% 9000 FROM numbers a, numbers b WHERE a.n < 12 "
           "AND b.n < 12");
    cache_query(s, "SELECT CONCAT('fare:', source, ':', goal), JSON_OBJECT('price', price) FROM fares");
    json_t *family =
        family_audit(s, "[{table: shop.fares, delete: 'fare:<goal>:<source>'}]", "fare:<goal>:<source>", "wrong");
    expect_match(family_text(family, "fix"), "'fare:<source>:<goal>'");
    expect_fix_works(s, family);
}

static void test_a_missing_include_is_incomplete(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, BRANDED_PRODUCTS_CACHED);
    json_t *family = family_audit(s, PRODUCT_RULE, "product:<id>", "incomplete");
    expect_match(family_text(family, "fix"), "includes:\\s+- brands$");
    expect_fix_works(s, family);
    family =
        family_audit(s, "[{table: shop.products, delete: 'product:<id>', includes: {table: brands, changed: country}}]",
                     "product:<id>", "incomplete");
    expect_match(family_text(family, "notes"), "brands.name, which `changed` leaves out");
}

static void test_a_family_with_no_rule_is_uncovered_and_never_removed(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('who::', id), JSON_OBJECT('email', email, 'name', name) FROM users");
    cache_query(
        s,
        "SELECT CONCAT('session:', MD5(id)), email FROM users UNION SELECT CONCAT('lock:user:', id), '1' FROM users");
    sql_unlogged(s, "UPDATE users SET name = 'Someone Else' WHERE id = 5");
    json_t *family = family_audit(s, PRODUCT_RULE, "who::*", "uncovered"), *findings = audit_json(s, "--fix", 1);
    assert_int_equal(family_number(family, "stale"), 1);
    assert_string_equal(family_text(audit_family(findings, "session:*"), "verdict"), "unknown");
    assert_string_equal(family_text(audit_family(findings, "lock:user:*"), "verdict"), "unknown");
    expect_match(family_text(findings, "notes"), "No key was seen for these rules: shop.products");
    assert_int_equal(keys_count(s->redis, "*"), 180);
    redis(s->redis, "DEL who::5");
    expect_fix_works(s, family);
}

static void test_a_key_in_another_letter_case_is_found(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('user:email:', IF(id = 3, UPPER(email), LOWER(email))), name FROM users");
    json_t *family = family_audit(s, "[{table: shop.users, delete: 'user:email:<email|lower>'}]",
                                  "user:email:<email|lower>", "wrong");
    assert_int_equal(family_number(family, "other_case"), 1);
}

static void test_it_says_when_it_could_compare_nothing(struct stack *s)
{
    catalogue_create(s);
    write_settings(s, PRODUCT_RULE);
    expect_match(expect_exit(unstale(s, "audit"), 0).out, "Nothing could be compared.*Redis has no keys");
    cache_query(s, "SELECT CONCAT('product:', id), AES_ENCRYPT(name, 'secret') FROM products");
    expect_match(expect_exit(unstale(s, "audit"), 0).out,
                 "^unknown +product:<id>(.|\\n)*Nothing could be compared.*encrypted");
    sql(s, "REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    expect_match(expect_exit(unstale(s, "audit"), 0).out, "Nothing could be compared.*GRANT SELECT");
}

static void test_protected_keys_are_not_read(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    s->redis_settings = text("url: 'redis://%s', protect: 'product:*'", s->redis->address);
    write_settings(s, PRODUCT_RULE);
    assert_int_equal(family_number(audit_json(s, "--all", 0), "protected"), 300);
    assert_int_equal(redis_calls(s->redis, "type") + redis_calls(s->redis, "getrange"), 0);
}

static void test_keys_behind_a_hash_or_without_an_index(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('p:', MD5(sku)), " PRODUCT_JSON " FROM products p UNION "
                   "SELECT CONCAT('named:', name), email FROM users");
    sql_unlogged(s, "UPDATE products SET name = 'New' WHERE id = 1; UPDATE users SET email = 'new@x' WHERE id = 2");
    write_settings(s, "[{table: shop.products, delete: 'p:<sku|md5>'}, {table: shop.users, delete: 'named:<name>'}]");
    assert_string_equal(
        audit_stale_keys(audit_json(s, "", 1)),
        text("named:%s p:%s ", sql(s, "SELECT name FROM users WHERE id = 2"), sql(s, "SELECT MD5('SKU-7')")));
    assert_int_equal(json_array_size(json_object_get(audit_json(s, "--table shop.users", 1), "families")), 1);
    expect_match(expect_exit(unstale(s, "audit --table shop.user"), 2).err, "did you mean \"shop.users\"");
}

static void test_tenants_and_shards(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE t1_items LIKE users; CREATE TABLE t2_items LIKE users; CREATE TABLE part_0 LIKE users; CREATE "
           "TABLE part_1 LIKE users;"
           "INSERT INTO t1_items SELECT * FROM users; INSERT INTO t2_items SELECT id, email, REVERSE(name) FROM users;"
           "INSERT INTO part_0 SELECT * FROM users WHERE id %% 2 = 0; INSERT INTO part_1 SELECT * FROM users WHERE id "
           "%% 2 = 1");
    cache_query(
        s, "SELECT CONCAT('1:item:', id), name FROM t1_items UNION SELECT CONCAT('2:item:', id), name FROM t2_items "
           "UNION SELECT CONCAT('part:', id), JSON_OBJECT('name', name) FROM users");
    sql_unlogged(s, "UPDATE t2_items SET name = 'New' WHERE id = 4; UPDATE part_1 SET name = 'New' WHERE id = 5");
    write_settings(s, "[{table_regex: 'shop\\.t(?<tenant>\\d+)_items', delete: '<tenant>:item:<id>'}, {table: "
                      "'shop.part_*', delete: 'part:<id>'}]");
    json_t *findings = audit_json(s, "", 1);
    assert_string_equal(audit_stale_keys(findings), "2:item:4 part:5 ");
    assert_int_equal(audit_total(findings, "checked"), 180);
}

/* In each of these, a few fresh entries lack a value that nearly all others have. */
static void test_entries_that_rightly_differ_are_not_stale(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE reviews (id INT PRIMARY KEY, product_id INT, body TEXT, hidden BOOL, KEY (product_id));"
           "INSERT INTO reviews SELECT n, n %% 100 + 1, REPEAT(MD5(n), IF(n %% 40, 1, 9)), n %% 50 = 7 FROM numbers;"
           "UPDATE products SET name = CONCAT(name, ' <Zoë & \"Co\">') WHERE id %% 25 = 0");
    cache_query(s, "SELECT CONCAT('card:', id), CONCAT('<b>', REPLACE(REPLACE(REPLACE(name, '&', '&amp;'), '<', "
                   "'&lt;'), 'ë', '&euml;'),"
                   "  '</b> ', FORMAT(price, 2)) FROM products");
    cache_query(s, "SELECT CONCAT('teaser:', id), JSON_OBJECT('text', LEFT(body, 100)) FROM reviews");
    cache_query(s, "SELECT CONCAT('reviews:', product_id), GROUP_CONCAT(JSON_QUOTE(body)) FROM reviews WHERE NOT "
                   "hidden GROUP BY product_id");
    cache_query(s, "SELECT CONCAT('title:', id, ':en'), name FROM products UNION SELECT CONCAT('title:', id, ':', 2), "
                   "REVERSE(name) FROM products WHERE id < 20 "
                   "UNION SELECT CONCAT('title:', id, ':', 1), name FROM products");
    write_settings(s, "[{table: shop.products, delete: 'card:<id>', delete_matching: 'title:<id>:*'},"
                      " {table: shop.reviews, delete: ['teaser:<id>', 'reviews:<product_id>']}]");
    json_t *findings = audit_json(s, "", 0);
    for (const char *const *shape = LIST("card:<id>", "teaser:<id>", "reviews:<product_id>", "title:*:*"); *shape;
         shape++)
        assert_true(family_number(audit_family(findings, *shape), "checked") > 0);
}

static void test_a_rule_that_cannot_work_is_not_ok(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, BRANDED_PRODUCTS_CACHED);
    for (const char *const *rest = LIST("includes: {table: brands, join: {id: id}}",
                                        "includes: {table: brands, when: {id: 1}}", "includes: brands, events: delete");
         *rest; rest++)
        family_audit(s, text("[{table: shop.products, delete: 'product:<id>', %s}]", *rest), "product:<id>",
                     "incomplete");
    family_audit(s, "[{table: shop.products, delete: 'product:<id>', includes: brands, when: {stock: 1}}]",
                 "product:<id>", "wrong");
    expect_fix_works(
        s, family_audit(s, "[{table: shop.products, delete: 'product:<id|pad(3)>'}]", "product:<id|pad(3)>", "wrong"));
}

static void test_a_column_that_mostly_equals_the_right_one_is_wrong(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE meta (meta_id INT PRIMARY KEY, post_id INT, v TEXT, KEY (post_id));"
           "INSERT INTO meta SELECT id, IF(id > 240, 541 - id, id), name FROM products");
    cache_query(s, "SELECT CONCAT('m:', post_id), JSON_ARRAY(v) FROM meta");
    json_t *family = family_audit(s, "[{table: shop.meta, delete: 'm:<meta_id>'}]", "m:<meta_id>", "wrong");
    assert_int_equal(family_number(family, "stale"), 0);
    expect_match(family_text(family, "fix"), "'m:<post_id>'");
}

static void test_a_key_without_a_row_is_stale_only_if_it_holds_one(struct stack *s)
{
    catalogue_create(s);
    sql(s, "ALTER TABLE users MODIFY email VARCHAR(80) NULL");
    cache_query(s, "SELECT CONCAT('user:', email), JSON_OBJECT('who', name, 'number', id) FROM users UNION "
                   "SELECT CONCAT('user:', id), JSON_OBJECT('who', name, 'number', id) FROM users WHERE id < 9");
    redis(s->redis, "SET user:nobody@x %s",
          "{\"error\": \"not_found\", \"message\": \"There is no user with that address\"}");
    redis(s->redis, "SADD user:online %s %s", "someone with a long name", "and someone else");
    sql_unlogged(s, "DELETE FROM users WHERE id = 20");
    write_settings(s, "[{table: shop.users, delete: ['user:<email>', 'user:<id>']}]");
    assert_string_equal(audit_stale_keys(audit_json(s, "", 1)), "user:User20@example.com ");
    sql_unlogged(s, "DELETE FROM users");
    cache_fill(s, "user:31", "user:32");
    family_audit(s, "[{table: shop.users, delete: 'user:<id>'}]", "user:<id>", "wrong");
}

static void test_a_mass_update_is_told_from_a_hidden_column(struct stack *s)
{
    catalogue_create(s);
    cache_query(
        s,
        "SELECT CONCAT('product:', id), JSON_OBJECT('name', name, 'sku', IF(CRC32(id) % 2, sku, NULL)) FROM products");
    expect_match(family_text(family_audit(s, PRODUCT_RULE, "product:<id>", "ok"), "evidence"),
                 "\"sku\"[^}]*\"compared\": false");
    sql_unlogged(s, "UPDATE products SET name = CONCAT('\xd0\x98\xd0\xb2\xd0\xb0\xd0\xbd ', id) WHERE id % 2");
    assert_int_equal(family_number(family_audit(s, PRODUCT_RULE, "product:<id>", "stale"), "stale"), 150);
}

static void test_counts_and_lists_that_leave_rows_out_are_not_stale(struct stack *s)
{
    catalogue_create(s);
    sql(s, "CREATE TABLE posts (id INT PRIMARY KEY, user_id INT, title TEXT, deleted DATETIME, published DATETIME, KEY "
           "(user_id));"
           "INSERT INTO posts SELECT a.n * 100 + b.n, a.n, MD5(a.n * 100 + b.n), IF(a.n %% 9 = 0 AND b.n = 1, NOW(), "
           "NULL),"
           "  NOW() + INTERVAL IF(a.n %% 10 = 0 AND b.n = 1, 9, -9) DAY FROM numbers a, numbers b WHERE a.n <= 60 AND "
           "b.n <= a.n * 7 %% 40 + 1");
    cache_query(s, "SELECT CONCAT('count:', u.id), JSON_ARRAY(name, COUNT(*)) FROM users u JOIN posts ON user_id = "
                   "u.id WHERE deleted IS NULL GROUP BY u.id "
                   "UNION SELECT CONCAT('list:', user_id), GROUP_CONCAT(JSON_QUOTE(title)) FROM posts WHERE published "
                   "< NOW() GROUP BY user_id");
    sql_unlogged(s, "DELETE FROM posts WHERE id = 101");
    write_settings(s, "[{table: shop.users, delete: 'count:<id>', includes: {table: posts, join: {user_id: id}}}, "
                      "{table: shop.posts, delete: 'list:<user_id>'}]");
    assert_string_equal(audit_stale_keys(audit_json(s, "", 1)), "count:1 ");
}

static void test_keys_with_a_varying_tail_are_compared(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, "SELECT CONCAT('product:', id, ':', CRC32(id)), " PRODUCT_JSON " FROM products p");
    sql_unlogged(s, "UPDATE products SET name = 'New' WHERE id = 1");
    assert_int_equal(family_number(family_audit(s, "[{table: shop.products, delete_matching: 'product:<id>:*'}]",
                                                "product:*:*", "stale"),
                                   "stale"),
                     1);
}

/* Rows that are numbered alike, as in seed data, make numbers agree by chance. */
static void test_pages_of_sequential_rows(struct stack *s)
{
    catalogue_create(s);
    sql(s, "UPDATE products SET name = CONCAT('Product ', id), price = id + 10, brand_id = id %% 20 + 1");
    cache_query(s, "SELECT CONCAT('page:', (id - 1) DIV 10), GROUP_CONCAT(JSON_ARRAY(id, name, price)) FROM products "
                   "GROUP BY 1 UNION "
                   "SELECT CONCAT('brand:', brand_id, ':', (id - 1) DIV 100), GROUP_CONCAT(JSON_ARRAY(id, name, "
                   "price)) FROM products GROUP BY 1");
    write_settings(s, "[{table: shop.products, delete_matching: ['page:*', 'brand:<brand_id>:*']}]");
    assert_int_equal(audit_total(audit_json(s, "", 0), "checked"), 90);
    sql_unlogged(s,
                 "UPDATE products SET name = 'Renamed' WHERE id = 58; UPDATE products SET price = 999 WHERE id = 123");
    assert_string_equal(audit_stale_keys(audit_json(s, "", 1)), "brand:19:0 brand:4:1 page:12 page:5 ");
}

static void test_one_renamed_brand_of_three(struct stack *s)
{
    catalogue_create(s);
    sql(s, "UPDATE products SET brand_id = id %% 3 + 1");
    cache_query(s, BRANDED_PRODUCTS_CACHED);
    sql_unlogged(s, "UPDATE brands SET name = 'Renamed' WHERE id = 2");
    json_t *family =
        family_audit(s, "[{table: shop.products, delete: 'product:<id>', includes: brands}]", "product:<id>", "stale");
    assert_int_equal(family_number(family, "stale"), 100);
}

static void test_a_column_that_mostly_equals_a_cached_one_is_not_compared(struct stack *s)
{
    catalogue_create(s);
    sql(s, "ALTER TABLE users ADD created DATETIME, ADD updated DATETIME;"
           "UPDATE users SET created = '2026-01-01' + INTERVAL CRC32(id) %% 999999 SECOND, updated = IF(id > 6, "
           "created, NOW())");
    cache_query(s, "SELECT CONCAT('user:', id), JSON_ARRAY(name, created) FROM users");
    family_audit(s, "[{table: shop.users, delete: 'user:<id>'}]", "user:<id>", "ok");
    family_audit(s, "[{table: shop.products, delete: 'user:<stock>'}]", "user:<stock>", "wrong");
}

static void test_a_delete_that_is_on_its_way_is_waited_for(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    s->second_delete = SECOND_DELETE_AFTER_REFILL;
    write_settings(s, PRODUCT_RULE);
    sql(s, "UPDATE products SET name = 'New' WHERE id = 1");
    struct process *audit = unstale_start(s, "audit --json --keys");
    eventually(redis_calls(s->redis, "getrange") > 500, "the audit has not checked the keys");
    redis(s->redis, "DEL product:1");
    assert_int_equal(audit_total(audit_finish(audit), "stale"), 0);
}

static void test_every_key_of_a_cluster(struct stack *s)
{
    catalogue_create(s);
    cluster_start(s, (struct flavour){0});
    sql(s, "INSERT INTO products SELECT a.n * 1000 + b.n, CONCAT(a.n, '/', b.n), MD5(a.n * 1000 + b.n), 1, 1, 1 FROM "
           "numbers a, numbers b WHERE a.n <= 9");
    cache_query(s, PRODUCTS_CACHED);
    sql_unlogged(s, "UPDATE products SET name = 'New' WHERE id % 100 = 0");
    write_settings(s, PRODUCT_RULE);
    assert_int_equal(audit_total(audit_json(s, "", 1), "checked"), 1000);
    json_t *findings = audit_json(s, "--all", 1);
    assert_int_equal(audit_total(findings, "checked"), 3000);
    assert_int_equal(audit_total(findings, "stale"), 30);
}

static void test_an_acl_that_denies_reading_is_named(struct stack *s)
{
    catalogue_create(s);
    standalone_start(s, (struct flavour){0}, NULL);
    cache_query(s, PRODUCTS_CACHED);
    redis(s->redis, "ACL SETUSER sidecar on >pw ~* +ping +unlink +scan +get +set +info");
    s->redis_settings = text("url: 'redis://%s', user: sidecar, password: pw", s->redis->address);
    write_settings(s, PRODUCT_RULE);
    expect_match(expect_exit(unstale(s, "audit"), 1).err, "allow \\+type \\+getrange");
    expect_exit(unstale(s, "check"), 0);
}

static void test_run_audits_in_the_background(struct stack *s)
{
    catalogue_create(s);
    cache_query(s, PRODUCTS_CACHED);
    s->more_settings = "audit_interval: 100ms\n";
    start(s, PRODUCT_RULE);
    eventually(status_number(s, "rules.0.audit_checked") >= 300, "nothing was audited");
    await_healthy(s);
    sql_unlogged(s, "UPDATE products SET name = 'New' WHERE id IN (1, 2)");
    await_problem(s, "the last audit found stale keys of rule shop.products: 2");
    assert_true(status_number(s, "rules.0.audit_stale") >= 2);
    keys_expect_present(s->redis, LIST("product:1"));
    redis(s->redis, "DEL product:1 product:2");
    await_healthy(s);
    stop(s);
}

SCENARIOS(SCENARIO(test_writes_that_were_not_logged_are_found_and_fixed, ON_ALL),
          SCENARIO(test_a_rule_with_the_wrong_column_is_wrong, ON_BOTH),
          SCENARIO(test_swapped_parts_are_wrong_even_where_both_orders_have_rows, ON_MARIADB),
          SCENARIO(test_a_missing_include_is_incomplete, ON_BOTH),
          SCENARIO(test_a_family_with_no_rule_is_uncovered_and_never_removed, ON_MARIADB),
          SCENARIO(test_a_key_in_another_letter_case_is_found, ON_BOTH),
          SCENARIO(test_it_says_when_it_could_compare_nothing, ON_BOTH),
          SCENARIO(test_protected_keys_are_not_read, ON_MARIADB),
          SCENARIO(test_keys_behind_a_hash_or_without_an_index, ON_BOTH), SCENARIO(test_tenants_and_shards, ON_MARIADB),
          SCENARIO(test_entries_that_rightly_differ_are_not_stale, ON_MARIADB),
          SCENARIO(test_a_rule_that_cannot_work_is_not_ok, ON_MARIADB),
          SCENARIO(test_a_column_that_mostly_equals_the_right_one_is_wrong, ON_MARIADB),
          SCENARIO(test_a_key_without_a_row_is_stale_only_if_it_holds_one, ON_MARIADB),
          SCENARIO(test_a_mass_update_is_told_from_a_hidden_column, ON_MARIADB),
          SCENARIO(test_counts_and_lists_that_leave_rows_out_are_not_stale, ON_MARIADB),
          SCENARIO(test_keys_with_a_varying_tail_are_compared, ON_MARIADB),
          SCENARIO(test_pages_of_sequential_rows, ON_MARIADB), SCENARIO(test_one_renamed_brand_of_three, ON_MARIADB),
          SCENARIO(test_a_column_that_mostly_equals_a_cached_one_is_not_compared, ON_MARIADB),
          SCENARIO(test_a_delete_that_is_on_its_way_is_waited_for, ON_MARIADB),
          SCENARIO(test_every_key_of_a_cluster, ON_MARIADB),
          SCENARIO(test_an_acl_that_denies_reading_is_named, ON_MARIADB),
          SCENARIO(test_run_audits_in_the_background, ON_BOTH))
