#!/usr/bin/env bash
# Installs what is missing, and says so. It removes no package and starts no service.
#
#   setup.sh demo          what the build needs, MariaDB and Redis
#   setup.sh test          also tests/packages.txt, Kafka, Galera, MariaDB 11.8 and, given micromamba, MySQL,
#                          Redis 8 and Valkey
#   setup.sh apps          also the applications of tests/apps: PHP, WordPress, Spring Boot and Django
#   setup.sh apt PKG...    the named Debian packages
#
# What does not come from apt goes to ${XDG_CACHE_HOME:-~/.cache}/unstale.
set -euo pipefail

tests=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/unstale

say() {
    echo "setup: $*" >&2
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        say "there is no sudo; run this as root: $*"
        exit 1
    fi
}

install_packages() {
    if ! have apt-get; then
        say "there is no apt here; going on as if these were installed: $*"
        return
    fi
    local package missing=()
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing with apt: ${missing[*]}"
    as_root apt-get update -qq || say "apt-get update failed; trying with the lists that are here"
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get install -qq --no-remove --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}"
}

# The -core and -tools packages hold the server programs without the services.
demo_packages() {
    printf '%s\n' gcc libc6-dev make pkg-config libglib2.0-dev libhiredis-dev libevent-dev libssl-dev librdkafka-dev \
        libyaml-dev libjansson-dev libzstd-dev libdeflate-dev zlib1g-dev libsystemd-dev \
        mariadb-server-core mariadb-client-core redis-tools
    # The two client libraries conflict, so keep the one that is there.
    pkg-config --exists mysqlclient 2>/dev/null || pkg-config --exists libmariadb 2>/dev/null ||
        echo default-libmysqlclient-dev
}

# install_conda FOLDER SPEC FILE: FILE shows that the prefix is there.
install_conda() {
    [[ -e $cache/$1/$3 ]] && return
    say "installing $2 from conda-forge into $cache/$1"
    rm -rf "${cache:?}/$1"
    micromamba create -q -y -p "$cache/$1" --override-channels -c conda-forge "$2" >&2 ||
        say "could not install $2; its cases will be skipped"
}

install_conda_servers() {
    if ! have micromamba; then
        say "there is no micromamba; cases that need MySQL, Redis 8 or Valkey are skipped unless $cache has them"
        return
    fi
    install_conda mysql-5.7 mysql=5.7 bin/mysqld
    install_conda mysql-8.0 mysql-server=8.0.33 bin/mysqld
    install_conda mysql-8.4 mysql-server=8.4.2 bin/mysqld
    install_conda mysql-9.6 mysql-server=9.6.0 bin/mysqld
    install_conda oracle-client mysql-devel=8.4.2 lib/libmysqlclient.so
    install_conda redis-8 redis-server=8 bin/redis-server
    install_conda valkey valkey-server bin/valkey-server
}

# install_jars FOLDER POM NAME
install_jars() {
    [[ -d $cache/$1 ]] && return
    say "fetching the jars of $3 with Maven into $cache/$1"
    if mvn -q -B -f "$tests/$2" dependency:copy-dependencies -DoutputDirectory="$cache/$1.new" >&2; then
        mv "$cache/$1.new" "$cache/$1"
    else
        say "could not fetch $3; its cases will be skipped"
    fi
}

# Unpacked, not installed: older releases have it only in the package that starts the Prometheus service.
install_promtool() {
    have promtool || [[ -x $cache/promtool/usr/bin/promtool ]] && return
    say "unpacking promtool from its Debian package into $cache/promtool"
    rm -rf "$cache/promtool"
    unpack promtool promtool || unpack promtool prometheus ||
        say "could not unpack promtool; its cases will be skipped"
}

