"""What the delivered model is expected to do on new rows. Rates among the rows with an outcome are never used here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fairshift.report import Estimate, Figures, Metrics, Performance, Report
from fairshift_service.pages.report.content import Figure, KeyFigure, Section, Table
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView, interval_confidence
from fairshift_service.pages.wording import NO_VALUE, gini, level, number, percent, signed, signed_points

Format = Callable[[float], str]
# Each measure's name, how a value is written, and how a difference is. Gini is 2 AUC − 1.
_MEASURES: list[tuple[str, str, Format, Format]] = [
    ("bad_rate", "Bad rate", percent, signed_points),
    ("auc", "Gini", gini, lambda change: signed(2 * change)),
    ("accuracy", "Accuracy", percent, signed_points),
]
_AUC: tuple[str, str, Format, Format] = ("auc", "AUC", number, signed)


@dataclass(frozen=True, kw_only=True)
class BesidePlain:
    """One measure of this model and of the plain one, as text."""

    name: str
    own: str
    plain: str
    difference: str


def beside_plain(view: ReportView) -> list[BesidePlain]:
    report, performance = view.report, view.report.performance
    approved = _counted("Approved", view.selection_rate_rows.models, "selection_rate")
    if performance is None:
        rows = view.labelled_rows
        return [_counted(f"Accuracy on the {rows.name.lower()}", rows.models, "accuracy"), approved]
    own, plain, less = _delivered(report, performance), performance.unconstrained, performance.minus_unconstrained
    expected = [
        BesidePlain(
            name=name,
            own=_headline(own[measure], shown),
            plain=_headline(plain[measure], shown),
            difference=_span(less[measure], changed) if less[measure] else NO_VALUE,
        )
        for measure, name, shown, changed in _MEASURES
    ]
    return [*expected, approved]


def key_figures(view: ReportView) -> list[KeyFigure]:
    """The same, for the terminal."""
    scope = " on the sample" * (view.is_for_the_sample and view.report.performance is not None)
    return [
        KeyFigure(name=each.name + scope, value=each.own, note=f"plain model {each.plain}; change {each.difference}")
        for each in beside_plain(view)
    ]


def assumption(report: Report) -> str:
    performance = report.performance
    if performance is None:
        holdout = " The held-out rows were scored by another fit, made without them, whose figures can differ widely."
        return (
            "This report is from an earlier release, which did not estimate the delivered model's accuracy or bad rate "
            f"on new applicants. Run the job again to get them.{holdout * bool(report.holdout)}"
        )
    assumed = performance.assumption
    if assumed in report.verdict.summary:
        assumed = "This assumes what the verdict does."
    if performance.accuracy.range is None:
        return f"Changes are {level(interval_confidence(report))} intervals, in points for a rate. {assumed}"
    who = "the declined" if report.swap_set else "those who resemble no training row"
    is_said = report.swap_set or "no hidden selection" in assumed
    others = "" if is_said else ", and assumes no hidden selection among the others"
    singles = [
        f"{name.lower() if measure != 'auc' else name} {shown(own.estimate)} against {shown(plain.estimate)}"
        for measure, name, shown, _ in _MEASURES
        if (own := performance[measure]) and (plain := performance.unconstrained[measure])
    ]
    return (
        f"Each range lets {who} do anywhere from as well as approved look-alikes to all going bad{others}. Single "
        f"estimates, beside the plain model's: {', '.join(singles)}. {assumed}"
    )


def performance_section(view: ReportView) -> Section | None:
    report, performance = view.report, view.report.performance
    if performance is None:
        return None
    models = _models(report, performance)
    line = "range" if performance.accuracy.range else f"{level(interval_confidence(report))} interval"
    meanings = {
        "bad_rate": "The share of bad outcomes among those whom each model approves. Lower is better.",
        "accuracy": "The share of decisions that match the outcome. Higher is better.",
    }
    figures = [
        Figure(
            title=name,
            caption=f"{meanings[measure]} The dot is the estimate, and the line its {line}.",
            picture=Strips(strips=list(_strips(models, measure)), in_percent=True, from_zero=False),
        )
        for measure, name, _, _ in _MEASURES
        if measure in meanings
    ]
    findings = [
        "The plain model has no fairness constraint. The one that is fair on the sample was held to the limit on its "
        "training rows, as if they were the population. Both learn from the rows with an outcome alone."
    ]
    return Section(
        id="performance",
        title="The cost in full",
        gist="Bad rate, Gini and accuracy beside two baselines",
        findings=findings,
        figures=figures,
        tables=[_table(report, performance)],
    )


def _table(report: Report, performance: Performance) -> Table:
    measures = [*_MEASURES, _AUC]
    rows = [
        [MODELS[series], *(_quoted(figures[measure], shown) for measure, _, shown, _ in measures)]
        for series, figures in _models(report, performance).items()
    ]
    differences = {
        "This model minus the plain one": performance.minus_unconstrained,
        "This model minus the one fair on the sample": performance.minus_fair_on_train,
    }
    rows += [
        [name, *(_quoted(figures[measure], shown) for measure, _, _, shown in measures)]
        for name, figures in differences.items()
    ]
    where = "new rows like the sample" if performance.basis == "training_only" else "new applicants"
    brackets = "ranges" if performance.accuracy.range else "intervals"
    return Table(
        title=f"Expected on {where}, with {brackets}",
        headings=["Model", *(name for _, name, _, _ in measures)],
        rows=rows,
    )


def _counted(name: str, models: dict[Series, Metrics], rate: str) -> BesidePlain:
    own, plain = models["model"][rate], models["plain"][rate] if "plain" in models else None
    change = NO_VALUE if own is None or plain is None else signed_points(own - plain)
    return BesidePlain(name=name, own=percent(own), plain=percent(plain), difference=change)


def _delivered(report: Report, performance: Performance) -> Figures:
    """An assumed bad rate is quoted as `Report.bad_rate`'s range, which also counts those whom no weight reaches."""
    own, rate = performance.bad_rate, report.bad_rate
    if own and rate and rate.basis == "assumed" and (own.range or report.sample_bias.unsupported_share):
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


def _headline(figure: Estimate | None, shown: Format) -> str:
    """Where outcomes had to be assumed, the range is the figure to quote."""
    if figure is None:
        return NO_VALUE
    return _span(figure, shown) if figure.range else shown(figure.estimate)


def _span(figure: Estimate, shown: Format) -> str:
    low, high = figure.range or figure.interval
    return f"{shown(low)} to {shown(high)}"


def _quoted(figure: Estimate | None, shown: Format) -> str:
    return f"{shown(figure.estimate)} ({_span(figure, shown)})" if figure else NO_VALUE
