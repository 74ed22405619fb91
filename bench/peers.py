"""The Java peers. Each has one JVM for all runs of a case, so that it is measured warm."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.context import ROOT, Child, Context, Words, run, say, spawn
from bench.servers import Mysql, Redis

SOURCES = ROOT / "bench/peers"


def _jars(context: Context, project: str) -> str:
    """The class path of what PROJECT.pom.xml lists."""
    jars = context.cache / "jars" / project
    pom = SOURCES / f"{project}.pom.xml"
    stamp = jars / "pom.xml"
    if not stamp.exists() or stamp.read_text() != pom.read_text():
        say(f"fetching {project} with Maven into {jars}")
        for stale in jars.glob("*.jar"):
            stale.unlink()
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={jars}"]
        run(["mvn", "-q", "-B", "-f", pom, *goal])
        stamp.write_text(pom.read_text())
    return f"{jars}/*"


def java(context: Context, project: str, main_class: str) -> Words:
    """The command that runs a class of bench/peers, with the jars of "canal" or "debezium"."""
    jars = {name: _jars(context, name) for name in ("canal", "debezium")}
    classes = context.scratch / "classes"
    if not classes.exists():
        run(["javac", "-proc:none", "-cp", ":".join(jars.values()), "-d", classes, *SOURCES.glob("*.java")])
    # The throughput collector; on a small machine the JVM may otherwise choose the serial one.
    return ["java", "-XX:+UseParallelGC", "-cp", f"{classes}:{SOURCES}:{jars[project]}", main_class]


def admit_canal(mysql: Mysql) -> None:
    """Canal can log in only with mysql_native_password."""
    plugin = "" if "MariaDB" in mysql.sql("SELECT VERSION()")[0][0] else "WITH mysql_native_password"
    mysql.sql(
        f"""SET sql_log_bin = 0; CREATE USER IF NOT EXISTS canal@'127.0.0.1' IDENTIFIED {plugin} BY 'canal';
            GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO canal@'127.0.0.1'"""
    )


class Peer:
    def __init__(self, context: Context, name: str, mysql: Mysql, lifetime: ExitStack) -> None:
        folder = context.folder(name)
        project = "canal" if name.startswith("canal") else "debezium"
        if project == "canal":
            admit_canal(mysql)
        command = [*java(context, project, "Peer"), name, folder]
        self.child: Child = lifetime.enter_context(spawn(command, folder / "log", talks=True))

    @contextmanager
    def read(self, mode: str, mysql: Mysql, position: tuple[str, int], redis: Redis) -> Iterator[Child]:
        """The mode is catch-up or live."""
        self.child.tell(f"{mode} {mysql.port} {position[0]} {position[1]} {redis.port}")
        yield self.child
        self.child.tell("stop")
        while self.child.hear() != b"stopped\n":
            pass
