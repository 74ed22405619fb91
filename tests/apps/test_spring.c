/* A Spring Boot shop, with examples/spring.yaml. */
#include "tests/apps/app.h"
#include "tests/rig/example.h"
#include "tests/rig/scenario.h"

#define RESET_TOKENS "customer:*:resetToken"

static void test_example_keeps_every_endpoint_fresh(struct stack *s)
{
    struct app *app = app_start(s, "spring", "shop");
    long tokens = keys_count(s->redis, RESET_TOKENS);
    example_start(s, "spring");
    expect_kept(s, "orderDetail::7", "productBySku::SKU-1", "stock::SimpleKey [1, 2]", "customer:3:resetToken");

    /* The brand is the only entry that shows its website, and no entry shows a login. */
    assert_int_equal(app_edit(app, "UPDATE brands SET website = 'https://new.example' WHERE id = 1;"
                                   "UPDATE customers SET last_login_at = NOW()"),
                     1);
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
    assert_int_equal(keys_count(s->redis, RESET_TOKENS), tokens);
}

SCENARIOS(SCENARIO(test_example_keeps_every_endpoint_fresh, ON_MARIADB))
