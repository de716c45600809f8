"""Pictures of one quantity against another, drawn by Matplotlib. No text of a user's reaches it."""

import io
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from fairshift_service.pages.report.strips import Limit

_MODEL, _INK, _MUTED, _RULE, _LIMIT = "#2450c8", "#171c28", "#586174", "#e3e6ec", "#b3261e"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairshift",  # the same report gives the same page
    "font.size": 9,
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": _RULE,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
# An axis in percent spans at least two points, so that noise does not look like a slope.
_LEAST_SPAN = 0.02
# The labels of a logarithmic axis, which is used for odds.
_LOG_TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
_DRAWING = threading.Lock()  # Matplotlib's settings and fonts belong to the whole process

Point = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Curve:
    x_label: str
    y_label: str
    points: Sequence[Point]
    ringed: Point | None = None
    annotated: tuple[Point, str] | None = None
    hollow: Sequence[Point] = ()
    dotted: Sequence[Point] = ()
    x_limit: Limit | None = None
    y_limit: Limit | None = None
    in_percent: bool = False
    """The y axis is in percent, and need not start at 0."""
    log_x: bool = False

    def svg(self) -> str:
        # Imported here, so that a process that draws nothing does not pay for it.
        from matplotlib import style
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        with _DRAWING, style.context(_STYLE, after_reset=True):
            figure = Figure(figsize=(4.6, 2.9))
            axes = figure.add_axes((0.15, 0.16, 0.82, 0.81), xlabel=self.x_label, ylabel=self.y_label)
            axes.plot(*_columns(self.dotted), ":", color=_MODEL)
            axes.plot(*_columns(sorted(self.points)), "o-", color=_MODEL, markersize=4.5)
            axes.plot(*_columns(self.hollow), "o", color=_MODEL, markerfacecolor="white")
            if self.ringed:
                axes.plot(*self.ringed, "o", color=_INK, markersize=12, fillstyle="none")
            for limit, line in ((self.x_limit, axes.axvline), (self.y_limit, axes.axhline)):
                if limit:
                    line(limit.value, color=_LIMIT, linestyle="--", linewidth=1)
            if self.annotated:
                point, words = self.annotated
                axes.plot(*point, "D", color=_LIMIT, markersize=5)
                axes.annotate(words, point, xytext=(6, -13), textcoords="offset points", color=_LIMIT)
            axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
            if self.log_x:
                ticks = [tick for tick in _LOG_TICKS if tick <= max(self.points)[0]]
                axes.set_xscale("log")
                axes.set_xticks(ticks, [str(tick) for tick in ticks])
                axes.minorticks_off()
            axes.margins(0.07)
            low, high = axes.get_ylim()
            if self.in_percent:
                room = max(_LEAST_SPAN - (high - low), 0) / 2
                axes.set_ylim(low - room, high + room)
                axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
            else:
                axes.set_ylim(0, high)
            figure.savefig(drawn := io.StringIO(), format="svg", transparent=True)
        return _for_a_page(drawn.getvalue())


def _columns(points: Sequence[Point]) -> tuple[list[float], list[float]]:
    return [x for x, _ in points], [y for _, y in points]


def _for_a_page(svg: str) -> str:
    """The drawing in the page's font and width. Inline styles, which the page's policy forbids, become attributes."""
    root = ElementTree.fromstring(svg.replace("xlink:href", "href"))
    root.attrib = {"viewBox": root.attrib["viewBox"], "class": "curve", "aria-hidden": "true"}
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
        rules = re.findall(r"([\w-]+): ([^;]+)", element.attrib.pop("style", ""))
        element.attrib.update({name: value for name, value in rules if name != "font-family"})
        if element.tag == "g":
            element.attrib.pop("id", None)  # Matplotlib repeats these ids in every drawing
    return ElementTree.tostring(root, encoding="unicode")
