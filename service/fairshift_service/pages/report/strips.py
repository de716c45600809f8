"""Pictures with one strip for each named thing.

Each strip is a small SVG beside a label in HTML, so that the browser can wrap a user's long names, in any script and
at any width. Matplotlib could not.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from fairshift.report import Interval
from fairshift_service.pages.report.content import Figure, Limit
from fairshift_service.pages.wording import Scale, number, percent

Series = Literal["model", "plain", "old", "worst", "inferred"]
"""What a mark stands for, and its class in the style sheet."""
# As many as fit on a screen beside their caption.
MOST_STRIPS = 20
# More labels would collide at a phone's width.
_MOST_STEPS = 4
# The axis runs this share past a limit, so that the shaded side shows.
_PAST_LIMIT = 0.1
# Keeps a value that lies on a tick from being rounded past it.
_ROUNDING = 1e-9


class Mark(NamedTuple):
    value: float | None
    interval: Interval | None = None
    series: Series = "model"

    def on(self, scale: Scale) -> "Mark":
        """Itself, unless it is too wide to say anything."""
        return Mark(None) if self.interval and scale.is_wide(self.interval) else self


class Strip(NamedTuple):
    label: str
    marks: Sequence[Mark] = ()
    """Drawn in order, so the last covers the others. A strip with no marks is a heading."""
    note: str = ""
    figure: str = ""
    """What stands at its end, if not the last mark's value."""


@dataclass
class Strips(Figure):
    strips: Sequence[Strip]
    """Of too many, the first are shown. Where they have headings, the caller must choose."""
    _: KW_ONLY
    limit: Limit | None = None
    legend: Sequence[tuple[Series, str]] = ()
    as_bars: bool = False
    in_percent: bool = False
    from_zero: bool = True
    encloses: Sequence[float] = ()
    """Values that the axis must reach, so that several pictures share it."""

    def __post_init__(self) -> None:
        if all(strip.marks for strip in self.strips):
            self.caption += cut_note(len(self.strips))
            self.strips = self.strips[:MOST_STRIPS]

    @cached_property
    def ticks(self) -> list[float]:
        """Round values, a hundredth or more apart, whose ends enclose all that is drawn."""
        marks = [mark for strip in self.strips for mark in strip.marks]
        values = [value for mark in marks for value in (mark.value, *(mark.interval or ())) if value is not None]
        if self.limit and self.limit.is_floor:
            values += [self.limit.value * (1 - _PAST_LIMIT), 1.0]
        elif self.limit:
            values.append(self.limit.value * (1 + _PAST_LIMIT))
        values += [*self.encloses, 0.0] if self.from_zero else self.encloses
        low, high = min(values, default=0.0), max(values, default=1.0)
        steps = (first * 10.0**power for power in itertools.count(-2) for first in (1, 2, 2.5, 5))
        for step in steps:
            start, end = math.floor(low / step + _ROUNDING), math.ceil(high / step - _ROUNDING)
            if end - start <= _MOST_STEPS:
                break
        if start == end:  # a single value: widen toward the inside of [0, 1]
            start, end = (start - 1, end) if start else (start, end + 1)
        return [round(place * step, 6) for place in range(start, end + 1)]

    def x(self, value: float, since: float | None = None) -> str:
        """A value's place on the axis, or its distance from another, as an SVG length."""
        low, high = self.ticks[0], self.ticks[-1]
        return f"{max(value - (low if since is None else since), 0) / (high - low):.2%}"

    def figure(self, strip: Strip) -> str:
        return strip.figure or (percent if self.in_percent else number)(strip.marks[-1].value)

    def tick_label(self, tick: float) -> str:
        return f"{tick * 100:g}%" if self.in_percent else f"{tick:g}"


def cut_note(count: int) -> str:
    return f" The picture shows {MOST_STRIPS} of {count:,}; the table has all." if count > MOST_STRIPS else ""
