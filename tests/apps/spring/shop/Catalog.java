package shop;

import jakarta.persistence.EntityManager;
import java.io.Serializable;
import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.util.List;
import java.util.Optional;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.data.domain.Page;
import org.springframework.data.domain.PageRequest;
import org.springframework.data.domain.Pageable;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.stereotype.Service;

/** Products, and what is shown around them. A missing row is cached too, as null. */
@Service
class Catalog {
    interface Products extends JpaRepository<Product, Long> {
        Optional<Product> findBySku(String sku);

        Page<Product> findByCategoryIdAndActiveTrue(long categoryId, Pageable page);
    }

    interface Reviews extends JpaRepository<Review, Long> {
        List<Review> findByProductIdOrderByWrittenAtDesc(long productId, Pageable page);
    }

    record ProductView(long id, String sku, String name, String description, BigDecimal price, String brand,
            String category) implements Serializable {
        ProductView(Product p) {
            this(p.id, p.sku, p.name, p.description, p.price, p.brand.name, p.category.name);
        }
    }

    record ProductTile(long id, String name, BigDecimal price, String brand) implements Serializable {}

    record BrandView(long id, String name, String country, String website) implements Serializable {}

    record ReviewView(String author, int stars, String body, LocalDateTime writtenAt) implements Serializable {}

    private final Products products;
    private final Reviews reviews;
    private final EntityManager entities;

    Catalog(Products products, Reviews reviews, EntityManager entities) {
        this.products = products;
        this.reviews = reviews;
        this.entities = entities;
    }

    @Cacheable("product")
    public ProductView product(long id) {
        return products.findById(id).map(ProductView::new).orElse(null);
    }

    @Cacheable("productBySku")
    public ProductView productBySku(String sku) {
        return products.findBySku(sku).map(ProductView::new).orElse(null);
    }

    @Cacheable("brand")
    public BrandView brand(long id) {
        Brand b = entities.find(Brand.class, id);
        return b == null ? null : new BrandView(b.id, b.name, b.country, b.website);
    }

    @Cacheable("categoryProducts")
    public Page<ProductTile> categoryProducts(long categoryId, Pageable page) {
        return products.findByCategoryIdAndActiveTrue(categoryId, page)
                .map(p -> new ProductTile(p.id, p.name, p.price, p.brand.name));
    }

    @Cacheable(cacheNames = "productReviews", key = "#productId + ':' + #page")
    public List<ReviewView> productReviews(long productId, int page) {
        return reviews.findByProductIdOrderByWrittenAtDesc(productId, PageRequest.of(page, 5)).stream()
                .map(r -> new ReviewView(r.customer.name, r.stars, r.body, r.writtenAt))
                .toList();
    }
}
