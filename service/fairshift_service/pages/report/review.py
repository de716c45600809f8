"""The reviewer's table: attribute by attribute, each group against its reference.

Two questions are kept apart. Is there a gap at all? And on which side of the limit is it? A gap can be certain while
the second is open.
"""

from collections.abc import Iterator, Sequence

from fairshift.report import Comparison
from fairshift_service.pages.report.content import Figure, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import (
    NO_VALUE,
    TOO_FEW,
    level,
    listed,
    number,
    p_value,
    percent,
    rate,
    signed_points,
)

# A gap is called certain where chance alone would show one like it, anywhere in its table, once in a thousand.
_CERTAIN = 0.001
_SIDES = {
    "met": "within the limit",
    "conditional": "within the limit, as assumed",
    "not_met": "beyond the limit",
    "inconclusive": "limit undecided",
}


def review_tables(view: ReportView) -> list[Table]:
    columns = _by_column(view)
    return [
        _table(view, column, pairs, note=" ".join(_reading(view)) * (place == len(columns)))
        for place, (column, pairs) in enumerate(columns.items(), 1)
    ]


def review_figure(view: ReportView) -> Figure:
    """The impact ratio where it is the criterion, and otherwise the gap."""
    pairs = view.report.comparisons
    widest = sorted(pairs, key=lambda pair: -abs(pair.risk_difference or 0))[:MOST_STRIPS]
    strips = []
    for column, members in _by_column(view).items():
        if shown := [_strip(view, pair) for pair in members if pair in widest]:
            strips += [Strip(label=f"{column}, against {members[0].reference}"), *shown]
    limit = None if view.needs_outcomes else view.limit
    title, meaning = (
        ("Impact ratio", "Each group's approval rate over its reference's")
        if view.is_ratio
        else ("Gap in approval rates", "The reference's approval rate less each group's")
    )
    return Figure(
        title=title,
        caption=f"{meaning}, with its {level(view.confidence)} interval."
        + " The shaded side is beyond the limit." * bool(limit)
        + cut_note(len(pairs)),
        picture=Strips(strips=strips, limit=limit, in_percent=not view.is_ratio, from_zero=not view.is_ratio),
    )


def _by_column(view: ReportView) -> dict[str, list[Comparison]]:
    columns: dict[str, list[Comparison]] = {}
    for pair in view.report.comparisons:
        columns.setdefault(pair.column, []).append(pair)
    return columns


def _evidence(view: ReportView, pair: Comparison) -> str:
    """How sure it is that the group is approved less often than its reference."""
    if pair.p_value is None or pair.risk_difference is None:
        return "Not measurable"
    risk = 1 - view.confidence
    if pair.p_value >= risk:
        return "No clear gap"
    if pair.risk_difference < 0:
        return "Approved more"
    # Bonferroni. A reference that was not named is the highest group, so any pair might have been the one shown.
    others = sum(each.column == pair.column for each in view.report.comparisons)
    is_named = pair.column in view.report.provenance.spec.get("reference", {})
    chance = pair.p_value * (others if is_named else others * (others + 1) / 2)
    if chance < _CERTAIN and pair.estimator == "counted":
        return "Certain gap"
    return "Likely gap" if chance < risk else "Possible gap"


def _gaps(view: ReportView, pairs: Sequence[Comparison]) -> Iterator[str]:
    widest_first = sorted(pairs, key=lambda pair: -(pair.risk_difference or 0))
    certain, likely = (
        [pair for pair in widest_first if _evidence(view, pair) == words] for words in ("Certain gap", "Likely gap")
    )
    reference = f"{pairs[0].reference} ({percent(pairs[0].reference_selection_rate)})"
    for adverb, members in (("certainly", certain), ("probably", likely)):
        if members:
            named = listed([f"{pair.group} ({percent(pair.selection_rate)})" for pair in members])
            subject = f"The group {named} is" if len(members) == 1 else f"The groups {named} are"
            yield f"{subject} {adverb} approved less often than {reference}."
    if all(pair.risk_difference is None for pair in pairs):
        yield "There are too few rows to compare these groups."
    elif not certain and not likely:
        yield f"No group is shown to be approved less often than {reference}."
    if not view.needs_outcomes and (near := [pair.group for pair in certain if pair.status == "inconclusive"]):
        yield f"For {listed(near)}, the gap is not in doubt, only on which side of the limit it lies."


