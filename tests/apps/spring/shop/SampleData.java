package shop;

import jakarta.persistence.EntityManager;
import java.math.BigDecimal;
import java.text.Normalizer;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;

/** Fills the tables before the server listens. The rows are the same on every run. */
@Component
class SampleData implements SmartInitializingSingleton {
    private static final String[] GOODS = {"Desk Lamp", "Kettle", "Backpack", "Frying Pan", "Wool Blanket", "Headphones",
        "Garden Chair", "Notebook", "Rain Jacket", "Coffee Grinder", "Wall Clock", "Yoga Mat"};
    private static final String[] STYLES = {"Classic", "Compact", "Nordic", "Deluxe", "Everyday", "Travel", "Studio",
        "Heritage", "Urban", "Featherweight"};
    private static final String[] COLOURS = {"black", "slate grey", "olive", "cream", "navy", "brick red"};
    private static final String[] CLAIMS = {"Made to last for years.", "Easy to clean.", "Comes with a two-year warranty.",
        "Designed in Copenhagen.", "Packed without plastic.", "A favourite gift.", "Spare parts are available."};
    private static final String[] OPINIONS = {"Arrived a day early.", "Smaller than I expected.", "My second one.",
        "The colour is lovely.", "Broke after a month, but was replaced.", "Good value.", "Would buy again!",
        "The instructions are hopeless.", "Bought it for my father, who uses it daily."};
    private static final String[] FIRST_NAMES = {"Amelia", "Noah", "Zoë", "Mateo", "Aisha", "Lukas", "Mei", "Oliver",
        "Ingrid", "Rahul", "Sofía", "Kwame", "Hannah", "Yusuf", "Émile", "Tom", "Ana", "Dmitri"};
    private static final String[] LAST_NAMES = {"Smith", "Müller", "García", "Nguyen", "O'Brien", "Kowalski", "Rossi",
        "Tanaka", "Okafor", "Johansson", "Patel", "Dubois", "Lee", "van der Berg", "Novak", "Haddad"};
    private static final String[] CITIES = {"Leeds", "Hamburg", "Lyon", "Porto", "Kraków", "Utrecht", "Malmö", "Turin"};
    private static final String[] STREETS = {"Mill Lane", "Station Road", "Lindenallee", "Rue Pasteur", "Via Roma"};
    private static final LocalDateTime OPENING = LocalDateTime.of(2024, 1, 8, 9, 0);

    private final Random random = new Random(1);
    private final EntityManager entities;
    private final Accounts accounts;

    SampleData(EntityManager entities, Accounts accounts) {
        this.entities = entities;
        this.accounts = accounts;
    }

    @Override
    @Transactional
    public void afterSingletonsInstantiated() {
        List<Product> products = createProducts(createBrands());
        createStock(products);
        List<Customer> customers = createCustomers();
        createOrders(products, customers);
        createReviews(products, customers);
        for (long id = 3; id <= customers.size(); id += 7) {
            accounts.beginPasswordReset(id);
        }
    }

    private String any(String... choices) {
        return choices[random.nextInt(choices.length)];
    }

    /** The first items are the most popular. */
    private <T> T popular(List<T> items) {
        return items.get((int) (Math.pow(random.nextDouble(), 2) * items.size()));
    }

    private LocalDateTime anyTime() {
        return OPENING.plusSeconds(random.nextInt(500 * 86400));
    }

    private static String plain(String text) {
        return Normalizer.normalize(text, Normalizer.Form.NFD).toLowerCase(Locale.ROOT).replaceAll("[^a-z]", "");
    }

    private <T> T save(T entity) {
        entities.persist(entity);
        return entity;
    }

    private List<Brand> createBrands() {
        List<Brand> brands = new ArrayList<>();
        for (String start : List.of("Alder", "Bright", "Copper", "Dun", "Elm", "Fjord", "Glen", "Hart", "Iron", "Juniper")) {
            for (String end : List.of("wood", "field & Sons", "line", " Works", "stone", "craft")) {
                Brand b = new Brand();
                b.name = start + end;
                b.country = any("DE", "GB", "SE", "IT", "JP", "US");
                b.website = random.nextInt(5) == 0 ? null : "https://www." + plain(b.name) + ".example";
                brands.add(save(b));
            }
        }
        return brands;
    }

