/* Keys that are made of rows from several tables. */
#include "tests/scenarios/shop.h"

#define PRODUCT_RULE(includes) "[{table: shop.products, delete: 'product:<id>', includes: " includes "}]"

/* Products 1 and 2 are of brand 1, and product 3 of brand 2. Product 1 has tag 1, and product 3 tag 2. */
static void catalog_create(struct stack *s)
{
    sql(s, "CREATE TABLE brands (id INT PRIMARY KEY, slug VARCHAR(20), visits INT);"
           "CREATE TABLE products (id INT PRIMARY KEY, sku VARCHAR(20), brand_id INT, FOREIGN KEY (brand_id) "
           "REFERENCES brands (id));"
           "CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(20));"
           "CREATE TABLE product_tags (product_id INT, tag_id INT, PRIMARY KEY (product_id, tag_id),"
           " FOREIGN KEY (product_id) REFERENCES products (id), FOREIGN KEY (tag_id) REFERENCES tags (id) ON DELETE "
           "CASCADE);"
           "INSERT INTO brands VALUES (1, 'acme', 0), (2, 'zen', 0); INSERT INTO products VALUES (1, 'A', 1), (2, 'B', "
           "1), (3, 'C', 2);"
           "INSERT INTO tags VALUES (1, 'red'), (2, 'big'); INSERT INTO product_tags VALUES (1, 1), (3, 2)");
}

/* `gone` has a digit for each product. product:999 has no row, so only a sweep takes it. */
static void expect_products_gone(struct stack *s, const char *statements, const char *gone)
{
    cache_refill(s, "product:1", "product:2", "product:3", "product:999", "product:count");
    sql(s, "%s", statements);
    settle(s);
    for (const char *const *id = LIST("1", "2", "3", "999", "count"); *id; id++)
        if (key_exists(s->redis, text("product:%s", *id)) == !!strstr(gone, *id))
            rig_fail("product:%s is wrongly %s after %s", *id, strstr(gone, *id) ? "kept" : "gone", statements);
}

static void test_to_one_and_many_to_many(struct stack *s)
{
    catalog_create(s);
    start(s, PRODUCT_RULE("[{table: brands, changed: slug}, {table: product_tags, includes: tags}]"));
    expect_products_gone(s, "UPDATE brands SET slug = 'apex' WHERE id = 1", "12");
    expect_products_gone(s, "UPDATE brands SET visits = 1", "");
    expect_products_gone(s, "UPDATE tags SET name = 'small' WHERE id = 2", "3");
    double queries = status_number(s, "lookups.queries");
    expect_products_gone(s, "INSERT INTO product_tags VALUES (2, 2)", "2");
    assert_int_equal(status_number(s, "lookups.queries"), queries);
    expect_products_gone(s, "DELETE FROM tags WHERE id = 2", "23");
    assert_int_equal(status_number(s, "lookups.fallbacks"), 0);
}

static void test_unknown_rows_of_an_included_table_sweep_the_rule(struct stack *s)
{
    catalog_create(s);
    start(s, PRODUCT_RULE("[brands, product_tags]"));
    expect_products_gone(s, "TRUNCATE product_tags", "123999");
    expect_products_gone(s, "ALTER TABLE brands ADD COLUMN logo INT", "123999");
    expect_products_gone(s, "SET binlog_format = STATEMENT; UPDATE brands SET logo = 1; SET binlog_format = ROW",
                         "123999");
    expect_products_gone(s, "UPDATE brands SET logo = 2 WHERE id = 2", "3");
}