# unpack FOLDER [APT_OPTION...] PACKAGE...: for packages that would start a service, or are of another release.
unpack() {
    local folder=$cache/$1 package
    rm -rf "$folder.new"
    mkdir -p "$folder.new"
    (cd "$folder.new" && apt-get download -qq "${@:2}" 2>/dev/null) || return
    for package in "$folder.new"/*.deb; do
        dpkg-deb -x "$package" "$folder.new" && rm "$package" || return
    done
    mv "$folder.new" "$folder"
}

# Galera's provider, and from mariadb-server the key plugin and the state transfer scripts.
install_mariadb_extras() {
    local version
    version=$(dpkg-query -W -f '${Version}' mariadb-server-core 2>/dev/null || true)
    [[ $(cat "$cache/mariadb-extras/version" 2>/dev/null) == "${version:-none}" ]] && return
    say "unpacking galera-4 and mariadb-server into $cache/mariadb-extras"
    rm -rf "$cache/mariadb-extras"
    if unpack mariadb-extras galera-4 "mariadb-server=$version" || unpack mariadb-extras galera-4 mariadb-server; then
        # As root, the rsync daemon would become nobody, who cannot write to the node's folder.
        # shellcheck disable=SC2016 # for that script to expand
        sed -i 's/^use chroot = no$/&\n$([ "$(id -u)" != 0 ] || echo uid = 0)/' "$cache/mariadb-extras/usr/bin/wsrep_sst_rsync"
        echo "$version" >"$cache/mariadb-extras/version"
    else
        say "could not unpack Galera; its cases will be skipped"
    fi
}

# Debian 13's server with Debian 13's libraries, fetched from this machine's mirror with package lists of its own.
install_mariadb_11() {
    [[ -d $cache/mariadb-11.8 ]] && return
    say "unpacking MariaDB 11.8 from Debian 13 into $cache/mariadb-11.8"
    local lists=$cache/debian-13 mirror packages
    # shellcheck disable=SC2016 # a field of apt's
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p || true)
    mkdir -p "$lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$lists.list"
    local apt=(-o Dir::Etc::SourceList="$lists.list" -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$lists"
        -o Dir::State::Status=/dev/null -o Dir::Cache="$lists" -o APT::Sandbox::User="$(id -un)")
    { apt-get update -qq "${apt[@]}" &&
        mapfile -t packages < <(apt-get install -s --no-install-recommends "${apt[@]}" mariadb-server-core |
            awk '$1 == "Inst" {print $2}') &&
        unpack mariadb-11.8 "${apt[@]}" "${packages[@]}"; } || say "could not unpack MariaDB 11.8; its cases will be skipped"
    rm -rf "$lists" "$lists.list"
}

# Unpacked, since PHP's packages start a timer. $cache/php/php runs it with the extensions that WordPress needs.
install_php() {
    [[ -x $cache/php/php ]] && return
    say "unpacking PHP into $cache/php"
    local php
    php=$(apt-cache depends php-cli 2>/dev/null | sed -n 's/.*Depends: \(php[0-9.]*\)-cli$/\1/p' || true)
    rm -rf "$cache/php"
    if unpack php "$php"-{cli,common,opcache,mysql,redis,igbinary}; then
        {
            echo "extension_dir=$(echo "$cache"/php/usr/lib/php/2*)"
            printf 'extension=%s\n' mysqlnd mysqli igbinary redis ctype iconv tokenizer
            echo zend_extension=opcache
        } >"$cache/php/php.ini"
        printf '#!/bin/sh\nPHP_INI_SCAN_DIR= exec "%s" -c "%s" "$@"\n' "$cache/php/usr/bin/$php" "$cache/php/php.ini" >"$cache/php/php"
        chmod +x "$cache/php/php"
    else
        say "could not unpack PHP; its cases will be skipped"
    fi
}

# Unpacked, since it depends on a web server. One theme is made of PHP templates, and the other of blocks.
install_wordpress() {
    [[ -d $cache/wordpress ]] && return
    say "unpacking WordPress into $cache/wordpress"
    unpack wordpress wordpress wordpress-theme-twentytwentyone wordpress-theme-twentytwentythree ||
        say "could not unpack WordPress; its cases will be skipped"
}

# For mariadb-dump. Installing the package could replace the system's client.
install_mariadb_client() {
    [[ -d $cache/mariadb-client ]] && return
    say "unpacking mariadb-client into $cache/mariadb-client"
    unpack mariadb-client mariadb-client || say "could not unpack mariadb-client; WordPress's cases will be skipped"
}

# Debian 12's Django is older than the Redis backend. The drivers are still Debian's.
install_django() {
    [[ -x $cache/django/bin/django-admin ]] && return
    say "installing Django with pip into $cache/django"
    { /usr/bin/python3 -m venv --system-site-packages "$cache/django" && "$cache/django/bin/pip" install -q Django==5.2.7; } >&2 ||
        say "could not install Django; its cases will be skipped"
}

case ${1:-} in
demo)
    mapfile -t packages < <(demo_packages)
    install_packages "${packages[@]}"
    ;;
test)
    mapfile -t packages < <(demo_packages && grep '^[a-z0-9]' "$tests/packages.txt")
    install_packages "${packages[@]}"
    mkdir -p "$cache"
    install_conda_servers
    install_jars kafka kafka/pom.xml Kafka
    install_promtool
    install_mariadb_extras
    install_mariadb_11
    ;;
apps)
    "$0" test
    # The first line is what PHP links to.
    install_packages libargon2-1 libedit2 liblz4-1 libsodium23 libxml2 \
        python3-django python3-django-cacheops python3-mysqldb python3-redis python3-venv \
        python3-msgpack python3-phpserialize python3-zstandard ruby
    install_php
    install_wordpress
    install_mariadb_client
    install_django
    install_jars spring apps/spring/pom.xml "Spring Boot"
    ;;
apt)
    install_packages "${@:2}"
    ;;
*)
    say "usage: setup.sh demo | test | apps | apt PACKAGE..."
    exit 2
    ;;
esac
