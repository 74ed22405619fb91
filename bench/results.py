"""Interleaved runs and their medians."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bench.context import Context, say

# Any of: rate (units a second), seconds, cpu_us (a unit), peak_mb, p50_us, p99_us, cpu_percent.
Figures = dict[str, float]
Trial = Callable[[], Figures]

# What --contenders selects, and its name in the tables.
CONTENDERS = {
    "bare": "Bare client, discarding",
    "loop": "Bare read-and-delete loop",
    "off": "unstale, second_delete: off",
    "default": "unstale, default settings",
    "connector": "mysql-binlog-connector-java",
    "canal-decoder": "Canal's decoder alone",
    "canal": "Canal's whole parser",
    "debezium": "Debezium embedded, tuned",
    "debezium-defaults": "Debezium embedded, defaults",
    "pipe": "redis-cli --pipe",
    "scan": "redis-cli --scan",
    "kcat": "kcat",
    "mysqlbinlog": "mysqlbinlog -v",
    "client": "mariadb client, same columns",
    "version": "unstale --version",
    "quiet": "unstale, no sweep running",
    "ideal": "Ideal invalidator",
    "ttl": "A TTL alone",
}
OURS = ("off", "default")
PEERS = ("connector", "canal-decoder", "canal", "debezium", "debezium-defaults")


@dataclass(frozen=True)
class Result:
    case: str
    size: str
    runs: dict[str, list[Figures]]  # by contender; the first is the natural limit

    def median(self, contender: str, figure: str) -> float | None:
        values = [figures[figure] for figures in self.runs.get(contender, []) if figure in figures]
        return statistics.median(values) if values else None


def interleave(
    context: Context, case: str, size: str, trials: Mapping[str, Trial], budget_s: float = float("inf")
) -> Result:
    """Runs each contender in turn, again and again. No new round begins once the budget is spent."""
    runs: dict[str, list[Figures]] = {name: [] for name in trials if context.wants(name)}
    began = time.monotonic()
    for _ in range(context.runs):
        for name, figures in runs.items():
            figures.append(trials[name]())
            say(f"{case}, {size}, {name}: " + ", ".join(f"{key} {value:,.3f}" for key, value in figures[-1].items()))
        if time.monotonic() - began > budget_s:
            break
    return Result(case, size, runs)
