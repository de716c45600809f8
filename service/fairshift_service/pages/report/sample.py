"""How the sample differs from the population."""

from collections.abc import Iterator

from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Series, Strip, Strips, cut_note
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number, percent


def sample_bias(view: ReportView) -> Section:
    report, title = view.report, "The sample and the population"
    bias = report.sample_bias
    if not bias.columns:
        unknown = (
            "This method estimated no selection weights, so the report does not show how the sample differs from the "
            "population. RFLearn1 does, given population rows or shares."
        )
        return Section(id="sample", title=title, gist="Not compared", findings=[unknown])
    findings = [
        f"Once weighted, the {view.row_sets['train'].metrics.rows:,} training rows count as "
        f"{bias.effective_sample_size:,.0f}."
    ]
    findings += _unsupported(bias.unsupported_share, only_shares=bool(report.provenance.spec.get("population_shares")))
    checked = any(column.weighted_psi is not None for column in bias.columns)
    legend: list[tuple[Series, str]] = [("plain", "Before weighting"), ("model", "After weighting")]
    strips = [
        Strip(
            label=column.name,
            marks=[Mark(value=column.psi, series="plain"), Mark(value=column.weighted_psi)],
            figure=number(column.psi) + f" → {number(column.weighted_psi)}" * checked,
        )
        for column in bias.columns[:MOST_STRIPS]
    ]
    caption = (
        "The ring is how far the sample is from the population in each column, and the dot what is left after "
        "weighting."
        if checked
        else "The ring is how far the weights move each column; what is left is unknown without population rows."
    )
    figure = Figure(
        title="Difference by column",
        caption=f"{caption} The scale is the population stability index (PSI): under 0.1 is slight, over 0.25 is large."
        + cut_note(len(bias.columns)),
        picture=Strips(strips=strips, legend=legend if checked else ()),
    )
    rows = [[column.name, number(column.psi), number(column.weighted_psi)] for column in bias.columns]
    table = Table(
        title="Population stability index", headings=["Column", "Before weighting", "After weighting"], rows=rows
    )
    gist = f"They differ most in {bias.columns[0].name}"
    return Section(id="sample", title=title, gist=gist, findings=findings, figures=[figure], tables=[table])


def _unsupported(share: float | None, *, only_shares: bool) -> Iterator[str]:
    if only_shares:
        if share:
            yield f"{percent(share)} of the population is in lines of the shares that have no training row."
        yield "Shares cannot show whether the population has people who are unlike any training row in other ways."
    elif share:
        yield f"{percent(share)} of the population resembles no training row, so no weighting reaches it."
    elif share is not None:
        yield "Every population row resembles some training row."