static void test_keys_with_included_columns(struct stack *s)
{
    catalog_create(s);
    start(s, "[{table: shop.products, delete: 'brand:<brands.slug>:product:<id>', includes: brands}]");
    cache_fill(s, "brand:acme:product:1", "brand:apex:product:1", "brand:acme:product:3", "brand:zen:product:3");
    sql(s, "UPDATE brands SET slug = 'apex' WHERE id = 1");
    expect_gone(s, "brand:acme:product:1", "brand:apex:product:1");
    expect_kept(s, "brand:acme:product:3", "brand:zen:product:3");

    cache_fill(s, "brand:apex:product:3", "brand:apex:product:2");
    sql(s, "UPDATE products SET brand_id = 1 WHERE id = 3");
    expect_gone(s, "brand:zen:product:3", "brand:apex:product:3");
    expect_kept(s, "brand:apex:product:2");

    /* After a restart the old slug is not known, but the products are. */
    stop(s);
    cache_fill(s, "brand:apex:product:1", "brand:apex:product:9");
    sql(s, "UPDATE brands SET slug = 'ace' WHERE id = 1");
    start_again(s);
    expect_gone(s, "brand:apex:product:1");
    expect_kept(s, "brand:apex:product:9");
}

static void test_polymorphic_composite_and_in_another_database(struct stack *s)
{
    catalog_create(s);
    sql(s, "CREATE TABLE comments (id INT PRIMARY KEY, subject_type VARCHAR(20), subject_id INT); CREATE INDEX sku ON "
           "products (sku, brand_id);"
           "CREATE DATABASE depot; CREATE TABLE depot.stock (product_sku VARCHAR(20), maker INT, quantity INT)");
    start(s, PRODUCT_RULE("[{table: comments, join: {subject_id: id}, when: {subject_type: Product}},"
                          " {table: depot.stock, join: {product_sku: sku, maker: brand_id}}]"));
    expect_products_gone(s, "INSERT INTO comments VALUES (1, 'Product', 1), (2, 'Post', 2)", "1");
    expect_products_gone(s, "INSERT INTO depot.stock VALUES ('b', 1, 5), ('C', 1, 5), (NULL, 1, 5)", "2");
}

static void test_self_reference_and_tenants(struct stack *s)
{
    for (int site = 1; site <= 2; site++)
        sql(s,
            "CREATE TABLE wp_%d_terms (id INT PRIMARY KEY, parent INT, name INT, KEY (parent));"
            "CREATE TABLE wp_%d_posts (id INT PRIMARY KEY, term INT, KEY (term));"
            "INSERT INTO wp_%d_terms VALUES (1, NULL, 0), (2, 1, 0), (3, NULL, 0); INSERT INTO wp_%d_posts VALUES (7, "
            "2), (8, 3)",
            site, site, site, site);
    start(s, "[{table_regex: 'shop\\.wp_(?<site>\\d+)_posts', delete: '<site>:post:<id>', includes: {table: "
             "'wp_<site>_terms', join: {id: term},"
             " includes: {table: 'wp_<site>_terms', as: parent, join: {id: parent}}}}]");
    cache_fill(s, "1:post:7", "1:post:8", "2:post:7");
    sql(s, "UPDATE wp_1_terms SET name = 1 WHERE id = 1");
    expect_gone(s, "1:post:7");
    expect_kept(s, "1:post:8", "2:post:7");
}

