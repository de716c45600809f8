"""What a section is made of. All text is plain, and is escaped where it is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairshift_service.pages.report.curves import Curve, Scatter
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
    lead: str = ""
    """What it shows, in a sentence or two."""
    note: str = ""
    """How to read it."""
    tones: Sequence[str] = ()
    """For each row, a class of the style sheet that colours its last cell of words, or none."""
    is_open: bool = False
    """It is shown at once. The others are folded away."""
    in_card: bool = True


@dataclass(frozen=True, kw_only=True)
class Figure:
    title: str
    caption: str
    """How to read the picture."""
    picture: Strips | Curve | Scatter


@dataclass(frozen=True, kw_only=True)
class Download:
    """A small file that travels inside the page."""

    text: str
    file_name: str
    csv: str


@dataclass(frozen=True, kw_only=True)
class Answer:
    """One of the three things that the first screen says."""

    headline: str
    detail: str
    figure: Figure | None = None
    table: Table | None = None
    small_print: str = ""


@dataclass(frozen=True, kw_only=True)
class Section:
    id: str
    title: str
    findings: Sequence[str]
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    """They hold every figure that the pictures show, for the model card and for screen readers."""
    folded_figures: Sequence[Figure] = ()
    unfold: str = "Show the figures"
    """The words that open the folded figures and tables."""
    download: Download | None = None
    gist: str = ""
    """If given, the section is folded away under its title and this line."""
