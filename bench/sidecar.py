"""unstale itself: a settings file, a state folder, and its commands."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.context import PATIENCE_S, Child, Context, Words, run, spawn
from bench.servers import Mysql

Settings = Mapping[str, Any]


class Sidecar:
    def __init__(self, context: Context, mysql: Mysql, settings: Settings, state: Path | None = None) -> None:
        """Starts from a copy of `state` if there is one, and otherwise from now."""
        self.program = context.unstale
        self.folder = context.folder("unstale")
        self.state = self.folder / "state"
        if state:
            shutil.copytree(state, self.state)
        login = {"host": "127.0.0.1", "port": mysql.port, "user": "root"}
        # JSON is YAML.
        text = json.dumps({"mysql": login, "state_dir": str(self.state), **settings}, indent=1)
        (self.folder / "unstale.yaml").write_text(text)

    def command(self, *words: str | int | Path) -> Words:
        return [self.program, words[0], "-c", self.folder / "unstale.yaml", *words[1:]]

    @contextmanager
    def start(self, command: str = "run") -> Iterator[Child]:
        with spawn(self.command(command), self.folder / f"{command}.log") as child:
            yield child

    @contextmanager
    def ready(self) -> Iterator[Child]:
        with self.start() as child:
            child.wait_for(lambda: re.search(rb"\bready\b", child.log.read_bytes()), "unstale to be ready")
            yield child

    def settle(self) -> None:
        run(self.command("wait", "--timeout", f"{PATIENCE_S}s"))

    def status(self) -> Any:
        return json.loads(run(self.command("status", "--json")))

    def save_state(self, to: Path) -> None:
        shutil.copytree(self.state, to, ignore=shutil.ignore_patterns("control", "lock"))
