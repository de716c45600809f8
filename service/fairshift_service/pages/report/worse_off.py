"""The first screen's answer on who is worse off: the groups beyond the limit, whether or not the verdict covers them,
and those that are approved less often than before."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

from fairshift.report import Caution, GroupMetrics, Metrics
from fairshift_service.pages.report.content import Answer, Table
from fairshift_service.pages.report.view import MODELS, AuditView, ReportView, View
from fairshift_service.pages.wording import (
    against,
    clipped,
    counted,
    number,
    percent,
    remarks,
    short,
    signed_points,
    width,
)

# The lines of each table that one page has room for. A note names the next groups, and the sections have all.
_MOST_LINES = 4
# Characters of a group's name: two lines of its column; and of the names in a table's note.
_LONGEST_GROUP, _LONGEST_NOTE = 45, 110
# Characters of a warning that stands in for lines of a table.
_LONGEST_WARNING = 260
# A smaller fall in a group's approval rate is left to the sections.
_NOTABLE_FALL = 0.01


class _Behind(NamedTuple):
    """A group that is measured beyond the limit."""

    group: Mapping[str, str | None]
    rate: float | None
    reference: str
    reference_rate: float | None
    ratio: float | None
    is_sure: bool
    """Chance does not explain its being beyond the limit."""
    coverage: str = ""


class _Fall(NamedTuple):
    group: Mapping[str, str | None]
    before: float
    after: float


_Line = TypeVar("_Line", _Behind, _Fall)


def worse_off(view: ReportView | AuditView) -> Answer:
    behind = [*_of_pairs(view), *_of_groups(view, view.verdict_rows.metrics)]
    claims, details, tables = [_on_the_limit(view, behind)], [*_context(view, behind)], _behind_table(view, behind)
    if isinstance(view, ReportView) and (compared := _before_and_after(view)):
        name, before, after = compared
        falls = _falls(before, after)
        less = "less often" if falls else "less often, by a point or more,"
        claims.append(f"{_groups_are(len(falls))} approved {less} than by the {name.lower()}.")
        tables += _falls_table(name, falls)
        if swaps := view.report.swap_set:
            details.append(
                f"It would decline {counted(swaps.swapped_out.rows, 'applicant')} whom the old policy approved, and "
                f"approve {swaps.swapped_in.rows:,} whom it declined."
            )
    return Answer(" ".join(claims), " ".join(details), tables=tables, id="worse-off", topic="Who is worse off?")


def beyond_the_limit(view: View) -> list[Table]:
    """For decisions of which only the comparisons are known."""
    return _behind_table(view, list(_of_pairs(view)))


def _of_pairs(view: View) -> Iterator[_Behind]:
    for pair in view.comparisons:
        is_sure = view.is_failing(pair)
        if is_sure or (pair.status == "inconclusive" and view.is_beyond(view.gap_of(pair))):
            coverage = "" if pair.constrained else "small" if pair.column in view.protected else "monitored"
            against_reference = pair.reference, pair.reference_selection_rate, pair.impact_ratio
            yield _Behind({pair.column: pair.group}, pair.selection_rate, *against_reference, is_sure, coverage)


def _of_groups(view: View, metrics: Metrics) -> Iterator[_Behind]:
    """The verdict's own groups, where no comparison has them: crossed ones, and those of a report of format 1."""
    estimate = view.verdict.estimate
    if (view.comparisons and not view.is_crossed) or view.criterion.outcomes or estimate is None:
        return
    if not view.is_beyond(view.criterion.disparity(estimate)):
        return
    rates = [(each, rate) for each in _known(metrics.groups) if (rate := each.selection_rate) is not None]
    for each, rate in rates:
        if (ratio := each.impact_ratio) is None:
            continue
        # The ratio tells which group it was held against.
        wanted = rate / ratio if ratio else 1.0
        reference, held_against = min(rates, key=lambda other: abs(other[1] - wanted))
        scale = 1.0 if view.criterion.is_ratio else held_against
        if view.is_beyond(scale * (1 - ratio)):
            at_best = each.impact_ratio_interval[1] if each.impact_ratio_interval else 1.0
            is_sure = view.verdict.status == "not_met" and view.is_beyond(scale * (1 - at_best))
            yield _Behind(each.group, rate, _name(reference.group), held_against, ratio, is_sure)


