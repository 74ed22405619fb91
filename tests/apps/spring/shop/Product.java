package shop;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.Table;
import java.math.BigDecimal;
import java.time.LocalDateTime;

@Entity
@Table(name = "products")
class Product {
    @Id @GeneratedValue(strategy = GenerationType.IDENTITY) Long id;
    @Column(nullable = false, unique = true, length = 32) String sku;
    @Column(nullable = false) String name;
    @Column(length = 1000) String description;
    @Column(nullable = false, precision = 10, scale = 2) BigDecimal price;
    @Column(precision = 10, scale = 2) BigDecimal purchasePrice;
    boolean active;
    LocalDateTime createdAt;
    @ManyToOne(optional = false) Brand brand;
    @ManyToOne(optional = false) Category category;
}
