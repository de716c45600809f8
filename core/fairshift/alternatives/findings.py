"""What a search's candidates add up to: which are dominated, which serves best, and what to beware of."""

from collections.abc import Iterator, Sequence

from fairshift.alternatives.candidates import Grid
from fairshift.report import Caution, LabelValue, Record
from fairshift.report.search import Candidate, SearchReport
from fairshift.reporting.reservations import but, reservations_of_candidate
from fairshift.spec import Spec
from fairshift.wording import money

# Approval rates within this of each other count as the same. It is twice a report's, as the rows are fewer.
_SAME_RATE = 0.04
# No lender could act on a difference of two bad rates that is known to no better than 15 points either way.
_WIDEST_CHANGE = 0.3
_REVERSED = "direction_reversed"


class ComparisonDesign(Record):
    """What the candidates are compared on, and with."""

    hold_back: float | None
    rows: int
    positive_label: LabelValue
    incumbent: Candidate | None
    warnings: list[Caution]


def conclude(grid: Grid, design: ComparisonDesign | None, models: Sequence[Candidate]) -> SearchReport:
    """`design` is None, and `models` has the plain one alone, until that is done. Others may be unfinished too."""
    spec = grid.spec
    everyone = [*models, *([design.incumbent] if design and design.incumbent else [])]
    candidates = [
        each.model_copy(
            update={
                "keeps_limit": _is_shown_within(spec, each) and _is_of_use(each) and not _is_refuted(spec, each),
                "dominated": any(_dominates(spec, other, each) for other in everyone),
            }
        )
        for each in everyone
    ]
    running = any(each.status in ("queued", "running") for each in models)
    fair = [each for each in candidates if each.keeps_limit and not running]
    # No lender can defend a model that turns a clear effect round, so any other comes first. One that misses a stricter
    # limit of its own comes late too, since its own report and the gate would speak against it.
    best = min(
        fair,
        key=lambda each: (_REVERSED in each.warning_codes, not each.holds_own_limit, _cost(spec, each)),
        default=None,
    )
    answer = ["The search is still running."] if running else _answer(candidates, best, grid.spec.horizon)
    return SearchReport(
        spec=grid.as_applied(),
        criterion=spec.criterion,
        limit=spec.limit,
        planned=grid.planned * spec.chosen_among,
        positive_label=design and design.positive_label,
        compared_on=design and ("test" if design.hold_back is None else "held_back"),
        compared_rows=design and design.rows,
        candidates=candidates,
        recommended=best and best.number,
        summary=" ".join([*answer, *_extent(design, models)]) if design else "No model has been fitted.",
        warnings=[*(design.warnings if design else []), *_warnings(grid, candidates)],
    )


def _dominates(spec: Spec, one: Candidate, other: Candidate) -> bool:
    if one.bad_rate is None or one.disparity is None or other.bad_rate is None or other.disparity is None:
        return False
    own, others = (_cost(spec, each) if spec.objective == "profit" else each.bad_rate or 0.0 for each in (one, other))
    gap, other_gap = max(one.disparity, 0), max(other.disparity, 0)  # a ratio above 1 is no fairer than 1
    return own <= others and gap <= other_gap and (own < others or gap < other_gap)


def _is_shown_within(spec: Spec, model: Candidate) -> bool:
    """Its bound is within the search's own limit, whichever it was trained to."""
    verdict = model.verdict
    if model.kind == "incumbent" or verdict is None or verdict.bound is None:
        return False
    within = spec.fairness.disparity(verdict.bound) <= spec.limit
    return within and (verdict.status_within_bound or verdict.status) in ("met", "conditional")


def _is_of_use(model: Candidate) -> bool:
    return model.bad_rate is not None and not {"near_constant", "worse_than_random"} & set(model.warning_codes)


def _is_refuted(spec: Spec, model: Candidate) -> bool:
    """The rows of the comparison put its gap beyond the search's limit by more than chance."""
    interval = model.disparity_interval
    return interval is not None and interval[0] > spec.limit


