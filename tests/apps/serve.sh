#!/usr/bin/env bash
# Installs an application with its sample data, and serves it on 127.0.0.1.
#
#   serve.sh APP DIR HTTP_PORT MYSQL_PORT REDIS_PORT
#   serve.sh has APP       exits with 0, or with 77 if `tests/setup.sh apps` has not installed it
#
#   APP                    Database     Cache
#   wordpress              wordpress    an object cache with the keys of the Redis Object Cache plugin
#   wordpress-multisite    wordpress    the same, on a network of two sites
#   spring                 shop         Spring's @Cacheable
#   django                 news         Django's Redis backend
#   django-cacheops        django       django-cacheops, under Django's admin
#
# The database is dropped first. MySQL's root must have no password, and Redis should be empty.
# The script becomes the server, which listens once the data is there. Every application answers in the same way:
# /pages lists the paths of all its pages, and a request with the header `X-Uncached: 1` does not touch Redis.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/unstale

usage() {
    sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

require() {
    case $1 in
    wordpress | wordpress-multisite) [[ -x $cache/php/php && -d $cache/wordpress && -d $cache/mariadb-client ]] ;;
    spring) [[ -d $cache/spring ]] ;;
    django) [[ -x $cache/django/bin/django-admin ]] ;;
    django-cacheops) [[ -d /usr/lib/python3/dist-packages/cacheops ]] ;;
    *) usage ;;
    esac || {
        echo "$1 is not installed; \`tests/setup.sh apps\` installs it" >&2
        exit 77
    }
}

create_database() {
    mariadb --no-defaults -h 127.0.0.1 -P "$MYSQL_PORT" -u root \
        -e "DROP DATABASE IF EXISTS $1; CREATE DATABASE $1 CHARACTER SET utf8mb4"
}

serve_wordpress() {
    create_database wordpress
    export WORDPRESS_DIR=$cache/wordpress/usr/share/wordpress CONTENT_DIR=$dir
    ln -sfn "$WORDPRESS_DIR/wp-content/themes" "$here/wordpress/object-cache.php" "$dir"
    # config.php turns WordPress's requests and mail off. Without these functions it could not send any.
    local php=("$cache/php/php" -d allow_url_fopen=0 -d 'disable_functions=fsockopen,stream_socket_client,mail')
    "${php[@]}" "$here/wordpress/install.php" "$app"
    if [[ $app == wordpress-multisite ]]; then
        export NETWORK=1
        "${php[@]}" "$here/wordpress/install_site.php"
    fi
    exec "${php[@]}" -q -S "127.0.0.1:$port" -t "$WORDPRESS_DIR" "$here/wordpress/index.php"
}

serve_spring() {
    create_database shop
    local quick_start=(-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData)
    javac "${quick_start[@]/#/-J}" -encoding UTF-8 -parameters -proc:none -cp "$cache/spring/*" -d "$dir" "$here"/spring/shop/*.java
    exec java "${quick_start[@]}" -Xmx512m -Djava.io.tmpdir="$dir" -cp "$dir:$here/spring:$cache/spring/*" shop.Shop --server.port="$port"
}

# serve_django DATABASE PYTHON MODULE
serve_django() {
    create_database "$1"
    cd "$here/django"
    exec "$2" -B -m "$3" "$port"
}

if [[ ${1:-}:$# == has:2 ]]; then
    require "$2"
    exit
fi
(($# == 5)) || usage
app=$1 port=$3
export MYSQL_PORT=$4 REDIS_PORT=$5
require "$app"
mkdir -p "$2"
dir=$(cd "$2" && pwd)
case $app in
wordpress*) serve_wordpress ;;
spring) serve_spring ;;
django) serve_django news "$cache/django/bin/python" news ;;
# Debian's own interpreter is the one that sees Debian's Django.
django-cacheops) serve_django django /usr/bin/python3 admin_site ;;
esac
