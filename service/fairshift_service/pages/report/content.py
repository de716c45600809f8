"""What a section is made of. All text is plain, and is escaped where it is laid out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self

from fairshift.report import Caution
from fairshift_service.pages.wording import NO_VALUE, TOO_WIDE, WHY_TOO_WIDE


class KeyFigure(NamedTuple):
    name: str
    value: str
    note: str


class Limit(NamedTuple):
    value: float
    is_floor: bool = False


class Download(NamedTuple):
    """A small file that travels inside the page."""

    text: str
    file_name: str
    csv: str


@dataclass
class Cell:
    """A table's cell that is more than its text."""

    text: str
    note: str = ""
    link: str = ""
    badge: str = ""
    """The status in whose colour the text is shown."""
    warnings: Sequence[Caution] = ()

    def __str__(self) -> str:
        return self.text


@dataclass
class Table:
    title: str
    headings: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    _: KW_ONLY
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

    @property
    def lacks_a_figure(self) -> bool:
        return any(TOO_WIDE in str(cell) for row in self.rows for cell in row[1:])

    @property
    def footnote(self) -> str:
        """The note, and the reason for any figure that was left out."""
        return f"{self.note} {WHY_TOO_WIDE}".strip() if self.lacks_a_figure else self.note

    def lines(self) -> Iterator[tuple[str, str]]:
        """Each row's name, and its figures in words: for where a table may not stand."""
        for name, *cells in self.rows:
            figures = zip(self.headings[1:], cells, strict=True)
            yield (
                str(name),
                "; ".join(f"{str(heading).lower()} {cell}" for heading, cell in figures if cell != NO_VALUE),
            )

    @classmethod
    def of(cls, title: str, rows: Iterable[Mapping[str, str | Cell | None]], **options: Any) -> Self:
        """From each row's cells by their headings. A cell may be absent or None, and so may a whole column."""
        rows = list(rows)
        known = dict.fromkeys(heading for row in rows for heading in row)
        headings = [heading for heading in known if any(row.get(heading) is not None for row in rows)]
        return cls(title, headings, [[row.get(heading) or "" for heading in headings] for row in rows], **options)


@dataclass
class Figure:
    """A picture: one of `strips.py` or of `curves.py`."""

    title: str
    caption: str
    """How to read it."""


class Step(NamedTuple):
    """Something to do."""

    action: str
    detail: str = ""
    subject: str = ""
    """The columns or rules that it is about."""
    blocks: bool = False
    """The model cannot go live before it is done."""
    told: Sequence[Caution] = ()
    """The warnings that the detail gives in full."""
    is_kept: bool = False
    """The detail stands however crowded the page is."""

    @property
    def title(self) -> str:
        return f"{self.action} ({self.subject})" if self.subject else self.action


@dataclass
class Answer:
    """One of the few things that a first screen says."""

    headline: str
    detail: str
    figure: Figure | None = None
    _: KW_ONLY
    id: str = ""
    topic: str = ""
    badge: Cell | None = None
    """These two stand above the headline."""
    tone: str = ""
    """The status in whose colour it is set off."""
    key_figures: Sequence[KeyFigure] = ()
    tables: Sequence[Table] = ()
    steps: Sequence[Step] = ()
    small_print: str = ""


@dataclass
class Section:
    id: str
    title: str
    findings: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    tables: Sequence[Table] = ()
    """They hold every figure that the pictures show, for the model card and for screen readers."""
    _: KW_ONLY
    key_figures: Sequence[KeyFigure] = ()
    folded_figures: Sequence[Figure] = ()
    unfold: str = "Show the figures"
    """The words that open the folded figures and tables."""
    download: Download | None = None
    gist: str = ""
    """What stands beside its title while it is folded away."""
    warnings: Sequence[Caution] = ()
    badge: Cell | None = None
    """A verdict, which stands above the title."""
