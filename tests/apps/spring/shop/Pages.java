package shop;

import jakarta.persistence.EntityManager;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Lists the path of every endpoint for every row, and for the next product, which does not exist yet. */
@RestController
class Pages {
    private static final String PATHS = """
            SELECT CONCAT('/products/', id) FROM products
            UNION SELECT CONCAT('/products/', MAX(id) + 1) FROM products
            UNION SELECT CONCAT('/products?sku=', sku) FROM products
            UNION SELECT CONCAT('/products/', product_id, '/reviews?page=',
                (ROW_NUMBER() OVER (PARTITION BY product_id) - 1) DIV 5) FROM reviews
            UNION SELECT CONCAT('/products/', product_id, '/stock/', warehouse_id) FROM stock
            UNION SELECT CONCAT('/brands/', id) FROM brands
            UNION SELECT CONCAT('/categories/', category_id, '/products?page=',
                (ROW_NUMBER() OVER (PARTITION BY category_id) - 1) DIV %d) FROM products
            UNION SELECT CONCAT('/warehouses/', id) FROM warehouses
            UNION SELECT CONCAT('/customers/', id) FROM customers
            UNION SELECT CONCAT('/customers?email=', email) FROM customers
            UNION SELECT CONCAT('/customers/', id, '/orders') FROM customers
            UNION SELECT CONCAT('/orders/', id) FROM orders
            """.formatted(Endpoints.PAGE_SIZE);

    private final EntityManager entities;

    Pages(EntityManager entities) {
        this.entities = entities;
    }

    @GetMapping("/pages")
    String pages() {
        StringBuilder paths = new StringBuilder();
        for (Object path : entities.createNativeQuery(PATHS).getResultList()) {
            paths.append(path).append('\n');
        }
        return paths.toString();
    }
}
