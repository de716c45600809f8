"""How the sample differs from the population."""

from collections.abc import Iterator

from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.strips import Mark, Series, Strip, Strips
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import number, percent


def sample_bias(view: ReportView) -> Section:
    bias, title = view.report.sample_bias, "The sample and the population"
    if not bias.columns:
        unknown = (
            "This method estimated no selection weights, so the report does not show how the sample differs from the "
            "population. RFLearn1 does, given population rows or shares."
        )
        return Section("sample", title, [unknown], gist="Not compared")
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
    table = Table("Population stability index", ["Column", "Before weighting", "After weighting"], rows)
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