static void test_values_stay_data(struct stack *s)
{
    static const char *const cases[][3] = {{"VARCHAR(30)", "'x'') OR (1=1 -- \\\\'", "'y'"},
                                           {"VARCHAR(9) CHARACTER SET latin1", "'\xc3\xa9'", "'z'"},
                                           {"VARCHAR(9) CHARACTER SET gbk", "CONVERT(X'BF5C27' USING gbk)", "'z'"},
                                           {"BINARY(4)", "X'27005C'", "X'27'"},
                                           {"DECIMAL(6,2) ZEROFILL", "1.5", "15"},
                                           {"DATETIME(3)", "'2027-01-02 03:04:05.6'", "'2027-01-02'"},
                                           {"BIT(9)", "257", "1"},
                                           {"ENUM('2','1')", "'1'", "'2'"},
                                           {"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551614"}};
    const char *rules = "";
    s->mysql->spoiled = true;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        sql(s,
            "CREATE TABLE `a``%zu` (`k``` %s PRIMARY KEY, v INT); CREATE TABLE b%zu (id INT PRIMARY KEY, k %s, KEY "
            "(k));"
            "INSERT INTO `a``%zu` VALUES (%s, 1), (%s, 2); INSERT INTO b%zu SELECT v, `k``` FROM `a``%zu`",
            i, cases[i][0], i, cases[i][0], i, cases[i][1], cases[i][2], i, i);
        rules = text("%s- {table: shop.b%zu, delete: 'b%zu:<id>', includes: {table: '`a``%zu`', join: {'k`': k}}}\n",
                     rules, i, i, i);
    }
    sql(s, "SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'");
    start(s, rules);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        cache_fill(s, text("b%zu:1", i), text("b%zu:2", i));
        sql(s, "UPDATE `a``%zu` SET v = 3 WHERE v = 1", i);
        expect_gone(s, text("b%zu:1", i));
        expect_kept(s, text("b%zu:2", i));
    }
}

static void test_mistakes_name_their_fix(struct stack *s)
{
    static const char *const cases[][2] = {
        {"brnads", "no table shop.brnads"},
        {"tags", "no foreign key links tags and products.*join:"},
        {"'b*'", "not one table's name"},
        {"{table: brands, join: {idd: brand_id}}", "no column \"idd\""},
        {"{join: {a: b}}", "a table's name"},
        {"'wp_<site>'", "not a named group"},
        {"{table: tags, join: {id: brand_id, name: sku}}", "CREATE INDEX .*`brand_id`, `sku`"},
        {"{table: tags, join: {name: sku}}", "CREATE INDEX `sku` ON `shop`.`products` \\(`sku`\\)"}};
    catalog_create(s);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_settings(s, text(PRODUCT_RULE("%s"), cases[i][0]));
        expect_match(expect_exit(unstale(s, "run"), 2).err, cases[i][1]);
    }
    sql(s, "REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT);
    write_settings(s, PRODUCT_RULE("brands"));
    expect_match(expect_exit(unstale(s, "run"), 2).err, "GRANT SELECT ON `shop`.`products`");
}

static void test_select_through_a_role(struct stack *s)
{
    catalog_create(s);
    s->mysql->spoiled = true;
    sql(s,
        "REVOKE SELECT ON *.* FROM " MYSQL_ACCOUNT
        "; CREATE ROLE reader; GRANT SELECT ON shop.* TO reader; GRANT reader TO " MYSQL_ACCOUNT ";"
        "SET DEFAULT ROLE reader %s " MYSQL_ACCOUNT,
        server_is_mariadb(s->mysql) ? "FOR" : "TO");
    start(s, PRODUCT_RULE("brands"));
    expect_products_gone(s, "UPDATE brands SET visits = 1 WHERE id = 2", "3");
}

static void test_an_index_that_goes_is_swept_for_and_reported(struct stack *s)
{
    catalog_create(s);
    sql(s, "CREATE INDEX sku ON products (sku)");
    start(s, PRODUCT_RULE("{table: tags, join: {name: sku}}"));
    sql(s, "DROP INDEX sku ON products");
    expect_products_gone(s, "UPDATE tags SET name = 'A' WHERE id = 1", "123999");
    await_problem(s, "CREATE INDEX");
    assert_int_equal(status_number(s, "rules.0.lookup_fallbacks"), 1);
}

