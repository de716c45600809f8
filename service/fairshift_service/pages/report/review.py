"""The reviewer's table: attribute by attribute, each group against its reference.

Two questions are kept apart. Is there a gap at all? And on which side of the limit is it? A gap can be certain while
the second is open.
"""

from collections.abc import Iterator, Sequence

from fairshift.report import Comparison
from fairshift_service.pages.report.content import Figure, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import View
from fairshift_service.pages.wording import (
    DIGITS,
    TOO_FEW,
    beside_limit,
    listed,
    number,
    p_value,
    percent,
    rate,
    signed_points,
    written,
)

# A gap is called certain where chance alone would show one like it, anywhere in its table, once in a thousand.
_CERTAIN = 0.001
SIDES = {
    "met": "within the limit",
    "conditional": "within the limit, as assumed",
    "not_met": "beyond the limit",
    "inconclusive": "limit undecided",
}


def review_tables(view: View) -> list[Table]:
    tables = [_table(view, column, pairs) for column, pairs in _by_column(view).items()]
    if tables:
        tables[-1].note = " ".join(_reading(view))
    return tables


def review_figure(view: View) -> Figure:
    """The impact ratio where it is the criterion, and otherwise the gap."""
    pairs = view.comparisons
    widest = sorted(pairs, key=lambda pair: -abs(pair.risk_difference or 0))[:MOST_STRIPS]
    strips = []
    for column, members in _by_column(view).items():
        if shown := [_strip(view, pair) for pair in members if pair in widest]:
            strips += [Strip(f"{column}, against {members[0].reference}"), *shown]
    limit = None if view.criterion.outcomes else view.limit
    is_ratio = view.criterion.is_ratio
    title, meaning = "Gap in approval rates", "The reference's approval rate less each group's"
    if is_ratio:
        title, meaning = "Impact ratio", "Each group's approval rate over its reference's"
    shading = " The shaded side is beyond the limit." if limit else ""
    caption = f"{meaning}, with its {view.level} interval.{shading}{cut_note(len(pairs))}"
    return Strips(title, caption, strips, limit=limit, in_percent=not is_ratio, from_zero=not is_ratio)


def _by_column(view: View) -> dict[str, list[Comparison]]:
    columns: dict[str, list[Comparison]] = {}
    for pair in view.comparisons:
        columns.setdefault(pair.column, []).append(pair)
    return columns


def _evidence(view: View, pair: Comparison) -> str:
    """How sure it is that the group is approved less often than its reference."""
    if pair.p_value is None or pair.risk_difference is None:
        return "Not measurable"
    risk = 1 - view.confidence
    if pair.p_value >= risk:
        return "No clear gap"
    if pair.risk_difference < 0:
        return "Approved more"
    # Bonferroni. A reference that was not named is the highest group, so any pair might have been the one shown.
    others = sum(each.column == pair.column for each in view.comparisons)
    is_named = pair.column in (view.spec.get("reference") or {})
    chance = pair.p_value * (others if is_named else others * (others + 1) / 2)
    if chance < _CERTAIN and pair.estimator == "counted":
        return "Certain gap"
    return "Likely gap" if chance < risk else "Possible gap"


def _gaps(view: View, pairs: Sequence[Comparison]) -> Iterator[str]:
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
    if not view.criterion.outcomes and (near := [pair.group for pair in certain if pair.status == "inconclusive"]):
        yield f"For {listed(near)}, the gap is not in doubt, only on which side of the limit it lies."


def _coverage(view: View, column: str, pairs: Sequence[Comparison]) -> Iterator[str]:
    if column not in view.protected:
        yield "This column is only monitored, so the verdict does not cover it."
    elif small := [pair.group for pair in pairs if not pair.constrained]:
        yield f"Too small to be held to the limit, and not covered by the verdict: {listed(small)}."
    if any(pair.estimator == "linear" for pair in pairs):
        yield (
            "These groups are known only by probability. Their figures are linear estimates, from a regression of the "
            "decisions on the probabilities. They are right if the probabilities are calibrated and, within a group, "
            "decisions are unrelated to them."
        )


def _table(view: View, column: str, pairs: Sequence[Comparison]) -> Table:
    first, title = pairs[0], column
    if any(pair.estimator == "linear" for pair in pairs):
        title += " (by probability)"
    if column not in view.protected:
        title += " (monitored)"
    reference = {"Group": first.reference, "Finding": "Reference", "Rows": f"{first.reference_rows:,}"}
    reference["Approved"] = rate(first.reference_selection_rate, first.reference_rows)
    rows = [reference, *(_cells(view, pair) for pair in pairs)]
    tones = ["", *(_tone(view, pair) for pair in pairs)]
    lead = " ".join([*_gaps(view, pairs), *_coverage(view, column, pairs)])
    return Table.of(title, rows, label_columns=2, tones=tones, lead=lead, is_open=True)


def _cells(view: View, pair: Comparison) -> dict[str, str]:
    metric = f"{view.metric.lower()} " if view.criterion.outcomes else ""
    digits = beside_limit(pair.impact_ratio, view.limit.value) if view.criterion.is_ratio else DIGITS[0]
    row = {
        "Group": pair.group if pair.constrained else f"{pair.group} (not covered)",
        "Finding": f"{_evidence(view, pair)}; {metric}{SIDES[pair.status]}",
        "Rows": f"{pair.rows:,}",
        "Approved": rate(pair.selection_rate, pair.rows),
        "Impact ratio": number(pair.impact_ratio, pair.impact_ratio_interval, digits=digits),
        "Gap, in points": signed_points(pair.risk_difference),
        "p": p_value(pair.p_value),
        "Shortfall": written("{:,.0f}", pair.shortfall),
        "SMD": written("{:z.2f}", pair.standardised_score_difference),
    }
    if pair.estimator == "linear":
        row["Weighted gap"] = signed_points(pair.weighted_risk_difference)
        row["Breaking dependence"] = signed_points(pair.breaking_dependence)
    return row


def _tone(view: View, pair: Comparison) -> str:
    if pair.status == "not_met":
        return "not_met"
    return "conditional" if pair.status == "inconclusive" and _evidence(view, pair) == "Certain gap" else ""


def _reading(view: View) -> Iterator[str]:
    pairs = view.comparisons
    yield (
        "The gap is the reference's approval rate less the group's, and p the chance of one so wide if the two were "
        "equal. The shortfall is how many more approvals would bring parity. SMD is the reference's mean score less "
        f"the group's, in standard deviations. Brackets hold two-sided {view.level} intervals. The limit "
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


def _strip(view: View, pair: Comparison) -> Strip:
    field = "impact_ratio" if view.criterion.is_ratio else "risk_difference"
    mark = Mark(pair[field], pair[f"{field}_interval"], "model" if pair.constrained else "old")
    note = TOO_FEW if pair.risk_difference is None else "" if pair.constrained else "not covered"
    return Strip(pair.group, [mark], note)
