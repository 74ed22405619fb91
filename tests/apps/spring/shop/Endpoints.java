package shop;

import java.util.List;
import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Sort;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** The shop's JSON API. A missing row has an empty body. */
@RestController
class Endpoints {
    static final int PAGE_SIZE = 8;

    record Listing(List<Catalog.ProductTile> products, long total) {}

    private final Catalog catalog;
    private final Inventory inventory;
    private final Accounts accounts;

    Endpoints(Catalog catalog, Inventory inventory, Accounts accounts) {
        this.catalog = catalog;
        this.inventory = inventory;
        this.accounts = accounts;
    }

    @GetMapping("/products/{id}")
    Catalog.ProductView product(@PathVariable long id) {
        return catalog.product(id);
    }

    @GetMapping("/products")
    Catalog.ProductView productBySku(@RequestParam String sku) {
        return catalog.productBySku(sku);
    }

    @GetMapping("/products/{id}/reviews")
    List<Catalog.ReviewView> reviews(@PathVariable long id, @RequestParam int page) {
        return catalog.productReviews(id, page);
    }

    @GetMapping("/products/{id}/stock/{warehouseId}")
    Inventory.StockView stock(@PathVariable long id, @PathVariable long warehouseId) {
        return inventory.stock(id, warehouseId);
    }

    @GetMapping("/brands/{id}")
    Catalog.BrandView brand(@PathVariable long id) {
        return catalog.brand(id);
    }

    @GetMapping("/categories/{id}/products")
    Listing categoryProducts(@PathVariable long id, @RequestParam int page) {
        var found = catalog.categoryProducts(id, PageRequest.of(page, PAGE_SIZE, Sort.by("name", "id")));
        return new Listing(found.getContent(), found.getTotalElements());
    }

    @GetMapping("/warehouses/{id}")
    Inventory.WarehouseView warehouse(@PathVariable long id) {
        return inventory.warehouse(id);
    }

    @GetMapping("/customers/{id}")
    Accounts.CustomerView customer(@PathVariable long id) {
        return accounts.customer(id);
    }

    @GetMapping("/customers")
    Accounts.CustomerView customerByEmail(@RequestParam String email) {
        return accounts.customerByEmail(email);
    }

    @GetMapping("/customers/{id}/orders")
    List<Accounts.OrderSummary> customerOrders(@PathVariable long id) {
        return accounts.customerOrders(id);
    }

    @GetMapping("/orders/{id}")
    Accounts.OrderDetail orderDetail(@PathVariable long id) {
        return accounts.orderDetail(id);
    }
}
