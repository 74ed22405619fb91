#!/usr/bin/env bash
# Shows a cached key vanishing after an UPDATE, on a throwaway MariaDB and Redis. `make demo` runs it.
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
     CREATE USER unstale IDENTIFIED BY 'demo';
     GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO unstale"

cat >"$work/unstale.yaml" <<EOF
mysql: {host: 127.0.0.1, port: $mysql_port, user: unstale, password: demo}
redis: {url: 'redis://127.0.0.1:$redis_port'}
state_dir: state
rules:
  - table: shop.users
    delete: 'user:<id>'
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

if [[ $(cache EXISTS user:1) != *0 || $(cache EXISTS user:2) != *1 ]]; then
    echo "demo: user:1 should be gone and user:2 still there. unstale logged:" >&2
    cat "$work/unstale.log" >&2
    exit 1
fi
printf '\nunstale read the change in the binlog and removed the stale key; the other one is still cached.\n'
