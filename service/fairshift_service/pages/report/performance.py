"""What the delivered model is expected to do on new rows. Rates among the rows with an outcome are never used here."""

from collections.abc import Callable, Iterator

from fairshift.report import Estimate, Figures, Metrics, Performance, Report
from fairshift_service.pages.report.content import KeyFigure, Section, Table
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import NO_VALUE, gini, level, number, percent, signed, signed_points

Format = Callable[[float], str]
# Each measure's name, how a value is written, and how a difference is. Gini is 2 AUC − 1.
_MEASURES: list[tuple[str, str, Format, Format]] = [
    ("bad_rate", "Bad rate", percent, signed_points),
    ("auc", "Gini", gini, lambda change: signed(2 * change)),
    ("accuracy", "Accuracy", percent, signed_points),
]
_AUC: tuple[str, str, Format, Format] = ("auc", "AUC", number, signed)
_MEANINGS = {
    "bad_rate": "The share of bad outcomes among those whom each model approves. Lower is better.",
    "accuracy": "The share of decisions that match the outcome. Higher is better.",
}
BASELINES = (
    "The plain model has no fairness constraint. The one that is fair on the sample was held to the limit on its "
    "training rows, as if they were the population."
)


def beside_plain(view: ReportView) -> list[list[str]]:
    """For each measure: its name, this model's figure, the plain model's, and their difference."""
    report, performance = view.report, view.report.performance
    approved = _counted("Approved", view.selection_rate_rows.models, "selection_rate")
    if performance is None:
        rows = view.labelled_rows
        return [_counted(f"Accuracy on the {rows.name.lower()}", rows.models, "accuracy"), approved]
    own, plain, less = delivered(report, performance), performance.unconstrained, performance.minus_unconstrained
    expected = [
        [
            name + view.within if measure == "bad_rate" else name,
            _headline(own[measure], shown),
            _headline(plain[measure], shown),
            span(less[measure], changed),
        ]
        for measure, name, shown, changed in _MEASURES
    ]
    return [*expected, approved]


def key_figures(view: ReportView) -> list[KeyFigure]:
    """The same, for the terminal."""
    scope = " on the sample" if view.is_for_the_sample and view.report.performance else ""
    rows = beside_plain(view)
    return [KeyFigure(name + scope, own, f"plain model {plain}; change {change}") for name, own, plain, change in rows]


def assumption(view: ReportView) -> str:
    report, performance, spec = view.report, view.report.performance, view.spec
    if performance is None:
        holdout = " The held-out rows were scored by another fit, made without them, whose figures can differ widely."
        return (
            "This report is from an earlier release, which did not estimate the delivered model's accuracy or bad rate "
            f"on new applicants. Run the job again to get them.{holdout if report.holdout else ''}"
        )
    inferred_from = "random_approvals" if view.has_lottery else "assumed"
    as_the_verdict = report.verdict.basis == "inferred_outcomes" and performance.basis == inferred_from
    assumed = "This assumes what the verdict does." if as_the_verdict else performance.assumption
    if performance.accuracy.range is None:
        return f"Changes are {level(spec['confidence'])} intervals, in points for a rate. {assumed}"
    who = "the declined" if report.swap_set else "those who resemble no training row"
    if performance.basis == "random_approvals":
        who = "the declined whom the lot cannot speak for"
    # With a swap set there are no others. With population rows, the assumption itself speaks of them.
    is_said = report.swap_set or not (as_the_verdict or spec.get("population_shares"))
    others = "" if is_said else ", and assumes no hidden selection among the others"
    singles = [
        f"{name.lower() if measure != 'auc' else name} {shown(own.estimate)} against {shown(plain.estimate)}"
        for measure, name, shown, _ in _MEASURES
        if (own := performance[measure]) and (plain := performance.unconstrained[measure])
    ]
    return (
        f"Each range lets {who} do anywhere from as well as approved look-alikes to {view.at_worst}{others}. "
        f"Single estimates, beside the plain model's: {', '.join(singles)}. {assumed}"
    )


def performance_section(view: ReportView) -> Section | None:
    report, performance = view.report, view.report.performance
    if performance is None:
        return None
    own = delivered(report, performance)
    models: dict[Series, Figures] = {
        "plain": performance.unconstrained,
        "naive": performance.fair_on_train,
        "model": own,
    }
    line = "range" if performance.accuracy.range else f"{view.level} interval"
    figures = []
    for measure, name, _, _ in _MEASURES:
        if meaning := _MEANINGS.get(measure):
            caption = f"{meaning} The dot is the estimate, and the line its {line}."
            figures.append(Strips(name, caption, list(_strips(models, measure)), in_percent=True, from_zero=False))
    findings = [f"{BASELINES} Both learn from the rows with an outcome alone.", *view.about_horizon]
    gist = "Bad rate, Gini and accuracy beside two baselines"
    return Section("performance", "The cost in full", findings, figures, [_table(models, performance)], gist=gist)


def _table(models: dict[Series, Figures], performance: Performance) -> Table:
    measures = [*_MEASURES, _AUC]
    rows = [
        [MODELS[series], *(_quoted(figures[measure], shown) for measure, _, shown, _ in measures)]
        for series, figures in models.items()
    ]
    differences = {
        "plain one": performance.minus_unconstrained,
        "one fair on the sample": performance.minus_fair_on_train,
    }
    rows += [
        [f"This model minus the {name}", *(_quoted(figures[measure], shown) for measure, _, _, shown in measures)]
        for name, figures in differences.items()
    ]
    where = "new rows like the sample" if performance.basis == "training_only" else "new applicants"
    brackets = "ranges" if performance.accuracy.range else "intervals"
    return Table(f"Expected on {where}, with {brackets}", ["Model", *(name for _, name, _, _ in measures)], rows)


def _counted(name: str, models: dict[Series, Metrics], rate: str) -> list[str]:
    own, plain = models["model"][rate], models["plain"][rate] if "plain" in models else None
    change = NO_VALUE if own is None or plain is None else signed_points(own - plain)
    return [name, percent(own), percent(plain), change]


def delivered(report: Report, performance: Performance) -> Figures:
    """An assumed bad rate is quoted as `Report.bad_rate`'s range, which also counts those whom no weight reaches."""
    own, rate = performance.bad_rate, report.bad_rate
    if own and rate and rate.basis == "assumed" and (own.range or report.sample_bias.unsupported_share):
        own = own.model_copy(update={"range": (rate.low, rate.high)})
    return Figures(accuracy=performance.accuracy, auc=performance.auc, bad_rate=own)


def _strips(models: dict[Series, Figures], measure: str) -> Iterator[Strip]:
    for series, figures in models.items():
        if figure := figures[measure]:
            mark = Mark(figure.estimate, figure.range or figure.interval, series)
            yield Strip(MODELS[series], [mark], span(figure, percent))
        else:
            yield Strip(MODELS[series], note="approves no one")


def _headline(figure: Estimate | None, shown: Format) -> str:
    """Where outcomes had to be assumed, the range is the figure to quote."""
    return shown(figure.estimate) if figure and not figure.range else span(figure, shown)


def span(figure: Estimate | None, shown: Format) -> str:
    return " to ".join(map(shown, figure.range or figure.interval)) if figure else NO_VALUE


def _quoted(figure: Estimate | None, shown: Format) -> str:
    return f"{shown(figure.estimate)} ({span(figure, shown)})" if figure else NO_VALUE
