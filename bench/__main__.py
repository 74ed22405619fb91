"""Measures unstale. Tables go to stdout and progress to stderr; tables and a chart are also saved in BUILD/bench."""

import argparse
import os
import re
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from bench import chart, lookups, patterns, report, suite_peers, suite_wide
from bench.app import suite as app
from bench.context import INSTALLED, BenchError, Context, say
from bench.results import CONTENDERS, Result

SUITES = {
    "peers": (suite_peers.CASES, report.side_by_side, chart.side_by_side),
    "wide": (suite_wide.CASES, report.beside_limits, chart.beside_limits),
}


def _parse() -> argparse.Namespace:
    names = {suite: list(cases) for suite, (cases, _, _) in SUITES.items()}
    names |= {"lookups": list(lookups.CASES), "app": list(app.CASES)}
    cases = "; ".join(f"{suite}: {' '.join(names[suite])}" for suite in names)
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("--suite", choices=[*names, "patterns"], default="peers")
    add("--cases", nargs="+", default=[], metavar="CASE", help=cases)
    add("--contenders", nargs="+", default=[], choices=CONTENDERS, metavar="NAME", help=" ".join(CONTENDERS))
    add("--scale", type=float, default=1, help="multiplies the size of every load")
    add("--runs", type=int, default=3, help="for each contender; slow wide cases make fewer")
    add("--mysql", default="mysql-8.4", metavar="KIND", help="as tests/servers.sh names it")
    add("--mysql-options", type=shlex.split, default=[], metavar="'--OPTION...'")
    add("--build", type=Path, default=Path("build"))
    add("--unstale", type=Path, help="by default BUILD/unstale")
    add("--cache", type=Path, default=INSTALLED / "bench", help="where generated loads and the peers' jars are kept")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names.get(options.suite, ())):
        parser.error(f"no case {', '.join(unknown)} in this suite; there are {cases}")
    if options.scale <= 0 or options.runs < 1:
        parser.error("--scale and --runs must be positive")
    return options


def _conditions(context: Context) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}"
    server = " ".join([context.mysql_kind, *context.mysql_options])
    return f"{machine}, shared with {server} and Redis. Medians of up to {context.runs} interleaved runs.\n\n"


def _measure(options: argparse.Namespace, context: Context) -> int:
    if options.suite not in SUITES:
        lines = {
            "patterns": patterns.lines(context),
            "lookups": lookups.lines(context, options.cases),
            "app": app.lines(context, options.cases),
        }
        for line in lines[options.suite]:
            print(line, flush=True)
        return 0
    cases, tables, picture = SUITES[options.suite]
    results: list[Result] = []
    failed = []
    for name in options.cases or cases:
        try:
            for result in cases[name](context):
                if result.runs:
                    results.append(result)
        except (BenchError, OSError) as error:
            say(f"{name} failed: {error}")
            failed.append(name)

    text = _conditions(context) + tables(results) + (f"\nFailed: {', '.join(failed)}.\n" if failed else "")
    print(text, end="")
    stem = context.build / "bench" / options.suite
    stem.with_suffix(".md").write_text(text)
    stem.with_suffix(".svg").write_text(picture(results))
    say(f"saved {stem}.md and {stem}.svg")
    return 1 if failed else 0


def main() -> int:
    options = _parse()
    # Unwind, so that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    options.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench.") as scratch:
        context = Context(
            unstale=(options.unstale or options.build / "unstale").resolve(),
            build=options.build.resolve(),
            cache=options.cache.resolve(),
            scratch=Path(scratch),
            mysql_kind=options.mysql,
            mysql_options=options.mysql_options,
            contenders=options.contenders,
            scale=options.scale,
            runs=options.runs,
        )
        return _measure(options, context)


if __name__ == "__main__":
    sys.exit(main())
