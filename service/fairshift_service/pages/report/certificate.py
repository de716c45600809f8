"""How the sample differs from the population, and how much more biased it could be before the model is unfair."""

from collections.abc import Iterator

from fairshift.criteria import PARITY
from fairshift.report import Certificate, CertificatePoint, ColumnCertificate
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number, percent

RADIUS = "ρ: how far each weight may be off"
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


def robustness(view: ReportView) -> Section | None:
    if not view.needs_certificate:
        return None
    certificate, metric = view.report.certificate, _metric(view)
    limit = view.limit if view.certifies_criterion else None
    curve = [(point.rho, _worst(view, point)) for point in certificate.curve]
    with_error = [(point.rho, _worst(view, point, certificate.sampling_error)) for point in certificate.curve]
    by_column = [(column.name, _worst(view, column)) for column in certificate.by_column]
    dashed, worst = " The dashed line is the limit." if limit else "", f"Worst {metric}"
    growth = Curve(
        "Worst case as ρ grows",
        f"The line is the worst {metric} that any weighting within ρ can give; the dotted one adds sampling error. "
        f"The ring marks this job's ρ.{dashed}",
        curve,
        x_label=RADIUS,
        y_label=worst,
        ringed=(certificate.rho, _worst(view, certificate)),
        dotted=with_error,
        y_limit=limit,
    )
    caption = (
        f"The worst {metric} at ρ = {certificate.rho:g} if selection also depended on one column alone. Check the top "
        f"ones against how the sample was chosen.{dashed}"
    )
    strips = [Strip(name, [Mark(gap)]) for name, gap in by_column]
    figures = [growth, Strips("Most sensitive columns", caption, strips, limit=limit)]
    radii = [[f"{rho:g}", number(gap), number(wider)] for (rho, gap), (_, wider) in zip(curve, with_error, strict=True)]
    tables = [
        Table("Worst case by radius", ["ρ", worst, "With sampling error"], radii, in_card=False),
        Table(
            "Worst case by column", ["Column", worst], [[name, number(gap)] for name, gap in by_column], in_card=False
        ),
    ]
    title = "If the sample is more biased than we know"
    gist = "The worst case as the weights go wrong, and through which column"
    return Section("robustness", title, list(certificate_findings(view)), figures, tables, gist=gist)


def certificate_findings(view: ReportView) -> Iterator[str]:
    certificate, limit = view.report.certificate, f"the limit of {view.limit.value:g}"
    side = (view.criterion if view.certifies_criterion else PARITY).side
    yield (
        f"The rows that the model was fitted to fall into {certificate.cells:,} {_CELLS[certificate.cell_kind]}. If "
        f"each one's weight may be off by {certificate.rho * 100:g}% (ρ = {certificate.rho:g}), the {_metric(view)} on "
        f"those rows is {side} {number(_worst(view, certificate))}, before a sampling error of "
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
    is_kept = view.verdict.status in ("met", "conditional")
    if view.certifies_criterion and (not withstands if is_kept else certificate.largest_certified_rho is not None):
        yield "This is a stress test, and does not replace the verdict."
    yield f"This covers bias between the {_CELLS[certificate.cell_kind]}, and none within them."
    if view.verdict.basis == "inferred_outcomes":
        yield "It takes the inferred outcomes as true."


def _metric(view: ReportView) -> str:
    return (view.criterion if view.certifies_criterion else PARITY).metric_title.lower()


def _worst(view: ReportView, case: Certificate | CertificatePoint | ColumnCertificate, error: float = 0.0) -> float:
    """In the criterion's own metric, or as a risk difference in a report of format 1."""
    if case.worst_case_disparity is None:
        return min(case.worst_case_risk_difference + error, 1)
    return view.criterion.shown(min(case.worst_case_disparity + error, 1))


def sample_bias(view: ReportView) -> Section | None:
    bias, title = view.report.sample_bias, "The sample and the population"
    if not bias.columns:
        return None
    findings = [
        f"Once weighted, the {view.row_sets['train'].metrics.rows:,} training rows count as "
        f"{bias.effective_sample_size:,.0f}."
    ]
    findings += _unsupported(bias.unsupported_share, only_shares=bool(view.spec.get("population_shares")))
    checked = any(column.weighted_psi is not None for column in bias.columns)
    legend: list[tuple[Series, str]] = [("plain", "Before weighting"), ("model", "After weighting")]
    strips, rows = [], []
    for column in bias.columns:
        before, after = number(column.psi), number(column.weighted_psi)
        marks = [Mark(column.psi, series="plain"), Mark(column.weighted_psi)]
        strips.append(Strip(column.name, marks, figure=f"{before} → {after}" if checked else before))
        rows.append([column.name, before, after])
    ring = "the weights move each column; what is left is unknown without population rows"
    if checked:
        ring = "the sample is from the population in each column, and the dot what is left after weighting"
    caption = (
        f"The ring is how far {ring}. The scale is the population stability index (PSI): under 0.1 is slight, over "
        "0.25 is large."
    )
    figure = Strips("Difference by column", caption, strips, legend=legend if checked else ())
    table = Table("Population stability index", ["Column", "Before weighting", "After weighting"], rows, in_card=False)
    return Section("sample", title, findings, [figure], [table], gist=f"They differ most in {bias.columns[0].name}")


def _unsupported(share: float | None, *, only_shares: bool) -> Iterator[str]:
    if only_shares:
        if share:
            yield f"{percent(share)} of the population is in lines of the shares that have no training row."
        yield "Shares cannot show whether the population has people who are unlike any training row in other ways."
    elif share:
        yield f"{percent(share)} of the population resembles no training row, so no weighting reaches it."
    elif share is not None:
        yield "Every population row resembles some training row."
