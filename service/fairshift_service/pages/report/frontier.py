"""What other limits would have cost."""

from collections.abc import Sequence

from fairshift.report import FrontierPoint, RhoFrontierPoint
from fairshift_service.pages.report.certificate import RADIUS, radius
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number, percent, remarks

_FIT = "Correct on the fitted rows"
_HOLLOW = "A hollow dot missed its limit, or gives nearly everyone the same decision."


def frontier(view: ReportView) -> Section | None:
    report = view.report
    drawn = [_by_limit(view, report.frontier)] if report.frontier else []
    drawn += [_by_radius(report.rho_frontier)] if report.rho_frontier else []
    if not drawn:
        return None
    rows = "the training rows"
    if report.weighted_train:
        rows = "the rows that it was fitted to, with their weights or inferred outcomes"
    finding = (
        f"The model was fitted again at other limits. Each refit is scored on {rows}. That is not the model's "
        "accuracy: compare the points only with each other. No refit has a verdict of its own."
    )
    curves, tables = [curve for curve, _ in drawn if curve.points], [table for _, table in drawn]
    gist = "What a tighter or a wider limit would cost"
    return Section("frontier", "Other limits", [finding], curves, tables, gist=gist)


def refits_table(view: ReportView, refits: Sequence[FrontierPoint]) -> Table:
    is_certified = view.needs_certificate and view.certifies_criterion
    rows = [
        {
            "Limit": f"{view.criterion.shown(refit.tolerance):g}",
            "Remark": _remark(refit),
            view.metric: number(None if refit.disparity is None else view.criterion.shown(refit.disparity)),
            _FIT: percent(refit.accuracy),
            "Selected": percent(refit.selection_rate),
            "Certified ρ": radius(refit.largest_certified_rho) if is_certified else None,
        }
        for refit in refits
    ]
    return Table.of("Refits by limit", rows, label_columns=2)


def _by_limit(view: ReportView, refits: Sequence[FrontierPoint]) -> tuple[Curve, Table]:
    shown = view.criterion.shown
    placed = [(refit, (shown(refit.disparity), refit.accuracy)) for refit in refits if refit.disparity is not None]
    # The refits never see the test rows, even where those gave the verdict.
    where = "without the test rows" if view.verdict.basis == "test" else "where the verdict is"
    curve = Curve(
        "Fit against fairness",
        f"Each dot is one refit; {'right' if view.criterion.is_ratio else 'left'} is fairer, measured {where}. The "
        f"dashed line is this job's limit, and the ring its model. {_HOLLOW}",
        [point for _, point in placed],
        x_label=view.metric,
        y_label=_FIT,
        ringed=next((point for refit, point in placed if refit.tolerance == view.report.tolerance), None),
        hollow=[point for refit, point in placed if _remark(refit)],
        x_limit=view.limit,
        in_percent=True,
    )
    return curve, refits_table(view, refits)


def _by_radius(refits: Sequence[RhoFrontierPoint]) -> tuple[Curve, Table]:
    title = "Fit against the guarantee"
    caption = f"Each dot is a refit that was asked to hold the limit for every weighting within ρ. {_HOLLOW}"
    points = [(refit.rho, refit.accuracy) for refit in refits]
    hollow = [(refit.rho, refit.accuracy) for refit in refits if _remark(refit)]
    curve = Curve(title, caption, points, x_label=RADIUS, y_label=_FIT, hollow=hollow, in_percent=True)
    rows = [[f"{each.rho:g}", _remark(each), percent(each.accuracy), percent(each.selection_rate)] for each in refits]
    return curve, Table("Refits by radius", ["ρ", "Remark", _FIT, "Selected"], rows, label_columns=2)


def _remark(refit: FrontierPoint | RhoFrontierPoint) -> str:
    return remarks({"missed its limit": not refit.feasible, "nearly constant": refit.near_constant})
