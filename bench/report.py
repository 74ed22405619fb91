"""Results as Markdown tables."""

import os
from collections.abc import Sequence

from bench.results import CONTENDERS, OURS, PEERS, Result

HEADINGS = {
    "rate": "Rows a second",
    "seconds": "Seconds",
    "cpu_us": "CPU a row, µs",
    "peak_mb": "Peak memory, MB",
    "p50_us": "p50, µs",
    "p99_us": "p99, µs",
    "cpu_percent": "CPU, % of a core",
}


def number(value: float | None) -> str:
    """Three significant digits."""
    if value is None:
        return ""
    value = float(f"{value:.3g}")
    if value >= 1e6:
        return f"{value / 1e6:.3g}M"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table_of(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def _ratio(value: float | None, other: float | None) -> str:
    return f"{value / other:.3g}x" if value and other else ""


def _spread(result: Result, contender: str) -> str:
    """Of the first figure."""
    values = [next(iter(figures.values())) for figures in result.runs[contender]]
    return f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else ""


def _best_peer(result: Result, figure: str) -> float | None:
    values = [value for peer in PEERS if (value := result.median(peer, figure))]
    return (max if figure == "rate" else min)(values, default=None)


def _comparisons(result: Result) -> str:
    references = {
        "Rate against the bare client": ("rate", result.median("bare", "rate")),
        "Rate against the fastest peer": ("rate", _best_peer(result, "rate")),
        "CPU a row against the leanest peer": ("cpu_us", _best_peer(result, "cpu_us")),
    }
    for name, contender in ("the bare loop", "loop"), ("Debezium's defaults", "debezium-defaults"):
        for percentile in "p50", "p99":
            references[f"{percentile} against {name}"] = (
                f"{percentile}_us",
                result.median(contender, f"{percentile}_us"),
            )
    ours = [name for name in OURS if name in result.runs]
    rows = [
        [label, *(_ratio(result.median(name, figure), reference) for name in ours)]
        for label, (figure, reference) in references.items()
        if reference
    ]
    return "\n" + table_of(["Ratio", *(CONTENDERS[name] for name in ours)], rows) if rows and ours else ""


def side_by_side(results: Sequence[Result]) -> str:
    """A table of contenders for each case."""
    sections = []
    for result in results:
        figures = [figure for figure in HEADINGS if any(figure in runs[0] for runs in result.runs.values())]
        # Contenders may get backlogs of different lengths.
        figures = [figure for figure in figures if figure != "seconds"]
        rows = [
            [CONTENDERS[name], *(number(result.median(name, figure)) for figure in figures), _spread(result, name)]
            for name in result.runs
        ]
        table = table_of(["Reader", *(HEADINGS[figure] for figure in figures), "Range of the first figure"], rows)
        sections.append(f"### {result.case}: {result.size}\n\n{table}{_comparisons(result)}")
    return "\n".join(sections)


def share_of_limit(result: Result) -> float | None:
    """unstale's speed as a share of the limit's: above 1 it is the faster."""
    if len(result.runs) != 2:
        return None
    limit, ours = (result.median(name, "seconds") or result.median(name, "p99_us") for name in result.runs)
    return limit / ours if limit and ours else None


def _headline(result: Result, contender: str) -> str:
    if rate := result.median(contender, "rate"):
        return f"{number(rate)}/s"
    if seconds := result.median(contender, "seconds"):
        return f"{number(seconds * 1000)} ms"
    return f"p50 {number(result.median(contender, 'p50_us'))}, p99 {number(result.median(contender, 'p99_us'))} µs"


def beside_limits(results: Sequence[Result]) -> str:
    """One line for each case and size."""
    rows = []
    for result in results:
        ours = next((name for name in result.runs if name in OURS), "")
        limit = next((name for name in result.runs if name not in OURS), "")
        rows.append(
            [
                result.case,
                result.size,
                ours and _headline(result, ours),
                limit and f"{_headline(result, limit)} ({CONTENDERS[limit]})",
                _ratio(share_of_limit(result), 1),
                number(result.median(ours, "cpu_us")),
                number(result.median(ours, "peak_mb")),
                str(len(result.runs[ours or limit])),
            ]
        )
    heading = ["Case", "Size", "unstale", "Limit", "Speed against it", HEADINGS["cpu_us"], HEADINGS["peak_mb"], "Runs"]
    return table_of(heading, rows)


def row_with_load(*cells: str) -> str:
    return f"| {' | '.join(cells)} | {os.getloadavg()[0]:.1f} |"


def heading_with_load(*cells: str) -> str:
    return f"\n| {' | '.join(cells)} | Load average |\n{'|---' * (len(cells) + 1)}|"
