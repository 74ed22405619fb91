#!/usr/bin/env bash
# Starts a throwaway server on 127.0.0.1, for the demo, the tests and the benchmarks.
#
#   servers.sh mysql-5.7|mysql-8.0|mysql-8.4|mysql-9.6|mariadb|mariadb-11.8 DIR PORT [OPTION...]
#       The server's defaults, plus a binlog (DIR/data/binlog.*) in ROW format. root has no password.
#   servers.sh mariadb-extras DIR PORT [OPTION...]
#       MariaDB with the file_key_management plugin at hand; with --wsrep-on, a Galera node.
#   servers.sh redis|redis-8|valkey DIR PORT [--tls CERTS] [--cluster BUS_PORT] [OPTION...]
#   servers.sh redis|redis-8|valkey DIR PORT [--tls CERTS] --sentinel [CONFIG_LINE...]
#       No snapshots unless asked for. With --tls, PORT speaks only TLS; the socket stays plain.
#   servers.sh kafka DIR PORT CONTROLLER_PORT [--node ID PORTS] [--sasl-tls SECURE_PORT CERTS] [PROPERTY=VALUE...]
#       With --node, member ID (from 1) of a cluster whose controllers listen on the comma-separated PORTS.
#       With --sasl-tls, SECURE_PORT takes the user ada, password hush-hush, who has no right until an ACL gives it.
#
# The script becomes the server, so its pid is the server's and the log goes to its stdout and stderr.
# MySQL and Redis also listen on DIR/socket. A DIR that was used before is a restart.
# Exit status 77 means that the server is not installed.
#
#   servers.sh has KIND     exits 0 or 77
#   servers.sh port         prints a port that nothing uses
#   servers.sh certs DIR    writes ca.pem; NAME.pem and NAME.key for server (127.0.0.1), client and stranger
#                           (signed by that CA for another host); and other-ca.pem, which signed none of them
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/unstale
PATH=$PATH:/usr/sbin

usage() {
    sed -n '2,/^set /s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

# Sets $program to the executable of a kind of server.
find_program() {
    case $1 in
    mysql-*) program=$cache/$1/bin/mysqld ;;
    mariadb) program=$(command -v mariadbd || true) ;;
    mariadb-extras) program=$(test ! -d "$cache/$1" || command -v mariadbd || true) ;;
    mariadb-11.8) program=$cache/$1/usr/sbin/mariadbd ;;
    # Debian's redis-server is a link to redis-check-rdb, which tells its job from argv[0].
    redis) program=$(command -v redis-server || command -v redis-check-rdb || true) ;;
    redis-8) program=$cache/$1/bin/redis-server ;;
    valkey) program=$cache/$1/bin/valkey-server ;;
    kafka) program=$(test ! -d "$cache/kafka" || command -v java || true) ;;
    *) usage ;;
    esac
    if [[ ! -x $program ]]; then
        echo "$1 is not installed; \`make setup\` installs it (MySQL, Redis 8 and Valkey need micromamba)" >&2
        exit 77
    fi
}

# Below the range of outgoing connections, so that none takes the port before the server does.
free_port() {
    local port
    while port=$((20000 + RANDOM % 12000)); do
        grep -qs ":$(printf %04X $port) " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo $port
}

make_certs() {
    mkdir -p "$1"
    cd "$1"
    local name host new=(openssl req -x509 -days 30 -nodes -newkey rsa:2048)
    for name in ca other-ca; do
        "${new[@]}" -subj "/CN=unstale test $name" -keyout $name.key -out $name.pem 2>/dev/null
    done
    for name in server client stranger; do
        host=IP:127.0.0.1,DNS:localhost
        [[ $name == stranger ]] && host=DNS:stranger.invalid
        "${new[@]}" -subj "/CN=$name" -CA ca.pem -CAkey ca.key -keyout $name.key -out $name.pem \
            -addext "subjectAltName=$host" -addext basicConstraints=CA:FALSE 2>/dev/null
    done
}

initialise_mysql() {
    if [[ $kind == mariadb-11.8 ]]; then
        # What its mariadb-install-db does, which cannot start a server that needs another loader.
        mkdir "$1"
        {
            printf '%s;\n' 'CREATE DATABASE mysql' 'USE mysql' 'SET @auth_root_socket = NULL'
            cat "$cache/$kind"/usr/share/mariadb/mariadb_{system_tables,performance_tables,system_tables_data}.sql
        } | "${loader[@]}" "$program" "${common[@]}" --datadir="$1" --bootstrap --innodb-log-file-size=8M
    elif [[ $kind == mariadb* ]]; then
        mariadb-install-db "${common[@]}" --datadir="$1" --auth-root-authentication-method=normal --skip-test-db \
            --skip-name-resolve --innodb-log-file-size=8M
    else
        "$program" "${common[@]}" --datadir="$1" --initialize-insecure --skip-log-bin
    fi
    # Each copy must draw its own server_uuid.
    rm -f "$1/auto.cnf"
}

# Initialising takes many seconds and copying a fraction of one, so it is done once for each version.
copy_data_dir() {
    local template
    template=$cache/templates/$kind-$("${loader[@]}" "$program" --version | cksum | cut -d' ' -f1)
    mkdir -p "$cache/templates"
    (
        flock 9
        [[ -d $template ]] && exit
        rm -rf "$template.new"
        initialise_mysql "$template.new"
        mv "$template.new" "$template"
    ) 9>"$template.lock"
    cp -R --sparse=always "$template" "$dir/data.new"
    mv "$dir/data.new" "$dir/data"
}

