"""The servers of a benchmark, started by tests/servers.sh."""

import re
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.context import ROOT, BenchError, Context, Words, cpu_seconds, run, spawn
from bench.resp import Node, slots_of

SCRIPT = ROOT / "tests/servers.sh"
CLUSTER_NODES = 3

# Commits must not wait for the disk: loads are generated sooner, and latency is the reader's alone.
MYSQL_OPTIONS = [
    "--server-id=1",
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=0",
    "--innodb-buffer-pool-size=1G",
    "--innodb-file-per-table=0",
    "--loose-innodb-redo-log-capacity=256M",
    "--loose-binlog-expire-logs-seconds=0",
    "--performance-schema=OFF",
    "--loose-mysql-native-password=ON",  # for Canal
]


def free_port() -> int:
    return int(run([SCRIPT, "port"]))


def _listens(address: tuple[str, int] | str) -> bool:
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
        return probe.connect_ex(address) == 0


@contextmanager
def _server(kind: str, folder: Path, options: Words) -> Iterator[int]:
    port = free_port()
    with spawn([SCRIPT, kind, folder, port, *options], folder / "log") as child:
        child.wait_for(lambda: _listens(("127.0.0.1", port)), kind)
        if kind == "redis":
            child.wait_for(lambda: _listens(str(folder / "socket")), kind)
        yield port


@dataclass(frozen=True)
class Mysql:
    folder: Path
    port: int

    def client(self) -> Words:
        login = ["--no-defaults", "--protocol=tcp", "-h127.0.0.1", f"-P{self.port}", "-uroot", "--skip-ssl"]
        return ["mariadb", *login, "--default-character-set=utf8mb4", "--batch", "--skip-column-names"]

    def sql(self, script: str) -> list[list[str]]:
        return [line.split("\t") for line in run(self.client(), script.encode()).splitlines()]

    def head(self) -> tuple[str, int]:
        file, size = self.sql("SHOW BINARY LOGS")[-1][:2]
        return file, int(size)

    def cpu_seconds(self) -> float:
        return cpu_seconds(int((self.folder / "pid").read_text()))


@contextmanager
def mysql_server(context: Context, folder: Path) -> Iterator[Mysql]:
    with _server(context.mysql_kind, folder, [*MYSQL_OPTIONS, *context.mysql_options]) as port:
        yield Mysql(folder, port)


@dataclass(frozen=True)
class Redis:
    nodes: list[Node]
    port: int
    settings: dict[str, str]

    def cpu_seconds(self) -> float:
        reports = "".join(node("INFO", "cpu") for node in self.nodes)
        return sum(map(float, re.findall(r"used_cpu_(?:sys|user):([\d.]+)", reports)))

    def flush(self) -> None:
        for node in self.nodes:
            node("FLUSHALL")
            node("CONFIG", "RESETSTAT")
            node("CONFIG", "SET", "notify-keyspace-events", "")


def _form_cluster(nodes: list[Node], ports: list[int], bus_ports: list[int]) -> None:
    for index, node in enumerate(nodes):
        slots = slots_of(index, len(nodes))
        node("CLUSTER", "ADDSLOTS", *slots)
        for port, bus_port in zip(ports[:index], bus_ports):
            node("CLUSTER", "MEET", "127.0.0.1", port, bus_port)
    for _ in range(600):
        if all("cluster_state:ok" in node("CLUSTER", "INFO") for node in nodes):
            return
        time.sleep(0.05)
    raise BenchError("the Cluster did not form")


@contextmanager
def redis_server(context: Context, topology: str = "single") -> Iterator[Redis]:
    """The topology is single, tls or cluster."""
    settings = {}
    options: list[Words] = [[]]
    bus_ports = []
    if topology == "tls":
        certs = context.folder("certs")
        run([SCRIPT, "certs", certs])
        settings["tls_ca"] = str(certs / "ca.pem")
        options = [["--tls", certs]]
    elif topology == "cluster":
        bus_ports = [free_port() for _ in range(CLUSTER_NODES)]
        options = [["--cluster", port] for port in bus_ports]

    with ExitStack() as stack:
        folders = [context.folder("redis") for _ in options]
        ports = [stack.enter_context(_server("redis", *pair)) for pair in zip(folders, options)]
        nodes = [Node(str(folder / "socket")) for folder in folders]
        if bus_ports:
            _form_cluster(nodes, ports, bus_ports)
        settings["url"] = f"{'rediss' if topology == 'tls' else 'redis'}://127.0.0.1:{ports[0]}"
        yield Redis(nodes, ports[0], settings)


@contextmanager
def relayed(context: Context, port: int, delay_ms: int) -> Iterator[int]:
    """A port that leads to this one, with a delay added to each round trip. With no delay it is the same port."""
    if not delay_ms:
        yield port
        return
    near = free_port()
    command: Words = [sys.executable, ROOT / "bench/relay.py", near, port, delay_ms]
    with spawn(command, context.folder("relay") / "log", talks=True) as relay:
        relay.hear()
        yield near


def absent_redis() -> dict[str, str]:
    """Settings for a Redis that is down."""
    return {"url": f"redis://127.0.0.1:{free_port()}"}


@contextmanager
def kafka_server(context: Context) -> Iterator[str]:
    with _server("kafka", context.folder("kafka"), [free_port(), "log.message.timestamp.type=LogAppendTime"]) as port:
        yield f"127.0.0.1:{port}"
