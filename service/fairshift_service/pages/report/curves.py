"""Pictures of one quantity against another, drawn by Matplotlib. No text of a user's reaches it."""

import io
import math
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from xml.etree import ElementTree

from fairshift.report import Interval
from fairshift.report.book import Vintage
from fairshift_service.pages.report.content import Figure, Limit
from fairshift_service.pages.report.strips import Mark

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
# The oldest vintage, a middling one and the newest. They darken, for a page in black and white.
_AGES = "#e3c078", "#4f9fc4", "#101f66"
# The vintages that the legend names stand out, or three years of months would be one tangle.
_NAMED: dict[str, Any] = {"linewidth": 1.6, "zorder": 3}
_UNNAMED: dict[str, Any] = {"linewidth": 0.7, "alpha": 0.5}
# An axis in percent spans at least two points, so that noise does not look like a slope.
_LEAST_SPAN = 0.02
# Approving nearly everyone may lose so much that the policies would be lost in one line. So the axis ends this share of
# its span below the worst of those that are marked.
_ROOM_BELOW, _ROOM_ABOVE = 0.3, 0.08
# The labels of a logarithmic axis, which is used for odds.
_LOG_TICKS = (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
# More periods' names would collide.
_MOST_NAMES = 5
# An id that begins so stands for classes of the style sheet, which Matplotlib cannot write.
_CLASS = "class:"
_DRAWING = threading.Lock()  # Matplotlib's settings and fonts belong to the whole process

Point = tuple[float, float]
Layout = tuple[Point, tuple[float, float, float, float]]
"""A drawing's size in inches, and the left, bottom, width and height of its axes as shares of that."""
_LOW: Layout = (4.6, 1.6), (0.12, 0.14, 0.84, 0.83)
_MIDDLING: Layout = (4.6, 2.0), (0.14, 0.12, 0.8, 0.77)
_TALL: Layout = (4.6, 2.9), (0.15, 0.16, 0.82, 0.81)
DotKind = Literal["met", "conditional", "not_shown", "plain", "incumbent"]
# Each kind's words in the legend, and its marker. They differ in shape or fill too, for a page in black and white.
_DOTS: dict[DotKind, tuple[str, dict[str, Any]]] = {
    "met": ("Keeps the limit", {"marker": "o", "color": _MODEL}),
    "conditional": ("Keeps it, as assumed", {"marker": "^", "color": _MODEL}),
    "not_shown": ("Not shown to keep it", {"marker": "o", "color": _MODEL, "markerfacecolor": "white"}),
    "plain": ("Plain model", {"marker": "D", "color": _INK, "markerfacecolor": "white"}),
    "incumbent": ("Old policy", {"marker": "s", "color": _MUTED}),
}
_RING: dict[str, Any] = {"marker": "o", "linestyle": "", "color": _INK, "markersize": 12, "fillstyle": "none"}
# Where a dot's number may stand, in points from it, and the room that one takes.
_LABEL_PLACES = ((9, 6), (-9, 6), (9, -9), (-9, -9), (0, 13), (0, -16), (18, 0), (-18, 0))
_LABEL_ROOM = 10


@dataclass(kw_only=True)
class Plot(Figure, ABC):
    x_label: str = ""
    y_label: str = ""
    x_limit: Limit | None = None
    y_limit: Limit | None = None
    in_percent: bool = False
    """The y axis is in percent, and need not start at 0."""

    def svg(self) -> str:
        # Imported here, so that a process that draws nothing does not pay for it.
        from matplotlib import figure, style

        size, box = self._layout()
        with _DRAWING, style.context(_STYLE, after_reset=True):
            drawing = figure.Figure(figsize=size, dpi=72)  # a pixel is then a point
            self._draw(drawing.add_axes(box, xlabel=self.x_label, ylabel=self.y_label))
            drawing.savefig(drawn := io.StringIO(), format="svg", transparent=True)
        return _for_a_page(drawn.getvalue())

    @abstractmethod
    def _layout(self) -> Layout: ...

    @abstractmethod
    def _draw(self, axes: "Axes") -> None: ...

    def _frame(self, axes: "Axes", *, log_x: bool = False) -> None:
        """The limits, the ticks and the ends of the axes."""
        from matplotlib.ticker import PercentFormatter

        for limit, line in ((self.x_limit, axes.axvline), (self.y_limit, axes.axhline)):
            if limit:
                line(limit.value, color=_LIMIT, linestyle="--", linewidth=1, gid=f"{_CLASS}limit")
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
        if log_x:
            axes.set_xscale("log")
        axes.margins(0.07)
        low, high = axes.get_ylim()
        if self.in_percent:
            room = max(_LEAST_SPAN - (high - low), 0) / 2
            axes.set_ylim(low - room, high + room)
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
        else:
            axes.set_ylim(min(0, axes.dataLim.ymin), high)


@dataclass
class Curve(Plot):
    points: Sequence[Point]
    x_names: Sequence[str] = ()
    """The x axis is periods, counted from 0, with these names."""
    spans: Sequence[tuple[float, Interval]] = ()
    tones: Sequence[str] = ()
    """For each point, the status in whose colour it is drawn."""
    ringed: Point | None = None
    annotated: tuple[Point, str] | None = None
    hollow: Sequence[Point] = ()
    dotted: Sequence[Point] = ()
    log_x: bool = False
    is_tall: bool = False
    """Periods are drawn low, unless they stand beside a taller picture."""

    def _layout(self) -> Layout:
        return _LOW if self.x_names and not self.is_tall else _TALL

    def _draw(self, axes: "Axes") -> None:
        for x, ends in self.spans:
            axes.plot((x, x), ends, color=_MODEL, alpha=0.35)
        axes.plot(*_columns(self.dotted), ":", color=_MODEL)
        axes.plot(*_columns(sorted(self.points)), "o-", color=_MODEL, markersize=4.5)
        axes.plot(*_columns(self.hollow), "o", color=_MODEL, markerfacecolor="white")
        for point, tone in zip(self.points, self.tones, strict=False):
            axes.plot(*point, "o", markersize=7, markeredgewidth=0, gid=f"{_CLASS}dot {tone}")
        if self.ringed:
            axes.plot(*self.ringed, **_RING)
        if self.annotated:
            point, words = self.annotated
            axes.plot(*point, "D", color=_LIMIT, markersize=5)
            axes.annotate(words, point, xytext=(6, -13), textcoords="offset points", color=_LIMIT)
        self._frame(axes, log_x=self.log_x)
        if self.log_x:
            ticks = [tick for tick in _LOG_TICKS if tick <= max(self.points)[0]]
            axes.set_xticks(ticks, [str(tick) for tick in ticks])
            axes.minorticks_off()
        if self.x_names:
            _name_periods(axes, self.x_names)


def over_time(title: str, caption: str, names: Sequence[str], marks: Sequence[Mark], **options: Any) -> Curve:
    """One mark for each name, from the earliest on."""
    points = [(place, mark.value) for place, mark in enumerate(marks) if mark.value is not None]
    spans = [(place, mark.interval) for place, mark in enumerate(marks) if mark.interval]
    return Curve(title, caption, points, names, spans, **options)


class Line(NamedTuple):
    name: str
    marks: Sequence[Mark]
    """One for each period."""
    is_muted: bool = False
    is_band: bool = False
    """Its intervals are drawn as one."""


@dataclass
class Lines(Plot):
    """One or two series over the same periods. A period without a value breaks its line."""

    periods: Sequence[str]
    lines: Sequence[Line]
    is_tall: bool = False

    @property
    def has_a_course(self) -> bool:
        return any(sum(mark.value is not None for mark in line.marks) > 1 for line in self.lines)

    def _layout(self) -> Layout:
        return _TALL if self.is_tall else _MIDDLING

    def _draw(self, axes: "Axes") -> None:
        for name, marks, is_muted, is_band in self.lines:
            if all(mark.value is None for mark in marks):
                continue
            colour, shape = (_MUTED, "s-") if is_muted else (_MODEL, "o-")
            places, values = range(len(marks)), [math.nan if mark.value is None else mark.value for mark in marks]
            lows, highs = zip(*(mark.interval or (math.nan, math.nan) for mark in marks), strict=True)
            if is_band:
                axes.fill_between(places, lows, highs, color=colour, alpha=0.15)
            else:
                axes.plot([places, places], [lows, highs], color=colour, alpha=0.35)
            axes.plot(places, values, shape, color=colour, markersize=3.5, linewidth=1.3, label=name or None)
        self._frame(axes)
        _name_periods(axes, self.periods)
        if self.lines[0].name:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 0.97), ncols=2, frameon=False, borderpad=0)