def _on_the_limit(view: View, behind: Sequence[_Behind]) -> str:
    sure = sum(each.is_sure for each in behind)
    maybe = len(behind) - sure
    if sure:
        return f"{_groups_are(sure)} beyond the limit{f', and {maybe:,} more may be' if maybe else ''}."
    if view.verdict.status == "not_met":
        return "The limit is broken, though no one group is shown to be beyond it."
    if "group_beyond_limit" in view.warning_codes:
        return "A gap that the verdict does not cover is beyond the limit."
    if maybe:
        return f"{counted(maybe, 'group')} may be beyond the limit."
    if "group_may_be_beyond_limit" in view.warning_codes:
        return "A gap that the verdict does not cover may be beyond the limit."
    if view.verdict.estimate is None:
        return "The groups could not be held against the limit."
    where = "On the sample, no" if view.verdict.basis == "training_only" else "No"
    return f"{where} group is shown to be beyond the limit."


def _context(view: ReportView | AuditView, behind: Sequence[_Behind]) -> Iterator[str]:
    if view.verdict.basis not in ("population", "inferred_outcomes"):
        yield f"Measured on the {view.verdict_rows.name.lower()}."
    pairs = [each for each in view.comparisons if each.impact_ratio is not None and each.impact_ratio < 1]
    if view.criterion.outcomes:
        yield f"The limit is on {view.criterion.phrase}, and the figures here are approval rates."
    if unlisted := _unlisted(view, behind):
        yield clipped(unlisted.message, _LONGEST_WARNING)
    # Such a limit can be kept while a group is approved far less often.
    if pairs and (view.criterion.outcomes or not (behind or unlisted)):
        last = min(pairs, key=lambda pair: pair.impact_ratio or 0)
        name = _name({last.column: last.group})
        opening = "Taking each column alone, the" if view.is_crossed else "The"
        yield (
            f"{opening} lowest impact ratio is {_ratio(view, last.impact_ratio)} ({name}), with "
            f"{percent(last.selection_rate)} approved against {percent(last.reference_selection_rate)} "
            f"({short(last.reference)})."
        )
    yield from _references_behind(view)
    crossed = view.selection_rate_rows.metrics.crossed
    if crossed and crossed.disparity_interval and view.is_beyond(crossed.disparity_interval[0]):
        yield "Some combinations of the groups, which the verdict does not cover, are beyond it: see “Crossed groups”."


def _unlisted(view: View, behind: Sequence[_Behind]) -> Caution | None:
    """The warning of a gap that no line of the table has: that of a small crossed group, or of one far ahead."""
    found = next((each for each in view.warnings if each.code == "group_beyond_limit"), None)
    is_listed = any(each.is_sure and each.coverage for each in behind)
    return None if is_listed and not (view.is_crossed and view.verdict.not_covered) else found


def _references_behind(view: View) -> Iterator[str]:
    """A named reference is held to no limit, so one that is itself far behind would otherwise go unseen."""
    turned = [
        (pair.reference_selection_rate / pair.selection_rate, pair)
        for pair in view.comparisons
        if pair.constrained and pair.selection_rate and pair.reference_selection_rate is not None
        if pair.risk_difference_interval and pair.risk_difference_interval[1] < 0
    ]
    if turned and not view.criterion.outcomes:
        ratio, pair = min(turned, key=lambda each: each[0])
        if view.is_beyond(1 - ratio if view.criterion.is_ratio else -(pair.risk_difference or 0)):
            yield (
                f"The reference ({_name({pair.column: pair.reference})}) is itself behind, which is not limited: "
                f"{percent(pair.reference_selection_rate)} approved against {percent(pair.selection_rate)} "
                f"({short(pair.group)})."
            )


