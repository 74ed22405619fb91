package shop;

import jakarta.persistence.EntityManager;
import java.io.Serializable;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.stereotype.Service;

/** Stock levels, and the warehouses. Those are cached by hand, with a RedisTemplate, which serialises its keys too. */
@Service
class Inventory {
    record StockView(String sku, String warehouse, int quantity, String shelf) implements Serializable {}

    record WarehouseView(long id, String name, String city) implements Serializable {}

    private final EntityManager entities;
    private final RedisTemplate<Object, Object> redis;

    Inventory(EntityManager entities, RedisTemplate<Object, Object> redis) {
        this.entities = entities;
        this.redis = redis;
    }

    @Cacheable("stock")
    public StockView stock(long productId, long warehouseId) {
        Stock s = entities.find(Stock.class, new Stock.Key(productId, warehouseId));
        return s == null ? null : new StockView(s.product.sku, s.warehouse.name, s.quantity, s.shelf);
    }

    public WarehouseView warehouse(long id) {
        boolean useCache = !CacheBypass.isAskedFor();
        if (useCache && redis.opsForValue().get("warehouse:" + id) instanceof WarehouseView cached) {
            return cached;
        }
        Warehouse w = entities.find(Warehouse.class, id);
        WarehouseView view = w == null ? null : new WarehouseView(w.id, w.name, w.city);
        if (useCache && view != null) {
            redis.opsForValue().set("warehouse:" + id, view);
        }
        return view;
    }
}
