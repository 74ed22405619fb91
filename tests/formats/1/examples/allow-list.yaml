# Keeps a bitmap of the ids that exist, so that requests for made-up ids reach neither the cache nor MySQL.
#
# Bit 0 says that the bitmap is complete. Set it once you have set the bits of the existing rows, with unstale running.
# Readers call `BITFIELD_RO products:ids GET u1 0 GET u1 ID` and refuse an id only on the answer 1, 0.
# unstale clears bit 0 when it cannot tell which rows were added: load the ids again then.
# A deleted row keeps its bit, which costs a query and hides nothing.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
redis:
  url: redis://127.0.0.1:6379/0
rules:
  - table: shop.products
    events: [insert, update]
    changed: id
    script: {file: allow-list.lua, keys: 'products:ids', args: '<id>'}
