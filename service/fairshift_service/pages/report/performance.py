"""What the delivered model is expected to do on new rows. Rates among the rows with an outcome are never used here."""

from collections.abc import Callable, Iterator

from fairshift.report import Estimate, Figures, Performance, Report
from fairshift_service.pages.report.content import Figure, KeyFigure, Section, Table
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import NO_VALUE, level, number, percent, signed, signed_points

Format = Callable[[float], str]
# Each measure's name, how a value is written, and how a difference is.
_MEASURES: dict[str, tuple[str, Format, Format]] = {
    "bad_rate": ("Bad rate", percent, signed_points),
    "accuracy": ("Accuracy", percent, signed_points),
    "auc": ("AUC", number, signed),
}


def key_figures(view: ReportView) -> list[KeyFigure]:
    report, performance = view.report, view.report.performance
    if performance is None:
        rows = view.labelled_rows
        plain = f"; plain model {percent(rows.models['plain'].accuracy)}" if "plain" in rows.models else ""
        return [
            KeyFigure(
                name=f"Accuracy on the {rows.name.lower()}",
                value=percent(rows.metrics.accuracy),
                note=rows.caveat + plain,
            )
        ]
    scope = " on the sample" * (performance.basis == "training_only")

    def key_figure(name: str, figure: Estimate | None, shown: Format, unit: str = "") -> KeyFigure:
        if figure is None:
            return KeyFigure(name=name, value=NO_VALUE, note="not defined for this model")
        if figure.range:
            return KeyFigure(name=name, value=_span(figure, shown), note=f"{unit}{shown(figure.estimate)} as assumed")
        interval = f"{level(report.verdict.confidence)} interval {_span(figure, shown)}"
        return KeyFigure(name=name, value=shown(figure.estimate), note=unit + interval)

    own, cost = _delivered(report, performance), performance.minus_unconstrained.accuracy
    return [
        *(key_figure(name + scope, own[measure], shown) for measure, (name, shown, _) in _MEASURES.items()),
        key_figure("Cost of fairness", cost, signed_points, "change in accuracy from the plain model, in points; "),
    ]


def assumption(report: Report) -> str:
    performance = report.performance
    if performance is None:
        holdout = " The held-out rows were scored by another fit, made without them, whose figures can differ widely."
        return (
            "This report is from an earlier release, which did not estimate the delivered model's accuracy or bad rate "
            f"on new applicants.{holdout * bool(report.holdout)} Run the job again to get them."
        )
    if performance.basis in ("test", "training_only"):
        return performance.assumption
    if performance.accuracy.range is None:
        return f"These figures are for new applicants. {performance.assumption}"
    who = "the declined" if report.swap_set else "those who resemble no training row"
    others = "" if report.swap_set else ", and assumes no hidden selection among the others"
    return (
        f"Each range is for new applicants. It lets {who} do anywhere from as well as approved look-alikes to all "
        f"going bad{others}. Beside it is a single estimate. {performance.assumption}"
    )


def performance_section(view: ReportView) -> Section | None:
    report, performance = view.report, view.report.performance
    if performance is None:
        return None
    models = _models(report, performance)
    line = "range" if performance.accuracy.range else f"{level(report.verdict.confidence)} interval"
    meanings = {
        "bad_rate": "The share of bad outcomes among those whom each model approves. Lower is better.",
        "accuracy": "The share of decisions that match the outcome. Higher is better.",
    }
    figures = [
        Figure(
            title=_MEASURES[measure][0],
            caption=f"{meaning} The dot is the estimate, and the line its {line}.",
            picture=Strips(strips=list(_strips(models, measure)), in_percent=True, from_zero=False),
        )
        for measure, meaning in meanings.items()
    ]
    findings = [
        "The plain model has no fairness constraint. The one that is fair on the sample was held to the limit on its "
        "training rows, as if they were the population. Both learn from the rows with an outcome alone.",
        *_costs(view, performance),
        "The dots are single estimates. " * bool(performance.accuracy.range) + performance.assumption,
    ]
    return Section(
        id="performance",
        title="What fairness costs",
        findings=findings,
        figures=figures,
        tables=[_table(report, performance)],
    )


def _table(report: Report, performance: Performance) -> Table:
    rows = [
        [MODELS[series], *(_quoted(figures[measure], shown) for measure, (_, shown, _) in _MEASURES.items())]
        for series, figures in _models(report, performance).items()
    ]
    differences = {
        "This model minus the plain one": performance.minus_unconstrained,
        "This model minus the one fair on the sample": performance.minus_fair_on_train,
    }
    rows += [
        [name, *(_quoted(figures[measure], shown) for measure, (_, _, shown) in _MEASURES.items())]
        for name, figures in differences.items()
    ]
    where = "new rows like the sample" if performance.basis == "training_only" else "new applicants"
    brackets = "ranges" if performance.accuracy.range else "intervals"
    return Table(
        title=f"Expected on {where}, with {brackets}",
        headings=["Model", *(name for name, _, _ in _MEASURES.values())],
        rows=rows,
    )


def _delivered(report: Report, performance: Performance) -> Figures:
    """An assumed bad rate is quoted as `Report.bad_rate`'s range, which also counts those whom no weight reaches."""
    own, rate = performance.bad_rate, report.bad_rate
    if own and rate and rate.basis == "assumed":
        own = own.model_copy(update={"range": (rate.low, rate.high)})
    return Figures(accuracy=performance.accuracy, auc=performance.auc, bad_rate=own)


def _models(report: Report, performance: Performance) -> dict[Series, Figures]:
    delivered = _delivered(report, performance)
    return {"plain": performance.unconstrained, "naive": performance.fair_on_train, "model": delivered}


def _strips(models: dict[Series, Figures], measure: str) -> Iterator[Strip]:
    for series, figures in models.items():
        if figure := figures[measure]:
            mark = Mark(value=figure.estimate, interval=figure.range or figure.interval, series=series)
            yield Strip(
                label=MODELS[series], marks=[mark], figure=percent(figure.estimate), note=_span(figure, percent)
            )
        else:
            yield Strip(label=MODELS[series], note="approves no one")


def _costs(view: ReportView, performance: Performance) -> Iterator[str]:
    less, rows = performance.minus_unconstrained, view.selection_rate_rows
    bad = f", and its bad rate by {_span(less.bad_rate, signed_points)}" if less.bad_rate else ""
    yield f"This model's accuracy differs from the plain model's by {_span(less.accuracy, signed_points)} points{bad}."
    if "plain" in rows.models:
        yield (
            f"It approves {percent(rows.metrics.selection_rate)} of the {rows.name.lower()}, and the plain model "
            f"{percent(rows.models['plain'].selection_rate)}. Approving fewer lowers a bad rate by itself."
        )


def _span(figure: Estimate, shown: Format) -> str:
    low, high = figure.range or figure.interval
    return f"{shown(low)} to {shown(high)}"


def _quoted(figure: Estimate | None, shown: Format) -> str:
    return f"{shown(figure.estimate)} ({_span(figure, shown)})" if figure else NO_VALUE
