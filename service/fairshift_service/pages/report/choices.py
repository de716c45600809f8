"""What other limits would have cost, and what drives the model."""

from collections.abc import Sequence

from fairshift.report import FrontierPoint, RhoFrontierPoint
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.evidence import Evidence
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.wording import METRICS, number, percent

_HOLLOW = "A hollow dot missed its limit, or gives nearly everyone the same decision."


def frontier(evidence: Evidence) -> Section:
    report, title = evidence.report, "The price of fairness"
    drawn = [_by_limit(evidence, report.frontier)] if report.frontier else []
    drawn += [_by_radius(evidence, report.rho_frontier)] if report.rho_frontier else []
    if not drawn:
        hint = "" if report.algorithm.startswith("paper:") else " Train with the option frontier to see them."
        return Section("frontier", title, [f"No models were fitted at other limits.{hint}"])
    findings = [
        f"The model was fitted again at other limits. Accuracy here is on the {_fitted_rows(evidence)}, which flatter "
        "it: compare the points with each other. No refit has a verdict of its own."
    ]
    figures = [figure for figure, _ in drawn if isinstance(figure.picture, Curve) and figure.picture.points]
    return Section("frontier", title, findings, figures, [table for _, table in drawn])


def drivers(evidence: Evidence) -> Section:
    ranked = evidence.report.importances
    findings = ["The protected columns are not inputs. Other columns may still carry some of what they tell."]
    if not any(each.importance for each in ranked):
        return Section("drivers", "What drives the model", ["No column moves the score: every row gets the same one."])
    strips = [Strip(each.name, [Mark(each.importance)], number(each.importance)) for each in ranked[:MOST_STRIPS]]
    figure = Figure(
        "Influence by column",
        "How far each column moves a row's score from the average applicant's, on average, in log-odds. A long bar "
        f"shows what the model uses, not what causes the outcome.{cut_note(len(ranked))}",
        Strips(strips, as_bars=True),
    )
    missing = evidence.report.data.missing
    rows = [[each.name, number(each.importance), f"{missing.get(each.name, 0):,}"] for each in ranked]
    table = Table("Inputs", ["Column", "Influence", "Training rows with no value"], rows)
    return Section("drivers", "What drives the model", findings, [figure], [table])


def _by_limit(evidence: Evidence, refits: Sequence[FrontierPoint]) -> tuple[Figure, Table]:
    report, metric = evidence.report, METRICS[evidence.report.verdict.metric].name

    def shown(gap: float) -> float:
        return 1 - gap if evidence.is_ratio else gap

    placed = [(refit, (shown(refit.disparity), refit.accuracy)) for refit in refits if refit.disparity is not None]
    curve = Curve(
        metric,
        f"Accuracy, {_fitted_rows(evidence)}",
        [point for _, point in placed],
        ringed=next((point for refit, point in placed if refit.tolerance == report.tolerance), None),
        hollow=[point for refit, point in placed if _remark(refit)],
        x_limit=evidence.limit,
        is_accuracy=True,
    )
    # The refits never see the test rows, even where those gave the verdict.
    where = "without the test rows" if report.verdict.basis == "test" else "where the verdict is"
    reading = (
        f"Each dot is one refit; {'right' if evidence.is_ratio else 'left'} is fairer, measured {where}. The dashed "
        f"line is this job's limit, and the ring its model. {_HOLLOW}"
    )
    rows = [
        [
            f"{shown(refit.tolerance):g}",
            _remark(refit),
            number(None if refit.disparity is None else shown(refit.disparity)),
            percent(refit.accuracy),
            percent(refit.selection_rate),
            number(refit.largest_certified_rho),
        ]
        for refit in refits
    ]
    headings = ["Limit", "Remark", metric, curve.y_label, "Selected", "Certified ρ"]
    return Figure("Accuracy against fairness", reading, curve), Table("Refits by limit", headings, rows, labels=2)


def _by_radius(evidence: Evidence, refits: Sequence[RhoFrontierPoint]) -> tuple[Figure, Table]:
    curve = Curve(
        "ρ: how far each weight may be off",
        f"Accuracy, {_fitted_rows(evidence)}",
        [(refit.rho, refit.accuracy) for refit in refits],
        hollow=[(refit.rho, refit.accuracy) for refit in refits if _remark(refit)],
        is_accuracy=True,
    )
    reading = f"Each dot is a refit that was asked to hold the limit for every weighting within ρ. {_HOLLOW}"
    rows = [[f"{each.rho:g}", _remark(each), percent(each.accuracy), percent(each.selection_rate)] for each in refits]
    table = Table("Refits by radius", ["ρ", "Remark", curve.y_label, "Selected"], rows, labels=2)
    return Figure("Accuracy against the guarantee", reading, curve), table


def _fitted_rows(evidence: Evidence) -> str:
    return "weighted training rows" if evidence.report.weighted_train else "training rows"


def _remark(refit: FrontierPoint | RhoFrontierPoint) -> str:
    return ", ".join(["missed its limit"] * (not refit.feasible) + ["nearly constant"] * refit.near_constant)
