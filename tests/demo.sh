#!/usr/bin/env bash
# Shows cached keys vanishing after an UPDATE, on a throwaway MariaDB and Redis. `make demo` runs it.
set -euo pipefail

tests=$(cd "$(dirname "$0")" && pwd)
unstale=${UNSTALE:-$tests/../build/unstale}
work=$(mktemp -d -t unstale-demo.XXXXXX)
trap '{ kill -9 $(jobs -p) || true; wait; } 2>/dev/null; rm -rf "$work"' EXIT

sql() {
    mariadb --no-defaults --socket="$work/mysql/socket" --user=root --execute="$1"
}

cache() {
    redis-cli -s "$work/redis/socket" --no-raw "$@"
}

show_sql() {
    echo "mysql> $1"
    sql "$1"
}

show_cache() {
    echo "redis> $*"
    cache "$@"
}

# await NAME COMMAND...: retries while the job started last is alive, and shows NAME's log if it never works.
await() {
    local deadline=$((SECONDS + 120))
    until "${@:2}" >/dev/null 2>&1; do
        if ((SECONDS > deadline)) || ! kill -0 $! 2>/dev/null; then
            echo "demo: $1 did not start:" >&2
            cat "$work/$1.log" >&2
            exit 1
        fi
        sleep 0.1
    done
}

# expect_cached COUNT KEY...: fails unless that many of the keys exist.
expect_cached() {
    if [[ $(cache EXISTS "${@:2}") != "(integer) $1" ]]; then
        echo "demo: $1 of these keys should be cached: ${*:2}. unstale logged:" >&2
        cat "$work/unstale.log" >&2
        exit 1
    fi
}

echo "Starting a throwaway MariaDB and Redis on 127.0.0.1."
mysql_port=$("$tests/servers.sh" port)
"$tests/servers.sh" mariadb "$work/mysql" "$mysql_port" >"$work/mysql.log" 2>&1 &
await mysql sql 'SELECT 1'
redis_port=$("$tests/servers.sh" port)
"$tests/servers.sh" redis "$work/redis" "$redis_port" >"$work/redis.log" 2>&1 &
await redis cache PING

sql "CREATE DATABASE shop;
     CREATE TABLE shop.users (id INT PRIMARY KEY, name VARCHAR(50));
     INSERT INTO shop.users VALUES (1, 'Ann'), (2, 'Bob');
     CREATE TABLE shop.brands (id INT PRIMARY KEY, name VARCHAR(50));
     CREATE TABLE shop.products (id INT PRIMARY KEY, name VARCHAR(50), brand_id INT,
                                 FOREIGN KEY (brand_id) REFERENCES shop.brands (id));
     INSERT INTO shop.brands VALUES (1, 'Acme'), (2, 'Zen');
     INSERT INTO shop.products VALUES (1, 'anvil', 1), (2, 'rocket', 1), (3, 'teapot', 2);
     CREATE USER unstale IDENTIFIED BY 'demo';
     GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO unstale;
     GRANT SELECT ON shop.* TO unstale"

cat >"$work/unstale.yaml" <<EOF
mysql: {host: 127.0.0.1, port: $mysql_port, user: unstale, password: demo}
redis: {url: 'redis://127.0.0.1:$redis_port'}
state_dir: state
rules:
  - table: shop.users
    delete: 'user:<id>'
  - table: shop.products
    delete: 'product:<id>'
    includes: brands
EOF
printf '\nStarting unstale with these settings:\n\n'
sed 's/^/    /' "$work/unstale.yaml"
"$unstale" run -c "$work/unstale.yaml" 2>"$work/unstale.log" &
await unstale grep -w ready "$work/unstale.log"

printf '\nAn application caches two users.\n'
show_cache MSET user:1 Ann user:2 Bob
show_cache GET user:1

printf '\nSomeone changes one of them, and tells the cache nothing.\n'
show_sql "UPDATE shop.users SET name = 'Anna' WHERE id = 1"
"$unstale" wait -c "$work/unstale.yaml" --timeout 30s >/dev/null
show_cache GET user:1
show_cache GET user:2

expect_cached 0 user:1
expect_cached 1 user:2
printf '\nunstale read the change in the binlog and removed the stale key; the other one is still cached.\n'

printf '\nThe application caches three products, each with the name of its brand.\n'
show_cache MSET product:1 Acme-anvil product:2 Acme-rocket product:3 Zen-teapot

printf '\nA brand is renamed. No row of shop.products changes.\n'
show_sql "UPDATE shop.brands SET name = 'Apex' WHERE id = 1"
"$unstale" wait -c "$work/unstale.yaml" --timeout 30s >/dev/null
show_cache MGET product:1 product:2 product:3

expect_cached 0 product:1 product:2
expect_cached 1 product:3
printf '\nunstale asked MariaDB for the products of that brand, and removed only their keys.\n'
