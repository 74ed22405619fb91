package shop;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.LocalDateTime;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Query;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.stereotype.Service;

/** Customers and their orders. */
@Service
class Accounts {
    interface Customers extends JpaRepository<Customer, Long> {
        Optional<Customer> findByEmail(String email);
    }

    interface Orders extends JpaRepository<Order, Long> {
        @Query("select o from Order o left join fetch o.lines l left join fetch l.product where o.id = ?1")
        Optional<Order> findWithLines(long id);

        @Query("select o.id, o.reference, o.status, o.placedAt, count(l) from Order o left join o.lines l"
                + " where o.customer.id = ?1 group by o.id, o.reference, o.status, o.placedAt order by o.id desc")
        List<OrderSummary> summarise(long customerId);
    }

    record CustomerView(long id, String email, String name, String phone, String city, int loyaltyPoints)
            implements Serializable {
        CustomerView(Customer c) {
            this(c.id, c.email, c.name, c.phone, c.city, c.loyaltyPoints);
        }
    }

    record LineView(String product, int quantity, BigDecimal unitPrice) implements Serializable {}

    record OrderDetail(long id, String reference, Order.Status status, String customer, String shippingAddress,
            List<LineView> lines) implements Serializable {}

    record OrderSummary(Long id, String reference, Order.Status status, LocalDateTime placedAt, Long lines)
            implements Serializable {}

    private final Customers customers;
    private final Orders orders;
    private final StringRedisTemplate redis;

    Accounts(Customers customers, Orders orders, StringRedisTemplate redis) {
        this.customers = customers;
        this.orders = orders;
        this.redis = redis;
    }

    @Cacheable("customer")
    public CustomerView customer(long id) {
        return customers.findById(id).map(CustomerView::new).orElse(null);
    }

    @Cacheable("customerByEmail")
    public CustomerView customerByEmail(String email) {
        return customers.findByEmail(email).map(CustomerView::new).orElse(null);
    }

    @Cacheable("customerOrders")
    public List<OrderSummary> customerOrders(long customerId) {
        return orders.summarise(customerId);
    }

    @Cacheable("orderDetail")
    public OrderDetail orderDetail(long id) {
        return orders.findWithLines(id)
                .map(o -> new OrderDetail(o.id, o.reference, o.status, o.customer.name, o.shippingAddress,
                        o.lines.stream().map(l -> new LineView(l.product.name, l.quantity, l.unitPrice)).toList()))
                .orElse(null);
    }

    /** The token is in Redis alone, so it is no cache entry and must never be removed. */
    public void beginPasswordReset(long customerId) {
        redis.opsForValue().set("customer:" + customerId + ":resetToken", UUID.randomUUID().toString(), Duration.ofDays(1));
    }
}