@dataclass
class VintageCurves(Plot):
    """From the oldest on. The legend names a few, between which the others' colours lie."""

    vintages: Sequence[Vintage]
    expected: Sequence[Sequence[float]] = ()
    """For each, the curve that was expected of it. Only the named ones' are drawn."""

    def _layout(self) -> Layout:
        return _TALL

    def _draw(self, axes: "Axes") -> None:
        from matplotlib.colors import LinearSegmentedColormap

        colours, last = LinearSegmentedColormap.from_list("ages", _AGES), len(self.vintages) - 1
        named = {round(last * step / (_MOST_NAMES - 1)) for step in range(_MOST_NAMES)}
        for place, each in enumerate(self.vintages):
            points, seen = list(enumerate([0.0, *each.curve])), each.months_seen
            line = {"color": colours(place / last if last else 1.0), **(_NAMED if place in named else _UNNAMED)}
            axes.plot(*_columns(points[: seen + 1]), label=each.period if place in named else None, **line)
            if projected := points[seen + 1 :]:
                axes.plot(*_columns([points[seen], *projected]), "--", gid=f"{_CLASS}projected", **line)
            if self.expected and place in named:
                thin: dict[str, Any] = line | {"linewidth": 0.9}
                axes.plot([0.0, *self.expected[place]], "--", gid=f"{_CLASS}expected", **thin)
        self._frame(axes)
        axes.locator_params(axis="x", integer=True, steps=[1, 3, 6, 10])  # quarters and half-years
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.legend(loc="upper left", frameon=False, handlelength=1.2, labelspacing=0.3)


