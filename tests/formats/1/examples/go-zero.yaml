# Models that `goctl model mysql --cache` generated for go-zero.
# There is one key for the primary key and one for each unique index: cache:DB:TABLE:COLUMNS:VALUES, with the names in
# lowerCamel. Copy them from the cache...Prefix variables in the generated file, as older ones have no DB part.
# go-zero also caches "no such row" under these keys, which is why inserts count.
mysql:
  host: 127.0.0.1
  user: unstale
  password: ${MYSQL_PASSWORD}
# go-zero spreads keys over the nodes of its cache settings by a hash of its own. Deleting on every node is enough.
redis:
  url: redis://127.0.0.1:6379/0
targets:
  node2:
    url: redis://127.0.0.1:6380/0
rules:
  - table: mall.user_account
    target: [redis, node2]
    delete:
      - 'cache:mall:userAccount:id:<id>'
      - 'cache:mall:userAccount:email:<email>'
      - 'cache:mall:userAccount:tenantId:loginName:<tenant_id>:<login_name>'
