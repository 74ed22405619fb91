# Logical expiry: entries such as {"data": ..., "expireTime": 1767225600000} have no TTL, and the reader that finds one
# past its time reloads it. A miss never asks MySQL, so a delete would make the row vanish. Backdate the entry instead.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
rules:
  - name: changed shops
    table: reviews.shop
    script: {file: logical-expiry.lua, keys: 'cache:shop:<id>'}

  - name: deleted shops
    table: reviews.shop
    events: delete
    delete: 'cache:shop:<id>'
    sweep: off # a sweep would hide the living rows too; the rule above backdates them all
