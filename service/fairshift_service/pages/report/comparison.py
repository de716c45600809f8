"""This model's gap beside its two baselines', and what else was counted on each set of rows."""

from collections.abc import Iterator

from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.performance import BASELINES
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import gini, number, percent


def comparison(view: ReportView) -> Section:
    meaning = view.criterion.metric_meaning
    if view.spec.get("reference"):
        meaning = "the worst of the pairs of groups that the verdict compares"
    caption = (
        f"Each dot is {meaning}, with its two-sided {view.level} interval, which reaches further than the verdict's "
        f"one-sided bound. {'Higher' if view.criterion.is_ratio else 'Lower'} is fairer; the shaded side of the dashed "
        f"line is beyond the limit of {view.limit.value:g}."
    )
    figure = Strips(view.metric, caption, list(_strips(view)), limit=view.limit)
    tables = [_side_by_side(view), _errors(view), _calibration(view)]
    gist = "Gaps, Gini and KS on the training, population and test rows"
    return Section("comparison", "Each set of rows", list(_findings(view)), [figure], tables, gist=gist)


def _side_by_side(view: ReportView) -> Table:
    rows = [
        [
            row_set.name,
            MODELS[series],
            f"{metrics.rows:,}",
            number((gap := view.disparity(metrics)).value, gap.interval),
            percent(metrics.accuracy, metrics.accuracy_interval),
            percent(metrics.selection_rate),
        ]
        for row_set in view.row_sets.values()
        for series, metrics in row_set.models.items()
    ]
    headings = ["Measured on", "Model", "Rows", view.metric, "Correct on these rows", "Selected"]
    return Table("The three models", headings, rows, label_columns=2)


def _strips(view: ReportView) -> Iterator[Strip]:
    verdict = view.verdict
    for row_set in view.row_sets.values():
        marks = [view.disparity(metrics, series) for series, metrics in row_set.models.items()]
        if verdict.basis == "inferred_outcomes" and row_set is view.verdict_rows:
            yield Strip(row_set.name, note="with inferred outcomes; the verdict gives the bound")
            yield Strip(MODELS["model"], [Mark(verdict.estimate)])
        elif all(mark.value is None for mark in marks):
            yield Strip(row_set.name, note="not measurable on these rows")
        else:
            yield Strip(row_set.name, note=row_set.caveat)
            yield from (Strip(MODELS[mark.series], [mark]) for mark in marks)


def _findings(view: ReportView) -> Iterator[str]:
    if view.report.performance is None:  # otherwise the section before this one has said so
        yield BASELINES
    rows = view.verdict_rows
    gaps = {series: view.disparity(metrics).value for series, metrics in rows.models.items()}
    if gaps.keys() == {"plain", "naive", "model"} and None not in gaps.values():
        yield (
            f"On {rows.phrase}, this model's {view.metric.lower()} is {number(gaps['model'])}, against "
            f"{number(gaps['plain'])} for the plain model and {number(gaps['naive'])} for the one fair on the sample."
        )
    if (own := view.labelled_rows.metrics).ks is not None:
        yield f"On {view.labelled_rows.phrase}, the Gini is {gini(own.auc)} and KS {number(own.ks)}."
    yield (
        "In the tables, rates that need outcomes describe only the rows that have one. Training and held-out rows are "
        "a selection, so their rates are not the model's accuracy or bad rate."
    )
    yield from view.about_horizon


def _errors(view: ReportView) -> Table:
    rows = [
        [
            row_set.name,
            number(own.auc),
            gini(own.auc),
            number(own.ks),
            *map(percent, (own.precision, own.bad_outcome_rate, own.true_positive_rate, own.false_positive_rate)),
            number(own.calibration_error),
        ]
        for row_set in view.row_sets.values()
        if (own := row_set.metrics).accuracy is not None
    ]
    rates = ["Precision", "Bad outcomes among selected", "True positive rate", "False positive rate"]
    headings = ["Measured on", "AUC", "Gini", "KS", *rates, "Calibration error"]
    note = "A dash is a rate of too few rows, or one that these rows cannot give."
    return Table("Errors among the rows that have an outcome", headings, rows, note=note)


def _calibration(view: ReportView) -> Table:
    rows = [
        [number(each.mean_score), f"{each.rows:,}", percent(each.mean_risk), percent(1 - each.favourable_share)]
        for each in view.labelled_rows.metrics.calibration or ()
    ]
    title = f"Outcomes by tenth of the score, on the {view.labelled_rows.name.lower()}"
    return Table(title, ["Mean score", "Rows", "Mean risk", "Bad outcomes"], rows, label_columns=0)