static void test_a_lookup_that_waits_delays_no_delete_and_survives_a_crash(struct stack *s)
{
    catalog_create(s);
    sql(s, "CREATE TABLE prices (sku VARCHAR(20)); CREATE TABLE notes (id INT); CREATE INDEX sku ON products (sku)");
    start(s, "[{table: shop.products, delete: 'product:<id>', includes: {table: prices, join: {sku: sku}}}, {table: "
             "shop.notes, delete: 'note:<id>'}]");
    cache_fill(s, "product:1", "product:3", "note:1");
    MYSQL *locker = session_open(s->mysql);
    session_sql(locker, "LOCK TABLES shop.products WRITE");
    sql(s, "INSERT INTO prices VALUES ('A'); INSERT INTO notes VALUES (1)");
    expect_gone(s, "note:1");
    eventually(status_number(s, "rules.0.lag_seconds") > 1.2, "the lookup is no lag");
    crash(s);
    mysql_close(locker);
    assert_true(key_exists(s->redis, "product:1"));
    start_again(s);
    expect_gone(s, "product:1");
    expect_kept(s, "product:3");
}

static void test_many_rows_are_paged_and_many_changes_share_queries(struct stack *s)
{
    enum { COUNT = 25000 };
    catalog_create(s);
    numbers_create(s, COUNT);
    sql(s, "INSERT INTO brands SELECT n + 2, n, 0 FROM numbers; INSERT INTO products SELECT n + 10, n, 1 FROM numbers");
    start(s, PRODUCT_RULE("brands"));
    keys_fill_range(s->redis, "product:", 1, COUNT + 10);
    sql(s, "UPDATE brands SET visits = 1 WHERE id <> 2");
    settle(s);
    assert_int_equal(keys_count(s->redis, "product:*"), 8);
    assert_in_range(status_number(s, "lookups.queries"), 1, COUNT / 200);
}

static void test_replay_follows_includes(struct stack *s)
{
    catalog_create(s);
    const char *before = database_position(s->mysql);
    sql(s, "UPDATE brands SET visits = 1 WHERE id = 2");
    write_settings(s, PRODUCT_RULE("brands"));
    for (const char *const *options = LIST("", "--table shop.products", "--key product:3"); *options; options++) {
        cache_fill(s, "product:1", "product:3");
        expect_exit(unstale(s, "replay --from-position %s %s", before, *options), 0);
        assert_true(key_exists(s->redis, "product:1") && !key_exists(s->redis, "product:3"));
    }
}

static void test_explain_reads_the_row_and_shows_the_query(struct stack *s)
{
    catalog_create(s);
    write_settings(s, "[{table: shop.products, delete: ['sku:<sku>', 'brand:<brands.slug>:<id>'], includes: brands}]");
    cache_fill(s, "sku:C");
    const char *own = expect_exit(unstale(s, "explain products id=3"), 0).out,
               *included = expect_exit(unstale(s, "explain brands id=1"), 0).out;
    expect_match(own, "(?s)^sku:C +exists.*^brand:zen:3 +absent");
    expect_no_match(own, "needs more");
    expect_match(included, "(?s)SELECT .* FROM `shop`.`products` .*`brand_id` IN \\(1\\).*^sku:B .*^brand:acme:2 ");
}

static void test_own_filters_hide_no_change_to_an_included_row(struct stack *s)
{
    catalog_create(s);
    for (const char *const *filter = LIST("changed: sku", "events: insert"); *filter; filter++) {
        start(s, text("[{table: shop.products, delete: 'product:<id>', %s, includes: brands}]", *filter));
        expect_products_gone(s,
                             "BEGIN; UPDATE brands SET visits = visits + 1 WHERE id = 2; UPDATE products SET brand_id "
                             "= 1 WHERE id = 3; COMMIT",
                             "3");
        sql(s, "UPDATE products SET brand_id = 2 WHERE id = 3");
        settle(s);
        stop(s);
    }
}

