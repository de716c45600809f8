"""How much more biased the sample could be before the model is unfair."""

from collections.abc import Iterator

from fairshift.report import Certificate, CertificatePoint, ColumnCertificate
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import METRICS, number

_CELLS = {
    "selection_score": "bands of the chance of selection",
    "identical_rows": "sets of identical rows",
    "shares": "cells of the population shares",
    "clusters": "clusters of similar rows",
    "strata": "strata of the selection columns",
}
# The search for the largest radius ends here, so this figure is the end of the scale and no finding.
_WHOLE_RANGE = 0.999


def radius(largest: float | None) -> str:
    """The largest certified radius, for a table."""
    return "any" if largest is not None and largest >= _WHOLE_RANGE else number(largest)


def robustness(view: ReportView) -> Section:
    certificate, metric = view.report.certificate, _metric(view)
    limit = view.limit if view.certifies_criterion else None
    curve = [(point.rho, _worst(view, point)) for point in certificate.curve]
    with_error = [(point.rho, _worst(view, point, certificate.sampling_error)) for point in certificate.curve]
    by_column = [(column.name, _worst(view, column)) for column in certificate.by_column]
    dashed, worst = " The dashed line is the limit." if limit else "", f"Worst {metric}"
    ringed = certificate.rho, _worst(view, certificate)
    figures = [
        Figure(
            title="Worst case as ρ grows",
            caption=f"The line is the worst {metric} that any weighting within ρ can give; the dotted one adds "
            f"sampling error. The ring marks this job's ρ.{dashed}",
            picture=Curve(
                x_label="ρ: how far each weight may be off",
                y_label=worst,
                points=curve,
                ringed=ringed,
                dotted=with_error,
                y_limit=limit,
            ),
        ),
        Figure(
            title="Most sensitive columns",
            caption=f"The worst {metric} at ρ = {certificate.rho:g} if selection also depended on one column alone. "
            f"Check the top ones against how the sample was chosen.{dashed}{cut_note(len(by_column))}",
            picture=Strips(
                strips=[
                    Strip(label=name, marks=[Mark(value=gap)], figure=number(gap))
                    for name, gap in by_column[:MOST_STRIPS]
                ],
                limit=limit,
            ),
        ),
    ]
    by_radius = [
        [f"{rho:g}", number(gap), number(wider)] for (rho, gap), (_, wider) in zip(curve, with_error, strict=True)
    ]
    tables = [
        Table(title="Worst case by radius", headings=["ρ", worst, "With sampling error"], rows=by_radius),
        Table(
            title="Worst case by column",
            headings=["Column", worst],
            rows=[[name, number(gap)] for name, gap in by_column],
        ),
    ]
    findings = list(certificate_findings(view))
    return Section(
        id="robustness",
        title="If the sample is more biased than we know",
        gist="The worst case as the weights go wrong, and through which column",
        findings=findings,
        figures=figures,
        tables=tables,
    )


def certificate_findings(view: ReportView) -> Iterator[str]:
    certificate, limit = view.report.certificate, f"the limit of {view.limit.value:g}"
    side = "least" if view.is_ratio and view.certifies_criterion else "most"
    yield (
        f"The rows that the model was fitted to fall into {certificate.cells:,} {_CELLS[certificate.cell_kind]}. If "
        f"each one's weight may be off by {certificate.rho * 100:g}% (ρ = {certificate.rho:g}), the {_metric(view)} on "
        f"those rows is at {side} {number(_worst(view, certificate))}, before a sampling error of "
        f"{number(certificate.sampling_error)}."
    )
    if not view.certifies_criterion:
        yield (
            "This report is from an earlier release, which bounded only the risk difference. That is not the criterion "
            "that this model was held to, so no radius is certified."
        )
    elif (largest := certificate.largest_certified_rho) is None:
        yield f"On those rows it is beyond {limit} even at ρ = 0, so no radius is certified."
    elif largest >= _WHOLE_RANGE:
        yield f"Sampling error aside, reweighting those cells does not take it beyond {limit}."
    else:
        yield f"Sampling error aside, it stays within {limit} up to ρ = {number(largest)}."
    withstands = (certificate.largest_certified_rho or -1) >= certificate.rho
    is_kept = view.report.verdict.status in ("met", "conditional")
    if view.certifies_criterion and (not withstands if is_kept else certificate.largest_certified_rho is not None):
        yield "This is a stress test, and does not replace the verdict."
    yield f"This covers bias between the {_CELLS[certificate.cell_kind]}, and none within them."
    if view.report.verdict.basis == "inferred_outcomes":
        yield "It takes the inferred outcomes as true."


def _metric(view: ReportView) -> str:
    return (view.metric if view.certifies_criterion else METRICS["risk_difference"]).name.lower()


def _worst(view: ReportView, case: Certificate | CertificatePoint | ColumnCertificate, error: float = 0.0) -> float:
    """In the criterion's own metric, or as a risk difference in a report of format 1."""
    if case.worst_case_disparity is None:
        return min(case.worst_case_risk_difference + error, 1)
    return view.as_metric(min(case.worst_case_disparity + error, 1))