def _coverage(view: ReportView, column: str, pairs: Sequence[Comparison]) -> Iterator[str]:
    if column not in view.report.data.protected:
        yield "This column is only monitored, so the verdict does not cover it."
    elif small := [pair.group for pair in pairs if not pair.constrained]:
        yield f"Too small to be held to the limit, and not covered by the verdict: {listed(small)}."
    if any(pair.estimator == "linear" for pair in pairs):
        yield (
            "These groups are known only by probability. Their figures are linear estimates, from a regression of the "
            "decisions on the probabilities. They are right if the probabilities are calibrated and, within a group, "
            "decisions are unrelated to them."
        )


def _table(view: ReportView, column: str, pairs: Sequence[Comparison], note: str) -> Table:
    first, inferred = pairs[0], any(pair.estimator == "linear" for pair in pairs)
    headings = ["Group", "Finding", "Rows", "Approved", "Impact ratio", "Gap, in points", "p", "Shortfall", "SMD"]
    headings += ["Weighted gap", "Breaking dependence"] * inferred
    approved = rate(first.reference_selection_rate, first.reference_rows)
    reference = [first.reference, "Reference", f"{first.reference_rows:,}", approved]
    rows = [
        [
            pair.group + " (not covered)" * (not pair.constrained),
            f"{_evidence(view, pair)}; {f'{view.metric.name.lower()} ' * view.needs_outcomes}{_SIDES[pair.status]}",
            f"{pair.rows:,}",
            rate(pair.selection_rate, pair.rows),
            number(pair.impact_ratio, pair.impact_ratio_interval),
            _points(pair.risk_difference),
            p_value(pair.p_value),
            NO_VALUE if pair.shortfall is None else f"{pair.shortfall:,.0f}",
            NO_VALUE if pair.standardised_score_difference is None else f"{pair.standardised_score_difference:z.2f}",
            *[_points(pair.weighted_risk_difference), _points(pair.breaking_dependence)] * inferred,
        ]
        for pair in pairs
    ]
    return Table(
        title=column + " (by probability)" * inferred + " (monitored)" * (column not in view.report.data.protected),
        headings=headings,
        rows=[reference + [""] * (len(headings) - len(reference)), *rows],
        label_columns=2,
        tones=["", *(_tone(view, pair) for pair in pairs)],
        lead=" ".join([*_gaps(view, pairs), *_coverage(view, column, pairs)]),
        note=note,
        is_open=True,
    )


def _tone(view: ReportView, pair: Comparison) -> str:
    if pair.status == "not_met":
        return "not_met"
    return "conditional" if pair.status == "inconclusive" and _evidence(view, pair) == "Certain gap" else ""


def _reading(view: ReportView) -> Iterator[str]:
    pairs = view.report.comparisons
    yield (
        "The gap is the reference's approval rate less the group's, and p the chance of one so wide if the two were "
        "equal. The shortfall is how many more approvals would bring parity. SMD is the reference's mean score less "
        f"the group's, in standard deviations. Brackets hold two-sided {level(view.confidence)} intervals. The limit "
        "is tested on one side, so an interval may reach past a limit that is kept."
    )
    if len(pairs) > 1:
        yield "Each line judges its pair alone, and the verdict judges all that it covers together."
    if any(_evidence(view, pair) == "Possible gap" for pair in pairs):
        yield "A possible gap has a small p, which among so many groups may be chance."
    if view.infers_groups:
        yield (
            "The weighted gap counts each row by its probabilities, which shrinks it toward 0. The true gap need not "
            "lie between the two estimates. The breaking dependence is the rise in the chance of approval, in points, "
            "from a probability of 0 to one of 1 within a true group, at which the pair would break the limit."
        )


def _strip(view: ReportView, pair: Comparison) -> Strip:
    if view.is_ratio:
        value, interval, figure = pair.impact_ratio, pair.impact_ratio_interval, number(pair.impact_ratio)
    else:
        value, interval, figure = pair.risk_difference, pair.risk_difference_interval, percent(pair.risk_difference)
    mark = Mark(value=value, interval=interval, series="model" if pair.constrained else "old")
    note = TOO_FEW if pair.risk_difference is None else "" if pair.constrained else "not covered"
    return Strip(label=pair.group, marks=[mark], figure=figure, note=note)


def _points(gap: float | None) -> str:
    return NO_VALUE if gap is None else signed_points(gap)