def _behind_table(view: View, behind: Sequence[_Behind]) -> list[Table]:
    if not behind:
        return []
    widest = sorted(behind, key=lambda each: each.ratio or 0)
    ranked = [each for sure in (True, False) for each in _in_turns([one for one in widest if one.is_sure == sure])]

    def cells(each: _Behind) -> list[str]:
        about = remarks({each.coverage: each.coverage, "limit undecided": not each.is_sure})
        reference = f"{percent(each.reference_rate)} ({short(each.reference)})"
        name = _name(each.group) + (f" ({about})" if about else "")
        return [name, percent(each.rate), reference, _ratio(view, each.ratio)]

    shown, headings = ranked[:_MOST_LINES], ["Group", "Approved", "Against", "Impact ratio"]
    tones = ["not_met" if each.is_sure else "conditional" for each in shown]
    return [Table("Beyond the limit", headings, list(map(cells, shown)), tones=tones, note=_others(ranked))]


def _ratio(view: View, ratio: float | None) -> str:
    return against(ratio, view.limit.value) if view.criterion.is_ratio else number(ratio)


def _before_and_after(view: ReportView) -> tuple[str, Metrics, Metrics] | None:
    report, models = view.report, view.selection_rate_rows.models
    if report.incumbent and report.population and report.population.groups:
        return MODELS["old"], report.incumbent, report.population
    return (MODELS["plain"], models["plain"], models["model"]) if "plain" in models and models["model"].groups else None


def _falls(before: Metrics, after: Metrics) -> list[_Fall]:
    """The largest first, of the verdict's groups and of each protected or monitored column alone."""

    def rates(metrics: Metrics) -> dict[tuple[tuple[str, str | None], ...], float]:
        groups = _known([each for gaps in (metrics, *metrics.by_column) for each in gaps.groups])
        return {tuple(each.group.items()): each.selection_rate for each in groups if each.selection_rate is not None}

    old = rates(before)
    falls = [_Fall(dict(group), old[group], rate) for group, rate in rates(after).items() if group in old]
    notable = [each for each in falls if each.before - each.after >= _NOTABLE_FALL]
    return sorted(notable, key=lambda each: each.after - each.before)


def _falls_table(name: str, falls: Sequence[_Fall]) -> list[Table]:
    ranked = _in_turns(falls)
    rows = [
        [_name(each.group), percent(each.after), percent(each.before), signed_points(each.after - each.before)]
        for each in ranked[:_MOST_LINES]
    ]
    headings = ["Group", MODELS["model"], name, "Points"]
    return [Table("Approved less often", headings, rows, note=_others(ranked))] if rows else []


def _in_turns(lines: Sequence[_Line]) -> list[_Line]:
    """Each column's first before any column's second, so that one with many groups cannot crowd out another."""
    seen: Counter[tuple[str, ...]] = Counter()
    turns = []
    for each in lines:
        seen[tuple(each.group)] += 1
        turns.append(seen[tuple(each.group)])
    return [each for _, each in sorted(zip(turns, lines, strict=True), key=lambda pair: pair[0])]


def _others(ranked: Sequence[_Behind | _Fall]) -> str:
    others = [_name(each.group) for each in ranked[_MOST_LINES:]]
    named = sum(end <= _LONGEST_NOTE for end in accumulate(width(f"{name}; ") for name in others))
    more = [f"and {len(others) - named:,} more"] if others[named:] else []
    return f"Also {'; '.join([*others[:named], *more])}." if others else ""


def _known(groups: Sequence[GroupMetrics]) -> list[GroupMetrics]:
    return [each for each in groups if None not in each.group.values()]


def _name(group: Mapping[str, str | None]) -> str:
    """With its column, which gives way first: values such as "Other" or "62 and over" mean little alone."""
    values = clipped(" · ".join(map(str, group.values())), _LONGEST_GROUP * 2 // 3)
    return f"{clipped(' × '.join(group), _LONGEST_GROUP - width(values))}: {values}"


def _groups_are(count: int) -> str:
    return "No group is" if not count else "1 group is" if count == 1 else f"{count:,} groups are"
