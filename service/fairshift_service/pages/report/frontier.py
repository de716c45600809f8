"""What other limits would have cost."""

from collections.abc import Sequence

from fairshift.report import FrontierPoint, RhoFrontierPoint
from fairshift_service.pages.report.certificate import radius
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number, percent

_FIT = "Correct on the fitted rows"
_HOLLOW = "A hollow dot missed its limit, or gives nearly everyone the same decision."


def frontier(view: ReportView) -> Section | None:
    report = view.report
    drawn = [_by_limit(view, report.frontier)] if report.frontier else []
    drawn += [_by_radius(view, report.rho_frontier)] if report.rho_frontier else []
    if not drawn:
        return None
    findings = [
        f"The model was fitted again at other limits. Each refit is scored on {_fitted_rows(view)}. That is not the "
        "model's accuracy: compare the points only with each other. No refit has a verdict of its own."
    ]
    figures = [figure for figure, _ in drawn if isinstance(figure.picture, Curve) and figure.picture.points]
    return Section(
        id="frontier",
        title="Other limits",
        gist="What a tighter or a wider limit would cost",
        findings=findings,
        figures=figures,
        tables=[table for _, table in drawn],
    )


def refits_table(view: ReportView, refits: Sequence[FrontierPoint]) -> Table:
    rows = [
        [
            f"{view.as_metric(refit.tolerance):g}",
            _remark(refit),
            number(None if refit.disparity is None else view.as_metric(refit.disparity)),
            percent(refit.accuracy),
            percent(refit.selection_rate),
            *[radius(refit.largest_certified_rho)] * view.certifies_criterion,
        ]
        for refit in refits
    ]
    headings = ["Limit", "Remark", view.metric.name, _FIT, "Selected", *["Certified ρ"] * view.certifies_criterion]
    return Table(title="Refits by limit", headings=headings, rows=rows, label_columns=2)


def _by_limit(view: ReportView, refits: Sequence[FrontierPoint]) -> tuple[Figure, Table]:
    report, metric, shown = view.report, view.metric.name, view.as_metric
    placed = [(refit, (shown(refit.disparity), refit.accuracy)) for refit in refits if refit.disparity is not None]
    curve = Curve(
        x_label=metric,
        y_label=_FIT,
        points=[point for _, point in placed],
        ringed=next((point for refit, point in placed if refit.tolerance == report.tolerance), None),
        hollow=[point for refit, point in placed if _remark(refit)],
        x_limit=view.limit,
        in_percent=True,
    )
    # The refits never see the test rows, even where those gave the verdict.
    where = "without the test rows" if report.verdict.basis == "test" else "where the verdict is"
    caption = (
        f"Each dot is one refit; {'right' if view.is_ratio else 'left'} is fairer, measured {where}. The dashed "
        f"line is this job's limit, and the ring its model. {_HOLLOW}"
    )
    return Figure(title="Fit against fairness", caption=caption, picture=curve), refits_table(view, refits)


def _by_radius(view: ReportView, refits: Sequence[RhoFrontierPoint]) -> tuple[Figure, Table]:
    curve = Curve(
        x_label="ρ: how far each weight may be off",
        y_label=_FIT,
        points=[(refit.rho, refit.accuracy) for refit in refits],
        hollow=[(refit.rho, refit.accuracy) for refit in refits if _remark(refit)],
        in_percent=True,
    )
    caption = f"Each dot is a refit that was asked to hold the limit for every weighting within ρ. {_HOLLOW}"
    rows = [[f"{each.rho:g}", _remark(each), percent(each.accuracy), percent(each.selection_rate)] for each in refits]
    table = Table(
        title="Refits by radius", headings=["ρ", "Remark", curve.y_label, "Selected"], rows=rows, label_columns=2
    )
    return Figure(title="Fit against the guarantee", caption=caption, picture=curve), table


def _fitted_rows(view: ReportView) -> str:
    if not view.report.weighted_train:
        return "the training rows"
    return "the rows that it was fitted to, with their weights or inferred outcomes"


def _remark(refit: FrontierPoint | RhoFrontierPoint) -> str:
    return ", ".join(["missed its limit"] * (not refit.feasible) + ["nearly constant"] * refit.near_constant)
