#!/usr/bin/env bash
# Installs what is missing, and says so. It removes no package and starts no service.
#
#   setup.sh demo          what the build needs, MariaDB and Redis
#   setup.sh test          also tests/packages.txt, Kafka and, given micromamba, MySQL, Redis 8 and Valkey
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
        libyaml-dev libjansson-dev libzstd-dev libdeflate-dev libsystemd-dev \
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

install_kafka() {
    [[ -d $cache/kafka ]] && return
    say "fetching Kafka's jars with Maven into $cache/kafka"
    if mvn -q -B -f "$tests/kafka/pom.xml" dependency:copy-dependencies -DoutputDirectory="$cache/kafka.new" >&2; then
        mv "$cache/kafka.new" "$cache/kafka"
    else
        say "could not fetch Kafka; its cases will be skipped"
    fi
}

# Unpacked, not installed: older releases have it only in the package that starts the Prometheus service.
install_promtool() {
    have promtool || [[ -x $cache/promtool/usr/bin/promtool ]] && return
    say "unpacking promtool from its Debian package into $cache/promtool"
    mkdir -p "$cache/promtool"
    (cd "$cache/promtool" && { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool && rm ./*.deb) ||
        say "could not unpack promtool; its cases will be skipped"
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
    install_kafka
    install_promtool
    ;;
apt)
    install_packages "${@:2}"
    ;;
*)
    say "usage: setup.sh demo | test | apt PACKAGE..."
    exit 2
    ;;
esac
