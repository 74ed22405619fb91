"""Results as an SVG bar chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from bench.report import number, share_of_limit
from bench.results import CONTENDERS, OURS, Result

WIDTH, LABELS_END, BARS_WIDTH, LINE = 760, 300, 380, 22
OUR_COLOUR, OTHER_COLOUR = "#1f6feb", "#9aa4af"


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    ours: bool = True


def _draw(panels: dict[str, list[Bar]], full: float | None = None) -> str:
    """Each panel is scaled to its longest bar, unless `full` says where bars end."""
    shapes, y = [], 6
    for title, bars in panels.items():
        y += LINE
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        for bar in bars:
            y += LINE
            width = max(1, round(BARS_WIDTH * min(1, bar.value / (full or max(other.value for other in bars)))))
            colour = OUR_COLOUR if bar.ours else OTHER_COLOUR
            shapes += [
                f'<text x="{LABELS_END - 8}" y="{y}" text-anchor="end">{escape(bar.label)}</text>',
                f'<rect x="{LABELS_END}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LABELS_END + width + 6}" y="{y}">{bar.text}</text>',
            ]
        y += LINE // 2
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 6}" viewBox="0 0 {WIDTH} {y + 6}"'
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="13">', background, *shapes, "</svg>\n"])


def side_by_side(results: Sequence[Result]) -> str:
    panels = {}
    for result in results:
        for figure, title in ("rate", "Rows a second"), ("p99_us", "Microseconds from commit to key gone, p99"):
            medians = {name: result.median(name, figure) for name in result.runs}
            bars = [
                Bar(CONTENDERS[name], value, number(value), name in OURS) for name, value in medians.items() if value
            ]
            if bars:
                panels[f"{title}: {result.size}"] = bars
    return _draw(panels)


def beside_limits(results: Sequence[Result]) -> str:
    shares = ((result, share_of_limit(result)) for result in results)
    bars = [Bar(f"{result.case}, {result.size}", share, f"{share:.2f}x") for result, share in shares if share]
    return _draw({"Speed against the natural limit; bars end at 1x": bars}, full=1)