@dataclass
class ProfitCurve(Plot):
    """Profit against approval rate. Each policy is its rate and its `Mark`."""

    cut_offs: Sequence[tuple[float, Mark]]
    unfair: Sequence[tuple[float, Mark]]
    delivered: tuple[float, Mark]
    old: tuple[float, Mark] | None

    def _layout(self) -> Layout:
        return (5.0, 2.45), (0.14, 0.17, 0.84, 0.71)

    def _draw(self, axes: "Axes") -> None:
        from matplotlib.ticker import PercentFormatter

        rates, marks = zip(*self.cut_offs, strict=True)
        lows, highs = zip(*(mark.interval for mark in marks), strict=True)
        axes.axhline(0, color=_MUTED, linewidth=0.8)
        axes.fill_between(rates, lows, highs, color=_MODEL, alpha=0.12, linewidth=0)
        axes.plot(rates, [mark.value for mark in marks], color=_MODEL, linewidth=1.3)
        for words, shape, colour, policy in (
            ("This policy", "o", _MODEL, self.delivered),
            ("Old policy", "s", _INK, self.old),
        ):
            if policy:
                rate, mark = policy
                axes.plot((rate, rate), mark.interval or (), color=colour, linewidth=1.8)
                axes.plot([rate], [mark.value or 0.0], shape, color=colour, markersize=6.5, label=words, zorder=3)
        if self.unfair:
            points = [(rate, mark.value or 0.0) for rate, mark in self.unfair]
            axes.plot(*_columns(points), "x", color=_LIMIT, markersize=4, label="Beyond the limit")
        self._frame(axes)
        marked = [end for each in (self.delivered, self.old) if each for end in each[1].interval or ()]
        least = min(0.0, *marked)
        span = max(0.0, *highs, *marked) - least or 1.0
        axes.set_ylim(max(axes.get_ylim()[0], least - _ROOM_BELOW * span), least + (1 + _ROOM_ABOVE) * span)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.set_major_formatter("{x:,.10g}")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 0.98), ncols=3, frameon=False, handlelength=1, borderpad=0)


class Dot(NamedTuple):
    point: Point
    number: int
    kind: DotKind
    ringed: bool


@dataclass
class Scatter(Plot):
    """A search's candidates."""

    dots: Sequence[Dot]

    def _layout(self) -> Layout:
        return (5.0, 3.6), (0.14, 0.12, 0.84, 0.75)

    def _draw(self, axes: "Axes") -> None:
        for kind, (words, marker) in _DOTS.items():
            if points := [dot.point for dot in self.dots if dot.kind == kind]:
                axes.plot(*_columns(points), linestyle="", label=words, **marker)
        if ringed := [dot.point for dot in self.dots if dot.ringed]:
            axes.plot(*_columns(ringed), label="Recommended", **_RING)
        self._frame(axes)
        axes.legend(loc="lower left", bbox_to_anchor=(-0.1, 1), ncols=3, frameon=False, handlelength=1, columnspacing=1)
        self._number(axes)

    def _number(self, axes: "Axes") -> None:
        """Candidates often lie close together, so each number takes the place beside its dot with the most room."""
        axes.autoscale_view()
        centres = axes.transData.transform([dot.point for dot in self.dots])
        taken = [(x, y) for x, y in centres]
        for dot, (x, y) in zip(self.dots, centres, strict=True):
            room = [min(_LABEL_ROOM, *(math.dist((x + a, y + b), other) for other in taken)) for a, b in _LABEL_PLACES]
            right, up = _LABEL_PLACES[room.index(max(room))]
            taken.append((x + right, y + up))
            axes.annotate(str(dot.number), dot.point, (right, up), textcoords="offset points", ha="center", va="center")


def _name_periods(axes: "Axes", names: Sequence[str]) -> None:
    places = range(0, len(names), -(-len(names) // _MOST_NAMES))
    axes.set_xticks(places, [names[place] for place in places])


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
        # The groups lose their other ids, which Matplotlib repeats in every drawing.
        if element.tag == "g" and (name := element.attrib.pop("id", "")).startswith(_CLASS):
            element.set("class", name.removeprefix(_CLASS))
    return ElementTree.tostring(root, encoding="unicode")
