package shop;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.GenerationType;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.OrderBy;
import jakarta.persistence.Table;
import java.time.LocalDateTime;
import java.util.List;

@Entity
@Table(name = "orders")
class Order {
    enum Status { NEW, PAID, SHIPPED, CANCELLED }

    @Id @GeneratedValue(strategy = GenerationType.IDENTITY) Long id;
    @Column(nullable = false, unique = true, length = 20) String reference;
    @Enumerated(EnumType.STRING) Status status;
    String shippingAddress;
    LocalDateTime placedAt;
    @ManyToOne(optional = false) Customer customer;
    @OneToMany(mappedBy = "order") @OrderBy("id") List<OrderLine> lines;
}