static void test_the_key_for_no_included_row(struct stack *s)
{
    catalog_create(s);
    sql(s, "CREATE TABLE badges (product_id INT PRIMARY KEY, kind VARCHAR(9), FOREIGN KEY (product_id) REFERENCES "
           "products (id))");
    start(s, "[{table: shop.products, delete: 'p:<id>:<badges.kind|default(none)>', includes: badges}]");
    for (const char *const *change = LIST("INSERT INTO badges VALUES (1, 'new')", "DELETE FROM badges"); *change;
         change++) {
        cache_refill(s, "p:1:none", "p:1:new", "p:2:none");
        sql(s, "%s", *change);
        expect_gone(s, "p:1:none", "p:1:new");
        expect_kept(s, "p:2:none");
    }
}

static void test_joined_columns_of_other_types_and_spellings(struct stack *s)
{
    catalog_create(s);
    sql(s, "CREATE TABLE likes (wide BIGINT); CREATE TABLE notes (text VARCHAR(9)); CREATE TABLE stock (sku "
           "VARCHAR(9)); CREATE INDEX sku ON products (sku)");
    start(s, "- {table: shop.products, delete: 'product:<id>', includes: [{table: likes, join: {wide: id}}, {table: "
             "notes, join: {text: id}}]}\n"
             "- {table: shop.products, delete: 'sku:<sku>', includes: {table: stock, join: {sku: sku}}}\n");
    cache_fill(s, "sku:A");
    expect_products_gone(
        s, "INSERT INTO likes VALUES (1); INSERT INTO notes VALUES ('2'), ('x'); INSERT INTO stock VALUES ('a')", "12");
    expect_gone(s, "sku:A");
}

static void test_many_recent_rows_that_could_match_end_in_a_sweep(struct stack *s)
{
    numbers_create(s, 1000);
    sql(s, "CREATE TABLE b (code VARCHAR(9) PRIMARY KEY, slug INT); CREATE TABLE p (id INT PRIMARY KEY, code "
           "VARCHAR(9), v INT, KEY (code));"
           "INSERT INTO b VALUES ('e', 0); INSERT INTO p SELECT n, 'e', 0 FROM numbers");
    start(s, "[{table: shop.p, delete: 'b:<b.slug>:p:<id>', includes: {table: b, join: {code: code}}}]");
    cache_fill(s, "b:0:p:1000");
    sql(s, "BEGIN; INSERT INTO b SELECT CONCAT('\xc3\xa9', n), n FROM numbers; UPDATE p SET v = 1; COMMIT");
    expect_gone(s, "b:0:p:1000");
    assert_true(status_number(s, "rules.0.keys") < 200000);
}

SCENARIOS(SCENARIO(test_to_one_and_many_to_many, ON_ALL),
          SCENARIO(test_unknown_rows_of_an_included_table_sweep_the_rule, ON_MARIADB),
          SCENARIO(test_keys_with_included_columns, ON_BOTH | ON_80),
          SCENARIO(test_polymorphic_composite_and_in_another_database, ON_MARIADB),
          SCENARIO(test_self_reference_and_tenants, ON_MARIADB), SCENARIO(test_values_stay_data, ON_BOTH | ON_57),
          SCENARIO(test_mistakes_name_their_fix, ON_BOTH), SCENARIO(test_select_through_a_role, ON_BOTH),
          SCENARIO(test_an_index_that_goes_is_swept_for_and_reported, ON_MARIADB),
          SCENARIO(test_a_lookup_that_waits_delays_no_delete_and_survives_a_crash, ON_MARIADB),
          SCENARIO(test_many_rows_are_paged_and_many_changes_share_queries, ON_BOTH),
          SCENARIO(test_replay_follows_includes, ON_MARIADB),
          SCENARIO(test_explain_reads_the_row_and_shows_the_query, ON_MARIADB),
          SCENARIO(test_own_filters_hide_no_change_to_an_included_row, ON_MARIADB),
          SCENARIO(test_the_key_for_no_included_row, ON_MARIADB),
          SCENARIO(test_joined_columns_of_other_types_and_spellings, ON_MARIADB),
          SCENARIO(test_many_recent_rows_that_could_match_end_in_a_sweep, ON_MARIADB))
