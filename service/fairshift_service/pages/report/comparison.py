"""This model beside its two baselines, on every set of rows."""

from collections.abc import Callable, Iterator

from fairshift.report import Metrics
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.evidence import MODELS, Evidence
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.wording import METRICS, level, number, percent


def comparison(evidence: Evidence) -> Section:
    verdict = evidence.report.verdict
    metric, confidence = METRICS[verdict.metric], level(verdict.confidence)
    disparity = Figure(
        metric.name,
        f"Each dot is {metric.meaning}, with its {confidence} interval. {'Higher' if evidence.is_ratio else 'Lower'} "
        f"is fairer; the shaded side of the dashed line is beyond the limit of {verdict.limit:g}.",
        Strips(list(_strips(evidence, evidence.disparity, number, "not measurable on these rows")), evidence.limit),
    )
    accuracy = Figure(
        "Accuracy",
        f"Each dot is the share of decisions that match the outcome, with its {confidence} interval. Higher is "
        "better. The model was fitted to the training rows, so they flatter it.",
        Strips(list(_strips(evidence, _accuracy, percent, "have no outcomes")), in_percent=True, from_zero=False),
    )
    tables = [_side_by_side(evidence), _errors(evidence), *_calibration(evidence)]
    return Section("comparison", "Fairness and accuracy", list(_findings(evidence)), [disparity, accuracy], tables)


def _accuracy(metrics: Metrics, series: Series) -> Mark:
    return Mark(metrics.accuracy, metrics.accuracy_interval, series)


def _strips(
    evidence: Evidence, mark_of: Callable[[Metrics, Series], Mark], shown: Callable[[float | None], str], lack: str
) -> Iterator[Strip]:
    for block in evidence.blocks.values():
        marks = [mark_of(metrics, series) for series, metrics in block.models.items()]
        if all(mark.value is None for mark in marks):
            yield Strip(block.name, note=lack)
            continue
        yield Strip(block.name, note=block.standing)
        yield from (Strip(MODELS[mark.series], [mark], shown(mark.value)) for mark in marks)


def _findings(evidence: Evidence) -> Iterator[str]:
    yield (
        "The plain model has no fairness constraint. The one that is fair on the sample was held to the limit on its "
        "training rows, as if they were the population."
    )
    judged, tested = evidence.judged, evidence.for_accuracy
    measures = [
        (judged, METRICS[evidence.report.verdict.metric].name.lower(), evidence.disparity, number),
        (tested, "accuracy", _accuracy, percent),
    ]
    for block, name, mark_of, shown in measures:
        values = {series: mark_of(metrics, series).value for series, metrics in block.models.items()}
        if len(values) == len(MODELS) and None not in values.values():
            yield (
                f"On {block.phrase}, this model's {name} is {shown(values['model'])}, against {shown(values['plain'])} "
                f"for the plain model and {shown(values['naive'])} for the one fair on the sample."
            )


def _side_by_side(evidence: Evidence) -> Table:
    rows = [
        [
            block.name,
            MODELS[series],
            f"{metrics.rows:,}",
            number((gap := evidence.disparity(metrics)).value, gap.interval),
            percent(metrics.accuracy, metrics.accuracy_interval),
            percent(metrics.selection_rate),
        ]
        for block in evidence.blocks.values()
        for series, metrics in block.models.items()
    ]
    metric = METRICS[evidence.report.verdict.metric].name
    return Table("The three models", ["Measured on", "Model", "Rows", metric, "Accuracy", "Selected"], rows, labels=2)


def _errors(evidence: Evidence) -> Table:
    measured = {block.name: block.own for block in evidence.blocks.values() if block.own.accuracy is not None}
    rows = [
        [
            name,
            number(own.auc),
            *map(percent, (own.precision, own.bad_outcome_rate, own.true_positive_rate, own.false_positive_rate)),
            number(own.calibration_error),
        ]
        for name, own in measured.items()
    ]
    rates = ["Precision", "Bad outcomes among selected", "True positive rate", "False positive rate"]
    return Table("This model's errors", ["Measured on", "AUC", *rates, "Calibration error"], rows)


def _calibration(evidence: Evidence) -> Iterator[Table]:
    block = evidence.for_accuracy
    if bins := block.own.calibration:
        rows = [[number(each.mean_score), f"{each.rows:,}", percent(each.favourable_share)] for each in bins]
        headings = ["Mean score", "Rows", "Favourable outcomes"]
        yield Table(f"Outcomes by tenth of the score, on the {block.name.lower()}", headings, rows, labels=0)
