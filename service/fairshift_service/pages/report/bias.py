"""How the sample differs from the population, and how much more it could differ before the model is unfair."""

from collections.abc import Iterator

from fairshift.report import Report
from fairshift.spec import Spec
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.evidence import Evidence
from fairshift_service.pages.report.strips import MOST_STRIPS, Limit, Mark, Series, Strip, Strips, cut_note
from fairshift_service.pages.wording import number, percent

_CELLS = {
    "selection_score": "bands of the chance of selection",
    "identical_rows": "sets of identical rows",
    "shares": "cells of the population shares",
    "clusters": "clusters of similar rows",
    "strata": "strata of the selection columns",
}


def sample_bias(evidence: Evidence) -> Section:
    report, title = evidence.report, "The sample and the population"
    bias = report.sample_bias
    if not bias.columns:
        unknown = (
            "This method estimated no selection weights, so the report does not show how the sample differs from the "
            "population. RFLearn1 does, given population rows or shares."
        )
        return Section("sample", title, [unknown])
    findings = [
        f"Once weighted, the {evidence.blocks['train'].own.rows:,} training rows count as "
        f"{bias.effective_sample_size:,.0f}."
    ]
    if bias.unsupported_share is not None:
        caveat = " No weighting can vouch for accuracy there." if bias.unsupported_share else ""
        findings.append(f"{percent(bias.unsupported_share)} of the population resembles no training row.{caveat}")
    checked = any(column.weighted_psi is not None for column in bias.columns)
    legend: list[tuple[Series, str]] = [("plain", "Before weighting"), ("model", "After weighting")]
    strips = [
        Strip(
            column.name,
            [Mark(column.psi, series="plain"), Mark(column.weighted_psi)],
            number(column.psi) + f" → {number(column.weighted_psi)}" * checked,
        )
        for column in bias.columns[:MOST_STRIPS]
    ]
    reading = (
        "The ring is how far the sample is from the population in each column, and the dot what is left after "
        "weighting."
        if checked
        else "The ring is how far the weights move each column; what is left is unknown without population rows."
    )
    figure = Figure(
        "Difference by column",
        f"{reading} The scale is the population stability index (PSI): under 0.1 is slight, over 0.25 is large."
        + cut_note(len(bias.columns)),
        Strips(strips, legend=legend if checked else ()),
    )
    rows = [[column.name, number(column.psi), number(column.weighted_psi)] for column in bias.columns]
    table = Table("Population stability index", ["Column", "Before weighting", "After weighting"], rows)
    return Section("sample", title, findings, [figure], [table])


def robustness(evidence: Evidence) -> Section:
    report = evidence.report
    certificate, error = report.certificate, report.certificate.sampling_error
    limit = evidence.limit if report.criterion == "demographic_parity" else None
    curve = [(point.rho, point.worst_case_risk_difference) for point in certificate.curve]
    by_column = [(column.name, column.worst_case_risk_difference) for column in certificate.by_column]
    dashed = " The dashed line is the limit." if limit else ""
    figures = [
        Figure(
            "Worst case as ρ grows",
            "The line is the largest risk difference that any weighting within ρ can give; the dotted one adds "
            f"sampling error. The ring marks this job's ρ.{dashed}",
            _worst_case_curve(report, curve, limit),
        ),
        Figure(
            "Most sensitive columns",
            f"The worst risk difference at ρ = {certificate.rho:g} if selection also depended on one column alone. "
            f"Check the top ones against how the sample was chosen.{dashed}{cut_note(len(by_column))}",
            Strips([Strip(name, [Mark(gap)], number(gap)) for name, gap in by_column[:MOST_STRIPS]], limit),
        ),
    ]
    tables = [
        Table(
            "Worst case by radius",
            ["ρ", "Worst risk difference", "With sampling error"],
            [[f"{rho:g}", number(gap), number(min(gap + error, 1))] for rho, gap in curve],
        ),
        Table("Worst case by column", ["Column", "Worst risk difference"], [[n, number(gap)] for n, gap in by_column]),
    ]
    return Section("robustness", "If the sample is more biased than we know", list(_certified(report)), figures, tables)


def _worst_case_curve(report: Report, curve: list[tuple[float, float]], limit: Limit | None) -> Curve:
    certificate = report.certificate
    return Curve(
        "ρ: how far each weight may be off",
        "Worst risk difference",
        curve,
        ringed=(certificate.rho, certificate.worst_case_risk_difference),
        dotted=[(rho, min(gap + certificate.sampling_error, 1)) for rho, gap in curve],
        y_limit=limit,
    )


def _certified(report: Report) -> Iterator[str]:
    certificate = report.certificate
    tolerance = report.provenance.spec.get("tolerance", Spec.model_fields["tolerance"].default)
    yield (
        f"The {'weighted ' * bool(report.weighted_train)}training rows fall into {certificate.cells:,} "
        f"{_CELLS[certificate.cell_kind]}. If each one's weight may be off by {certificate.rho * 100:g}% "
        f"(ρ = {certificate.rho:g}), the risk difference on those rows is at most "
        f"{number(certificate.worst_case_risk_difference)}, before a sampling error of "
        f"{number(certificate.sampling_error)}."
    )
    if (largest := certificate.largest_certified_rho) is None:
        yield f"On those rows it is above {tolerance:g} even at ρ = 0, so no radius is certified."
    else:
        yield f"Sampling error aside, it stays within {tolerance:g} up to ρ = {number(largest)}."
    yield f"This covers bias between the {_CELLS[certificate.cell_kind]}, and none within them."
    if report.criterion != "demographic_parity":
        yield "This is about the risk difference, which is not the criterion that this model was held to."