    private List<Product> createProducts(List<Brand> brands) {
        List<Category> categories = new ArrayList<>();
        for (String name : List.of("Lighting", "Small Appliances", "Bags & Luggage", "Cookware", "Bedding", "Audio",
                "Outdoor Furniture", "Stationery", "Clothing", "Coffee & Tea", "Home Decor", "Fitness")) {
            Category c = new Category();
            c.name = name;
            categories.add(save(c));
        }
        List<Product> products = new ArrayList<>();
        for (int i = 1; i <= 200; i++) {
            int kind = random.nextInt(GOODS.length);
            Product p = new Product();
            p.sku = "SKU-" + i;
            p.name = any(STYLES) + " " + GOODS[kind] + ", " + any(COLOURS);
            p.description = random.nextInt(10) == 0 ? null
                    : any(CLAIMS) + " Weighs " + (80 + random.nextInt(3000)) + " g. " + any(CLAIMS);
            int cents = (5 + random.nextInt(180)) * 100 - 1;
            p.price = BigDecimal.valueOf(cents, 2);
            p.purchasePrice = BigDecimal.valueOf(cents * (40 + random.nextInt(30)) / 100, 2);
            p.active = random.nextInt(12) != 0;
            p.createdAt = anyTime();
            p.brand = popular(brands);
            p.category = categories.get(kind);
            products.add(save(p));
        }
        return products;
    }

    private void createStock(List<Product> products) {
        for (String city : List.of("Hamburg", "Lyon", "Leeds")) {
            Warehouse w = new Warehouse();
            w.name = city + " " + any("Fulfilment Centre", "Depot", "Hub");
            w.city = city;
            save(w);
            for (Product p : products) {
                if (p.id == 1 || random.nextBoolean()) {
                    Stock s = new Stock();
                    s.product = p;
                    s.warehouse = w;
                    s.quantity = random.nextInt(8) == 0 ? 0 : random.nextInt(400);
                    s.shelf = "%s-%02d-%d".formatted(any("A", "B", "C", "D"), random.nextInt(40), random.nextInt(6));
                    s.countedOn = anyTime().toLocalDate();
                    save(s);
                }
            }
        }
    }

    private List<Customer> createCustomers() {
        List<Customer> customers = new ArrayList<>();
        for (int i = 1; i <= 150; i++) {
            String first = any(FIRST_NAMES);
            String last = any(LAST_NAMES);
            Customer c = new Customer();
            c.name = first + " " + last;
            c.email = plain(first) + any(".", "_", "") + plain(last) + random.nextInt(100) + "@"
                    + any("mail.example", "post.example", "example.org");
            c.phone = random.nextInt(4) == 0 ? null : "+44 7700 900%03d".formatted(random.nextInt(1000));
            c.city = any(CITIES);
            c.passwordHash = "$2a$10$%016x%016x".formatted(random.nextLong(), random.nextLong());
            c.loyaltyPoints = random.nextInt(3) * random.nextInt(900);
            c.lastLoginAt = anyTime();
            customers.add(save(c));
        }
        return customers;
    }

    private void createOrders(List<Product> products, List<Customer> customers) {
        for (int i = 1; i <= 300; i++) {
            Order o = new Order();
            o.customer = popular(customers);
            o.placedAt = OPENING.plusMinutes(i * 2400L + random.nextInt(2400));
            o.reference = "ORD-%d-%05d".formatted(o.placedAt.getYear(), 1000 + i);
            o.status = Order.Status.valueOf(any("SHIPPED", "SHIPPED", "SHIPPED", "PAID", "NEW", "CANCELLED"));
            o.shippingAddress = (1 + random.nextInt(120)) + " " + any(STREETS) + ", " + o.customer.city;
            save(o);
            for (int lines = 1 + random.nextInt(4); lines > 0; lines--) {
                OrderLine l = new OrderLine();
                l.order = o;
                l.product = popular(products);
                l.quantity = 1 + random.nextInt(3);
                l.unitPrice = random.nextInt(5) == 0 ? l.product.price.subtract(BigDecimal.ONE) : l.product.price;
                save(l);
            }
        }
    }

    private void createReviews(List<Product> products, List<Customer> customers) {
        for (int i = 1; i <= 400; i++) {
            Review r = new Review();
            r.product = popular(products);
            r.customer = popular(customers);
            r.stars = 5 - random.nextInt(3) * random.nextInt(3);
            r.body = any(OPINIONS) + " " + any(OPINIONS) + (random.nextBoolean() ? "" : " " + any(OPINIONS));
            r.writtenAt = anyTime();
            save(r);
        }
    }
}
