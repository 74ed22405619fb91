/* A Spring Boot shop, with examples/spring.yaml and with the rules that init writes. */
#include "tests/apps/audits.h"
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

#define RESET_TOKENS "customer:*:resetToken"

static void tables_edit(struct app *app)
{
    app_edit(app, "UPDATE brands SET name = 'Alder & Ash' WHERE id = 2");
    app_edit(app, "UPDATE categories SET name = 'Lamps' WHERE id = 1;"
                  "UPDATE warehouses SET name = 'Rhône Depot' WHERE id = 2");
    app_edit(app, "UPDATE products SET name = 'Tiny Kettle', sku = 'SKU-1B', category_id = category_id % 12 + 1"
                  "  WHERE id = 1");
    app_edit(app, "UPDATE customers SET name = 'Ada King', email = 'a@x' WHERE id = 3");
    app_edit(app, "UPDATE stock SET quantity = quantity + 1 WHERE product_id = 1 AND warehouse_id = 2;"
                  "UPDATE reviews SET product_id = 2 WHERE product_id = 1 LIMIT 1;"
                  "UPDATE orders SET customer_id = 150, status = 'CANCELLED' WHERE id = 7");
    app_edit(app, "INSERT INTO order_lines (order_id, product_id, quantity, unit_price) VALUES (8, 5, 1, 9.99);"
                  "DELETE FROM order_lines WHERE order_id = 9 LIMIT 1;"
                  "INSERT INTO products (sku, name, price, active, brand_id, category_id)"
                  "  VALUES ('SKU-201', 'Anglepoise', 80, 1, 1, 1)");
    /* These cascade to order lines, stock and reviews. */
    app_edit(app, "DELETE FROM orders WHERE id = 10;"
                  "DELETE FROM products WHERE id NOT IN (SELECT product_id FROM order_lines)");
}

static void test_example_keeps_every_endpoint_fresh(struct stack *s)
{
    struct app *app = app_start(s, "spring", "shop");
    long tokens = keys_count(s->redis, RESET_TOKENS);
    example_start(s, "spring");
    expect_kept(s, "orderDetail::7", "productBySku::SKU-1", "stock::SimpleKey [1, 2]", "customer:3:resetToken");

    expect_exit(unstale(s, "audit --all"), 0);

    /* The brand is the only entry that shows its website, and no entry shows a login. */
    assert_int_equal(app_edit(app, "UPDATE brands SET website = 'https://new.example' WHERE id = 1;"
                                   "UPDATE customers SET last_login_at = NOW()"),
                     1);
    tables_edit(app);
    assert_int_equal(keys_count(s->redis, RESET_TOKENS), tokens);
}

static void test_init_and_audit(struct stack *s)
{
    struct app *app = app_start(s, "spring", "shop");
    const char *file = init_settings(s, "shop", "");
    const char *const *rules = LIST(
        "brands\\n    delete: 'brand::<id>'\\n\\n", "customers\\n    delete: 'customer::<id>'\\n\\n",
        "customers\\n    delete: 'customerByEmail::<email>'\\n\\n",
        "products\\n    delete: 'product::<id>'\\n    includes:\\n(      - (brands|categories)\\n){2}\\n",
        "products\\n    delete: 'productBySku::<sku>'\\n    includes:\\n(      - (brands|categories)\\n){2}\\n",
        "orders\\n    delete: 'orderDetail::<id>'\\n    includes:\\n(      - (customers|\\{table: order_lines, "
        "includes: \\[products]})\\n){2}\\n",
        "orders\\n    delete: 'customerOrders::<customer_id>'\\n    includes:\\n      - order_lines\\n\\n",
        "stock\\n    delete: 'stock::SimpleKey \\[<product_id>, <warehouse_id>]'\\n    includes:\\n(      - "
        "(products|warehouses)\\n){2}\\n",
        "reviews\\n    delete_matching: 'productReviews::<product_id>:\\*'\\n    includes:\\n      - customers\\n\\n",
        "products\\n    delete_matching: 'categoryProducts::.*<category_id>.*\\*'\\n    includes:\\n      - "
        "brands\\n\\n",
        "warehouses\\n    target: java\\n    delete: 'warehouse:<id>'\\n\\n");
    for (; *rules; rules++)
        expect_match(file, text("^    table: shop\\.%s", *rules));
    expect_no_match(file, "^    delete.*resetToken");
    start_again(s);
    app_expect_clean_audit(app, "UPDATE products SET price = price + 1 WHERE id < 30; UPDATE stock SET quantity = "
                                "quantity + 1 WHERE product_id < 9");
    tables_edit(app);
    expect_kept(s, "customer:3:resetToken");
    app_expect_planted_found(app,
                             "UPDATE products SET price = price + 0.5 WHERE id % 20 = 1; UPDATE brands SET name = "
                             "CONCAT(name, ' Ltd') WHERE id % 30 = 3;"
                             "UPDATE customers SET phone = REVERSE(phone) WHERE id % 15 = 2; UPDATE customers SET name "
                             "= LEFT(name, 3) WHERE id % 40 = 5;"
                             "UPDATE stock SET shelf = 'Z-99' WHERE product_id % 15 = 4; UPDATE orders SET reference = "
                             "LOWER(reference) WHERE id % 25 = 6",
                             LIST("product::*", "productBySku::*", "brand::*", "customer::*", "customerByEmail::*",
                                  "orderDetail::*", "customerOrders::*", "stock::*", "productReviews::*"));
}

SCENARIOS(SCENARIO(test_example_keeps_every_endpoint_fresh, ON_MARIADB), SCENARIO(test_init_and_audit, ON_MARIADB))
