"""The report as a screenful of text. Everything from a user's file goes through `_text`, and so is never markup."""

import io
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from fairshift.report import Evaluation, Interval, Metrics, Report
from fairshift_service.cli.terminal import printable

_COLOURS = {"met": "green", "conditional": "yellow", "inconclusive": "yellow", "not_met": "red"}
_ROWS = {
    "train": "training",
    "weighted_train": "reweighted",
    "holdout": "held out",
    "population": "population",
    "test": "test",
}
_GAPS = {
    "demographic_parity": "Risk difference",
    "equal_opportunity": "Opportunity gap",
    "equalized_odds": "Odds gap",
    "impact_ratio": "Impact ratio",
}
_BASIS_ROWS = {"population": "population", "test": "test", "reweighted": "weighted_train", "shares": "weighted_train"}
_MOST_GROUPS = 24
_PIPED_WIDTH = 100


def print_summary(report: Report) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    sections = [_verdict(report), _warnings(report), _comparison(report), _groups(report), _frontier(report)]
    for heading, *body in filter(None, [*sections, _robustness(report)]):
        console.print(heading)
        for part in body:
            console.print(Padding(part, (0, 0, 0, 2), expand=False))
        console.print()


def _verdict(report: Report) -> list[RenderableType]:
    verdict, data = report.verdict, report.data
    return [
        _text(f"Verdict: {verdict.status.replace('_', ' ')}", f"bold {_COLOURS[verdict.status]}"),
        _text(verdict.summary),
        _text(
            f"{report.algorithm}, {report.learner}, {report.criterion}. Favourable: {data.label} = "
            f"{data.positive_label}. Groups: {', '.join(data.protected)}. Inputs: {len(data.features)}.",
            "dim",
        ),
    ]


def _warnings(report: Report) -> list[RenderableType]:
    bullets = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for warning in report.warnings:
        bullets.add_row("-", _text(f"{warning.message} {warning.remedy or ''}".rstrip()))
    return [_text("Warnings", "bold yellow"), bullets] if report.warnings else []


def _comparison(report: Report) -> list[RenderableType]:
    models: dict[str, Evaluation] = {
        "unconstrained": report.baselines.unconstrained,
        "fair on training": report.baselines.fair_on_train,
        "this model": report,
    }
    rows = []
    for block, name in _ROWS.items():
        measured = [(model, metrics) for model, each in models.items() if (metrics := getattr(each, block))]
        for index, (model, metrics) in enumerate(measured):
            shares = _number(metrics.accuracy), _number(metrics.selection_rate)
            rows.append(["" if index else name, model, *shares, _gap(report, metrics)])
    headings = ["Rows", "Model", "Accuracy", "Selected", _GAPS[report.criterion]]
    return [_text("Beside the baselines", "bold"), _table(headings, rows, labels=2)]


def _groups(report: Report) -> list[RenderableType]:
    block = _BASIS_ROWS.get(report.verdict.basis, "train")
    metrics: Metrics | None = getattr(report, block)
    if metrics is None:
        return []
    shown = sorted(metrics.groups, key=lambda group: -group.rows)[:_MOST_GROUPS]
    rows = [
        [
            ", ".join("(unknown)" if value is None else value for value in group.group.values()),
            f"{group.rows:,}",
            _number(group.selection_rate, group.selection_rate_interval),
            _number(group.impact_ratio),
        ]
        for group in shown
    ]
    table = _table([", ".join(report.data.protected), "Rows", "Selected", "Impact ratio"], rows, labels=1)
    more = len(metrics.groups) - len(shown)
    rest = [_text(f"The report has {more} smaller groups too.")] if more else []
    return [_text(f"Groups ({_ROWS[block]})", "bold"), table, *rest]


def _frontier(report: Report) -> list[RenderableType]:
    rows = [
        [
            *map(_number, (point.tolerance, point.accuracy, point.disparity, point.selection_rate)),
            "not reached" if not point.feasible else "near constant" if point.near_constant else "",
        ]
        for point in report.frontier or ()
    ]
    headings = ["Tolerance", "Accuracy", "Disparity", "Selected", ""]
    return [_text("Frontier", "bold"), _table(headings, rows, labels=0)] if rows else []


def _robustness(report: Report) -> list[RenderableType]:
    certificate = report.certificate
    largest = certificate.largest_certified_rho
    reach = "No rho is certified." if largest is None else f"It is within the tolerance up to rho = {largest:.2f}."
    return [
        _text("Certificate", "bold"),
        _text(
            f"If each cell's weight may be off by {certificate.rho:.0%}, the risk difference on the training rows is "
            f"at most {certificate.worst_case_risk_difference:.3f}, before a sampling error of "
            f"{certificate.sampling_error:.3f}. {reach}"
        ),
    ]


def _gap(report: Report, metrics: Metrics) -> str:
    if report.criterion == "impact_ratio":
        return _number(metrics.impact_ratio, metrics.impact_ratio_interval)
    return _number(metrics.disparity, metrics.disparity_interval)


def _number(value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" + (f" [{interval[0]:.3f}, {interval[1]:.3f}]" if interval else "")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int) -> Table:
    """The first `labels` columns hold words, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(_text(heading), justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
