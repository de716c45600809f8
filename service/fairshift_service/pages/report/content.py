"""What a section is made of. All text is plain, and is escaped where it is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.strips import Strips


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """This many columns hold words, and the others figures."""


@dataclass(frozen=True)
class Figure:
    title: str
    reading: str
    """How to read it."""
    picture: Strips | Curve


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    findings: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    """Hold every figure that the pictures show."""
