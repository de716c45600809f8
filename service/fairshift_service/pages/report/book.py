"""A running book: its vintages in a report, and in an audit the bad loans so far against those that were expected."""

from collections.abc import Callable, Iterator, Mapping

from fairshift.report.book import Backtest, BacktestRow, Book, Vintage
from fairshift_service.pages.report.content import Answer, Cell, Figure, KeyFigure, Section, Table
from fairshift_service.pages.report.curves import VintageCurves, over_time
from fairshift_service.pages.report.strips import Mark
from fairshift_service.pages.report.view import AuditView, ReportView
from fairshift_service.pages.wording import RATE, percent, ranged, rate, within, written

# Each status of a backtest: its name, and the verdict whose colour it takes. Too high a risk is a fault too.
_STATUSES = {
    "as_expected": ("As expected", ""),
    "worse": ("Worse than expected", "not_met"),
    "better": ("Better than expected", "conditional"),
    "too_early": ("Too early to tell", ""),
}
_HEADLINES = {
    "as_expected": "Loans go bad about as often as expected.",
    "worse": "More loans have gone bad than expected.",
    "better": "Fewer loans have gone bad than expected.",
    "too_early": "It is too early to tell how the loans are doing.",
}
ON_THE_LOANS = "How are the loans doing?"


def vintages(view: ReportView) -> Section | None:
    if (book := view.report.book) is None:
        return None
    has_ends = bool(view.spec.get("ended"))
    rows = [
        {
            "Vintage": each.period,
            "Loans": f"{each.loans:,}",
            "Open": written("{:,}", each.open),
            "Bad so far" if has_ends else "Bad so far, at any age": percent(each.bad_so_far),
            f"Bad rate{view.within}": rate(None, each.loans)
            if each.bad_rate is None
            else ranged(RATE, *_mark(each)[:2]),
        }
        for each in book.vintages
    ]
    note = f"Brackets hold {view.level} intervals, each for its vintage alone, with the error of the projection."
    figures, table = list(_figures(view, book)), Table.of("The vintages", rows, note=note)
    table.is_open = not figures
    gist = f"{book.open:,} of the {book.loans:,} loans are still open"
    return Section(
        "book", "The book by vintage", [book.summary], figures, [table], unfold="Show each vintage", gist=gist
    )


def _mark(vintage: Vintage) -> Mark:
    return Mark(vintage.bad_rate, None if vintage.low is None or vintage.high is None else (vintage.low, vintage.high))


def _figures(view: ReportView, book: Book) -> Iterator[Figure]:
    if drawn := [each for each in book.vintages if each.curve]:
        caption = (
            "Each line is the loans of one period, and the newer the darker. It is solid as far as all of them have "
            "been seen, and dashed where it is projected."
        )
        yield VintageCurves("Gone bad, by age", caption, drawn, x_label="Months since the application", in_percent=True)
    caption = f"With its {view.level} interval."
    if book.projected:
        caption += " The newest have shown little, and lean on those before."
    names, marks = [each.period for each in book.vintages], [_mark(each).on(RATE) for each in book.vintages]
    curve = over_time(f"Bad rate{view.within}", caption, names, marks, in_percent=True, is_tall=bool(drawn))
    if len(curve.points) > 1:
        yield curve


def backtest(view: AuditView) -> Section | None:
    return backtest_section(view.audit.backtest, view.group_name) if view.audit.backtest else None


def backtest_section(test: Backtest, group_name: Callable[[Mapping[str, str | None]], str]) -> Section:
    as_of = f", as of {test.as_of}" if test.as_of else ""
    figures = [
        KeyFigure("Gone bad", _count(test.observed_bad), f"of {test.loans:,} loans{as_of}"),
        KeyFigure("Expected", _count(test.expected_bad), _expected_by(test)),
    ]
    note = "Each finding holds for its own line, so among many lines one may be chance."
    tables = [
        _table("By band of risk", "Mean risk", [(percent(each.risk), each) for each in test.bands]),
        _table("By group", "Group", [(group_name(each.group), each) for each in test.groups], note),
    ]
    title, gist = "Predicted against actual", "Bad loans by band of risk, and by group"
    return Section("backtest", title, [], [], tables, key_figures=figures, gist=gist)


def backtest_answer(test: Backtest) -> Answer:
    name, colour = _STATUSES[test.status]
    shown = Cell(name, badge=colour or "inconclusive")
    return Answer(_HEADLINES[test.status], test.summary, id="loans", topic=ON_THE_LOANS, badge=shown)


def backtest_cell(test: Backtest) -> Cell:
    name, colour = _STATUSES[test.status]
    counts = f"{_count(test.observed_bad)} bad{within(test.horizon)}, for {_count(test.expected_bad)} expected"
    return Cell(name, "" if test.expected_bad is None else counts, badge=colour)


def _expected_by(test: Backtest) -> str:
    return "in the end" if test.expectation == "whole_life" else "by the loans' present ages"


def _table(title: str, heading: str, lines: list[tuple[str, BacktestRow]], note: str = "") -> Table:
    rows = [
        [name, _STATUSES[each.status][0], f"{each.loans:,}", _count(each.observed_bad), _count(each.expected_bad)]
        for name, each in lines
    ]
    headings, tones = (
        [heading, "Finding", "Loans", "Gone bad", "Expected"],
        [_STATUSES[each.status][1] for _, each in lines],
    )
    return Table(title, headings, rows, label_columns=2, tones=tones, note=note, is_open=True)


def _count(loans: float | None) -> str:
    return written("{:z,.0f}", loans)
