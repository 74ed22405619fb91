# unstale's settings. Only mysql, redis and rules are required; commented values are the defaults.
# ${NAME} is read from the environment, except in rules. Relative paths start at this file.
# Check it with `unstale check`. docs/settings.md and docs/rules.md describe every key.

mysql:
  host: 127.0.0.1                  # or socket: /run/mysqld/mysqld.sock
  port: 3306
  # hosts: ['db1:3306', 'db2:3306']  # instead of host and port, to follow a failover
  user: unstale
  password: ${MYSQL_PASSWORD}      # or password_file: /etc/unstale/mysql-password
  # tls: auto                      # verify, but off for loopback and sockets; or verify, unverified, off
  # tls_ca: ca.pem
  # replicas: ['replica1:3306']    # servers that applications refill the cache from

redis:
  url: redis://127.0.0.1:6379/0    # rediss:// and unix:// too; any node of a Cluster is enough
  # sentinel: {master: mymaster, nodes: ['s1:26379', 's2:26379']}
  # prefix: 'app:'                 # goes before every key
  # protect: ['session:*']         # keys that nothing may touch

# More destinations, each with the settings of redis. A rule picks one with `target`.
# targets:
#   pages: {url: 'redis://127.0.0.1:6379/1'}

# With Kafka, `unstale retry` finishes failed deletes even while the sidecar or MySQL is down.
# kafka:
#   brokers: ['127.0.0.1:9092']
#   topic: unstale.retry

# second_delete: 1s                # delete again this long after a change is visible; or off
# sweep_interval: 1m               # least time between automatic sweeps of one pattern
# sweep_rate: 10000                # keys a second that a sweep may remove; or off
# rate: off                        # keys a second in all, to spare MySQL after a mass UPDATE
# state_dir: ./state               # by default systemd's STATE_DIRECTORY, else under ~/.local/state
# http: 127.0.0.1:9713             # /metrics, /healthz, /readyz and a status page; no listener unless set
# ha_group: shop                   # instances of one group elect an active one

rules:
  # Each template is rendered for the old row and for the new one.
  - table: shop.users
    delete: ['user:<id>', 'user:email:<email|lower>']

  - table: 'shop.orders_*'
    changed: [status, total]       # an update counts only if one of these changed
    delete: 'order:{<user_id>}:<id>'  # braces are literal: a Redis Cluster hash tag
