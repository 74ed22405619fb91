"""What one invocation shares: its options, its folders, and ways to run and watch processes."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent
# Where tests/setup.sh puts what does not come from apt.
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unstale"
PATIENCE_S = 300

Words = Sequence[str | int | Path]
Process = subprocess.Popen[bytes]


class BenchError(Exception):
    """A case could not be measured, or a contender did not do its job."""


@dataclass(frozen=True)
class Context:
    unstale: Path
    build: Path
    cache: Path
    scratch: Path
    mysql_kind: str
    mysql_options: list[str]
    contenders: list[str]
    scale: float
    runs: int

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}.", dir=self.scratch))

    def scaled(self, count: int, step: int = 1) -> int:
        return max(1, round(count * self.scale / step)) * step

    def wants(self, contender: str) -> bool:
        return not self.contenders or contender in self.contenders


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(words: Words, stdin: bytes = b"", stdout: int | IO[bytes] = subprocess.PIPE) -> str:
    argv = [str(word) for word in words]
    done = subprocess.run(argv, input=stdin, stdout=stdout, stderr=subprocess.PIPE, check=False)
    output = (done.stdout or b"").decode(errors="replace")
    if done.returncode:
        errors = done.stderr.decode(errors="replace")
        raise BenchError(f"{' '.join(argv)} ended with status {done.returncode}:\n{output[-1000:]}{errors[-2000:]}")
    return output


def timed(words: Words, stdin: bytes = b"") -> float:
    """Seconds that a command takes, its output discarded."""
    began = time.perf_counter()
    run(words, stdin, subprocess.DEVNULL)
    return time.perf_counter() - began


def cpu_seconds(pid: int) -> float:
    """User and system time of all its threads. /proc counts in ticks, too coarse for an idle process."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value)


@dataclass(frozen=True)
class Child:
    """A running process, with pipes to its stdin and from its stdout."""

    process: Process
    log: Path

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise BenchError(f"{self.process.args!r} ended with status {self.process.returncode}:\n{self.log_tail()}")

    def log_tail(self) -> str:
        return self.log.read_text(errors="replace")[-3000:]

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Polls ever more slowly: a wait is timed to half a percent, and takes little CPU from the contender."""
        began = time.perf_counter()
        while not condition():
            self.check_alive()
            waited = time.perf_counter() - began
            if waited > PATIENCE_S:
                raise BenchError(f"gave up waiting for {what}:\n{self.log_tail()}")
            time.sleep(max(0.001, waited / 200))

    def tell(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def hear(self) -> bytes:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            self.process.wait()
            self.check_alive()
        return line

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def spawn(words: Words, log: Path, *, talks: bool = False) -> Iterator[Child]:
    """Unless it talks, its stdout goes to the log too."""
    with log.open("wb") as file:
        stdout = subprocess.PIPE if talks else file
        process = subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE, stdout=stdout, stderr=file)
    with process:
        try:
            yield Child(process, log)
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()
