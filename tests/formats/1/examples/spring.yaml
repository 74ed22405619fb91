# Spring Data Redis. @Cacheable writes CACHE::KEY as text. A RedisTemplate with its default serialiser writes each key
# as a serialised Java String, so the same Redis appears twice, once for each encoding.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
targets:
  template:
    url: redis://127.0.0.1:6379/0
    key_encoding: jdk
rules:
  # @Cacheable(cacheNames = "products", key = "#id")
  - name: products
    table: shop.products
    delete: 'products::<id>'

  # @Cacheable("productSearch") is keyed by what the visitor typed, so the whole cache goes.
  - name: product search
    table: shop.products
    changed: [name, price]
    delete_matching: 'productSearch::*'

  # redisTemplate.opsForValue().set("customer:" + id, customer)
  - table: shop.customers
    target: template
    delete: 'customer:<id>'
