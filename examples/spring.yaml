# A Spring Boot shop; its source is in tests/apps/spring. @Cacheable writes CACHE::KEY as text.
#
# Start each rule from the table that the key names. Then list under `includes` every other table that the cached
# object reads. A change there finds its way back along the foreign keys, and removes only the entries that show it.
# `changed` names the columns that are shown, so that a new stock count or a login removes nothing else.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
# A RedisTemplate with its default serialiser writes each key as a serialised Java String.
# So the same Redis appears twice, once for each encoding.
targets:
  template:
    url: redis://127.0.0.1:6379/0
    key_encoding: jdk
rules:
  # One row: @Cacheable("brand") BrandView brand(long id)
  - name: brand
    table: shop.brands
    delete: 'brand::<id>'

  # One row under two keys. When the address changes, the old key and the new one both go.
  - name: customer
    table: shop.customers
    changed: [id, email, name, phone, city, loyalty_points]
    delete: ['customer::<id>', 'customerByEmail::<email>']

  # A row with its parents: a product shows the names of its brand and its category.
  - name: product
    table: shop.products
    includes:
      - {table: brands, changed: name}
      - categories
    delete: ['product::<id>', 'productBySku::<sku>']

  # A row with its children, and their parents: an order shows its customer, its lines and each line's product.
  - name: order detail
    table: shop.orders
    includes:
      - {table: customers, changed: name}
      - table: order_lines
        includes:
          - {table: products, changed: name}
    delete: 'orderDetail::<id>'

  # A list: a customer's orders, each with a count of its lines. Any row of the list has the key's column.
  - name: customer orders
    table: shop.orders
    includes: order_lines
    delete: 'customerOrders::<customer_id>'

  # Several arguments: @Cacheable("stock") StockView stock(long productId, long warehouseId)
  - name: stock
    table: shop.stock
    includes:
      - {table: products, changed: sku}
      - {table: warehouses, changed: name}
    delete: 'stock::SimpleKey [<product_id>, <warehouse_id>]'

  # A list in pages: @Cacheable(cacheNames = "productReviews", key = "#productId + ':' + #page")
  - name: product reviews
    table: shop.reviews
    includes:
      - {table: customers, changed: name}
    delete_matching: 'productReviews::<product_id>:*'

  # A Pageable argument ends the key with "Page request [number: 0, size 8, sort: name: ASC]]".
  # In a glob, a bracket that stands for itself needs a backslash.
  - name: category products
    table: shop.products
    changed: [id, name, price, active, brand_id, category_id]
    includes:
      - {table: brands, changed: name}
    delete_matching: 'categoryProducts::SimpleKey \[<category_id>, *'

  # redisTemplate.opsForValue().set("warehouse:" + id, warehouse)
  - name: warehouse
    table: shop.warehouses
    target: template
    delete: 'warehouse:<id>'