def _cost(spec: Spec, model: Candidate) -> float:
    """What the spec asks to be least. Where the approval rate is free, approving fewer would lower any bad rate."""
    if spec.objective == "profit" and model.profit is not None:
        return -model.profit
    bad_rate, approved = model.bad_rate or 0.0, model.selection_rate or 0.0
    return bad_rate if spec.selection_rate else approved * (spec.cost_ratio * bad_rate - (1 - bad_rate))


def _answer(candidates: list[Candidate], best: Candidate | None, horizon: int | None) -> Iterator[str]:
    if best is None or best.verdict is None or best.bad_rate_range is None:
        yield "No model of any use is shown to keep the limit."
        return
    yield f"Recommended: {best.name}."
    count = sum(each.keeps_limit for each in candidates)
    which = "the only one that is" if count == 1 else f"the best of {count} that are"
    is_assumed = (best.verdict.status_within_bound or best.verdict.status) != "met"
    how = ", under an assumption that the data cannot check" if is_assumed else ""
    yield f"It is {which} shown to keep the limit, allowing for the choice{how}{but(reservations_of_candidate(best))}."
    if not best.holds_own_limit:
        yield f"It is not shown to keep the stricter limit of {best.verdict.limit:g} that it was trained to."
    low, high = best.bad_rate_range
    within = f" within {horizon} months" if horizon else ""
    yield f"It approves {best.selection_rate:.1%}, at a bad rate of {low:.1%} to {high:.1%}{within}."
    if (change := best.bad_rate_over_plain) is not None:
        low, high = change.range or change.interval
        if high - low <= _WIDEST_CHANGE:
            yield f"That is {100 * low:+.1f} to {100 * high:+.1f} points beside the plain model."
    if best.profit_range is not None:
        yield _earnings(*best.profit_range)
    if (old := candidates[-1]).kind == "incumbent" and old.bad_rate is not None:
        yield f"The old policy approves {old.selection_rate:.1%}, at a bad rate of {old.bad_rate:.1%}."
    if _REVERSED in best.warning_codes:
        yield "Like every model that keeps the limit, it turns a clear effect round; leave `monotone` out."


def _earnings(low: float, high: float) -> str:
    if high < 0:
        return f"It loses {money(-high)} to {money(-low)} for each applicant."
    return (
        "It may earn money, or lose it." if low < 0 else f"It earns {money(low)} to {money(high)} for each applicant."
    )


def _extent(design: ComparisonDesign, models: Sequence[Candidate]) -> Iterator[str]:
    done = sum(each.status == "succeeded" for each in models)
    count = f"{done} models were" if done == len(models) else f"{done} of {len(models)} models were"
    rows = "test rows" if design.hold_back is None else "rows that were held back from all of them"
    yield f"{count} fitted, and compared on {design.rows:,} {rows}."
    if design.hold_back is None and design.incumbent:
        yield "The old policy is measured on its own applicants."


def _warnings(grid: Grid, candidates: list[Candidate]) -> Iterator[Caution]:
    if failed := [each for each in candidates if each.kind == "alternative" and each.status in ("failed", "cancelled")]:
        yield Caution.of("search_incomplete", failed=len(failed))
    if refuted := [each for each in candidates if _is_shown_within(grid.spec, each) and _is_refuted(grid.spec, each)]:
        yield Caution.of("verdict_contradicted", names=[each.name for each in refuted])
    rates = [each.selection_rate for each in candidates if each.selection_rate is not None]
    if rates and max(rates) - min(rates) > _SAME_RATE:
        yield Caution.of("approval_rates_differ", rates=rates)
    bases = {each.bad_rate_basis for each in candidates}
    if "training_only" in bases:
        yield Caution.of("population_unknown")
    if "assumed" in bases:
        yield Caution.of("bad_rates_assumed")
    if 1 < sum(each.kind != "incumbent" for each in candidates) < grid.planned:
        yield Caution.of("fewer_dropped")
