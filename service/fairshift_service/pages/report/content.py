"""What a section is made of. All text is plain, and is escaped where it is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.strips import Strips


@dataclass(frozen=True, kw_only=True)
class KeyFigure:
    name: str
    value: str
    note: str


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_columns: int = 1
    """The first this many columns hold words, and the others figures."""


@dataclass(frozen=True, kw_only=True)
class Figure:
    title: str
    caption: str
    """How to read the picture."""
    picture: Strips | Curve


@dataclass(frozen=True, kw_only=True)
class Section:
    id: str
    title: str
    findings: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    """They hold every figure that the pictures show, for the model card and for screen readers."""
