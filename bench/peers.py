"""The Java peers. Each has one JVM for all runs of a case, so that it is measured warm."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.context import ROOT, Child, Context, run, say, spawn
from bench.servers import Mysql, Redis

SOURCES = ROOT / "bench/peers"


def _class_path(context: Context) -> str:
    jars = context.cache / "jars"
    pom = SOURCES / "pom.xml"
    stamp = jars / "pom.xml"
    if not stamp.exists() or stamp.read_text() != pom.read_text():
        say(f"fetching the peers with Maven into {jars}")
        for stale in jars.glob("*.jar"):
            stale.unlink()
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={jars}"]
        run(["mvn", "-q", "-B", "-f", pom, *goal])
        stamp.write_text(pom.read_text())
    classes = context.scratch / "classes"
    if not classes.exists():
        run(["javac", "-cp", f"{jars}/*", "-d", classes, *SOURCES.glob("*.java")])
    return f"{classes}:{jars}/*"


class Peer:
    def __init__(self, context: Context, name: str, lifetime: ExitStack) -> None:
        folder = context.folder(name)
        # The throughput collector; on a small machine the JVM may otherwise choose the serial one.
        command = ["java", "-XX:+UseParallelGC", "-cp", _class_path(context), "Peer", name, str(folder)]
        self.child: Child = lifetime.enter_context(spawn(command, folder / "log", talks=True))

    @contextmanager
    def read(self, mode: str, mysql: Mysql, position: tuple[str, int], redis: Redis) -> Iterator[Child]:
        """The mode is catch-up or live."""
        self.child.tell(f"{mode} {mysql.port} {position[0]} {position[1]} {redis.port}")
        yield self.child
        self.child.tell("stop")
        while self.child.hear() != b"stopped\n":
            pass