start_mysql() {
    rm -rf "${dir:?}/tmp" # a killed replica can leave a file there that stops its next start
    mkdir -p "$dir/tmp"
    # Native AIO draws on a limit for the whole machine, which a dozen servers exhaust.
    common=(--no-defaults --tmpdir="$dir/tmp" --innodb-use-native-aio=0)
    ((EUID == 0)) && common+=(--user=root)
    local home=$cache/$kind
    loader=()
    case $kind in
    mysql-*)
        common+=(--basedir="$home" --plugin-dir="$home/lib/plugin")
        # Without its messages, 5.7 aborts on some errors.
        [[ $kind == mysql-5.7 ]] && common+=(--lc-messages-dir="$home/share/mysql") || common+=(--mysqlx=OFF)
        ;;
    mariadb-11.8)
        local libraries=("$home"/usr/lib/*-linux-gnu)
        loader=("${libraries[0]}"/ld-linux-*.so.? --library-path "${libraries[0]}")
        common+=(--basedir="$home/usr")
        ;;
    mariadb-extras)
        PATH=$PATH:$home/usr/bin
        set -- --plugin-dir="$home/usr/lib/mysql/plugin" "$@"
        [[ $* != *--wsrep-on* ]] || set -- --wsrep-provider="$home/usr/lib/galera/libgalera_smm.so" \
            --loose-plugin-wsrep-provider=OFF "$@" # with that plugin, 11.x refuses to SET wsrep_provider_options
        ;;
    esac
    [[ -d $dir/data ]] || copy_data_dir
    rm -f "$dir/socket.lock"
    exec "${loader[@]}" "$program" "${common[@]}" --datadir="$dir/data" --socket="$dir/socket" --pid-file="$dir/pid" \
        --bind-address=127.0.0.1 --port="$port" --server-id="$port" --log-bin=binlog --relay-log=relay \
        --binlog-format=ROW "$@"
}

start_redis() {
    local options=(--dir "$dir" --bind 127.0.0.1 --unixsocket "$dir/socket") listen=(--port "$port")
    if [[ ${1:-} == --tls ]]; then
        listen=(--port 0 --tls-port "$port" --tls-cert-file "$2/server.pem" --tls-key-file "$2/server.key"
            --tls-ca-cert-file "$2/ca.pem" --tls-auth-clients no --tls-replication yes --tls-cluster yes)
        shift 2
    fi
    if [[ ${1:-} == --sentinel ]]; then
        # A sentinel keeps its state in this file, so a restart must find it as it was left.
        [[ -e $dir/sentinel.conf ]] || printf '%s\n' "${@:2}" >"$dir/sentinel.conf"
        exec -a redis-server "$program" "$dir/sentinel.conf" --sentinel "${options[@]}" "${listen[@]}"
    fi
    if [[ ${1:-} == --cluster ]]; then
        options+=(--cluster-enabled yes --cluster-port "$2")
        shift 2
    fi
    exec -a redis-server "$program" "${options[@]}" "${listen[@]}" --save '' --repl-diskless-sync-delay 0 "$@"
}

start_kafka() {
    (($#)) || usage
    local java=("$program" -Xms64m -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
        -cp "$cache/kafka/*")
    local id=1 controllers=("$1") listeners=PLAINTEXT://127.0.0.1:$port voters='' secure=() i
    shift
    if [[ ${1:-} == --node ]]; then
        id=$2
        IFS=, read -ra controllers <<<"$3"
        shift 3
    fi
    for i in "${!controllers[@]}"; do
        voters+=${voters:+,}$((i + 1))@127.0.0.1:${controllers[i]}
    done
    if [[ ${1:-} == --sasl-tls ]]; then
        listeners+=,SASL_SSL://127.0.0.1:$2
        cat "$3/server.key" "$3/server.pem" >"$dir/keystore.pem"
        local login='org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="hush-hush";'
        secure=('listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL'
            sasl.enabled.mechanisms=PLAIN "listener.name.sasl_ssl.plain.sasl.jaas.config=$login"
            ssl.keystore.type=PEM "ssl.keystore.location=$dir/keystore.pem" super.users=User:ANONYMOUS
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer)
        shift 3
    fi
    printf '%s\n' process.roles=broker,controller "node.id=$id" "log.dirs=$dir/data" \
        "listeners=$listeners,CONTROLLER://127.0.0.1:${controllers[id - 1]}" "advertised.listeners=$listeners" \
        controller.listener.names=CONTROLLER "controller.quorum.voters=$voters" \
        offsets.topic.replication.factor=1 offsets.topic.num.partitions=1 group.initial.rebalance.delay.ms=0 \
        group.min.session.timeout.ms=1000 broker.heartbeat.interval.ms=500 broker.session.timeout.ms=3000 \
        log.cleaner.dedupe.buffer.size=4194304 "${secure[@]}" "$@" >"$dir/server.properties"
    [[ -e $dir/data/meta.properties ]] ||
        "${java[@]}" kafka.tools.StorageTool format -c "$dir/server.properties" -t dW5zdGFsZS10ZXN0LWthZg
    exec "${java[@]}" kafka.Kafka "$dir/server.properties"
}

case ${1:-}:$# in
port:1) free_port ;;
has:2) find_program "$2" ;;
certs:2) make_certs "$2" ;;
*:[012]) usage ;;
*)
    kind=$1 port=$3
    find_program "$kind"
    mkdir -p "$2"
    dir=$(cd "$2" && pwd)
    shift 3
    case $kind in
    mysql-* | mariadb*) start_mysql "$@" ;;
    kafka) start_kafka "$@" ;;
    *) start_redis "$@" ;;
    esac
    ;;
esac
