"""The runs of `make bench-app`, one for each contender and distance, and their tables."""

from collections.abc import Iterator

from bench.app import seed, trial
from bench.app.shop import Shop
from bench.app.staleness import Tally
from bench.app.trial import Outcome, Times
from bench.context import Context, say
from bench.report import number, table_of

# The delay that each case adds to the invalidator's round trips, in milliseconds.
CASES = {"near": 0, "far": 1}


def _duration(tally: Tally, percent: int) -> str:
    seconds, may_be_more = tally.percentile(percent)
    text = f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"
    return f"over {text}" if may_be_more else text


def _staleness_table(outcomes: dict[str, Outcome]) -> str:
    rows = []
    for kind in next(iter(outcomes.values())).staleness.kinds:
        for name, outcome in outcomes.items():
            tally = outcome.staleness.kinds[kind]
            if entries := len(tally.stale_s) + len(tally.unfinished_s):
                durations = (_duration(tally, percent) for percent in (50, 99, 100))
                counts = f"{len(tally.unfinished_s):,}", f"{tally.stale_reads:,}"
                rows.append([kind, name, f"{entries:,}", *durations, *counts, f"{tally.removed / tally.changed:.2f}"])
    heading = ["Kind", "Invalidator", "Entries changed", "p50", "p99", "Worst"]
    return table_of([*heading, "Left stale", "Stale reads", "Removed for each"], rows)


def _cache_table(outcomes: dict[str, Outcome]) -> str:
    rows = []
    for name, outcome in outcomes.items():
        result = outcome.staleness
        removed = sum(tally.removed for tally in result.kinds.values())
        changed = sum(tally.changed for tally in result.kinds.values())
        stale_reads = sum(tally.stale_reads for tally in result.kinds.values())
        figures = f"{result.hits / result.reads:.2%}", f"{stale_reads:,}", f"{removed / changed:.2f}"
        rows.append([name, f"{result.reads:,}", *figures, f"{outcome.load_average:.1f}"])
    return table_of(["Invalidator", "Reads", "Hit ratio", "Stale reads", "Removed for each", "Load average"], rows)


def _load_table(outcomes: dict[str, Outcome]) -> str:
    """In brackets is what each adds to the ideal's figure."""
    ideal = outcomes.get("Ideal")

    def cell(outcome: Outcome, figure: str) -> str:
        form = ".1%" if figure.endswith("cpu") else ",.0f"
        value = outcome.usage[figure]
        added = f" ({value - ideal.usage[figure]:+{form}})" if ideal and outcome is not ideal else ""
        return f"{value:{form}}{added}"

    columns = {
        "mysql_cpu": "MySQL's CPU",
        "mysql_queries": "Statements a second",
        "redis_cpu": "Redis's CPU",
        "redis_commands": "Commands a second",
    }
    rows = [
        [
            name,
            *(cell(outcome, figure) for figure in columns),
            f"{outcome.usage['own_cpu']:.1%}" if outcome.peak_mb else "",
            number(outcome.peak_mb),
        ]
        for name, outcome in outcomes.items()
    ]
    return table_of(["Invalidator", *columns.values(), "Its own CPU", "Peak MB"], rows)


def lines(context: Context, cases: list[str]) -> Iterator[str]:
    times, shop = Times.scaled(context), Shop(context)
    writes = shop.writes(times.warm_up_s + times.measured_s, times.warm_up_s + times.measured_s / 2)
    seeded = seed.create(context, shop, writes)

    runs = {"Ideal": ("ideal", 0), f"{times.ttl_s} s TTL": ("ttl", 0)}
    for contender, name in ("default", "unstale"), ("canal", "Canal"):
        for delay_ms in (CASES[case] for case in cases or CASES):
            runs[f"{name}, {delay_ms} ms away" if delay_ms else name] = contender, delay_ms
    outcomes = {}
    for name, (contender, delay_ms) in runs.items():
        if context.wants(contender):
            say(f"running the shop with: {name}")
            outcomes[name] = trial.run(seeded, contender, delay_ms)
    if outcomes:
        yield from (table(outcomes) for table in (_staleness_table, _cache_table, _load_table))
