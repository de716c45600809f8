"""What a search's candidates add up to: which are dominated, which serves best, and what to beware of."""

from collections.abc import Iterator, Sequence

from fairshift.alternatives.candidates import Grid
from fairshift.report import Caution, LabelValue, Record
from fairshift.report.search import Candidate, SearchReport
from fairshift.spec import Spec

# Approval rates within this of each other count as the same. It is twice a report's, as the rows are fewer.
_SAME_RATE = 0.04
_LIMIT_DECIMALS = 10  # so that 1 − 0.8 is 0.2
_UNFINISHED = "queued", "running"


class Setting(Record):
    """What the candidates are compared on, and with."""

    hold_back: float | None
    rows: int
    positive_label: LabelValue
    incumbent: Candidate | None
    warnings: list[Caution]


def conclude(grid: Grid, setting: Setting | None, models: Sequence[Candidate]) -> SearchReport:
    """`setting` is None, and `models` has the plain one alone, until that is done. Others may be unfinished too."""
    spec = grid.spec
    everyone = [*models, *([setting.incumbent] if setting and setting.incumbent else [])]
    candidates = [
        each.model_copy(update={"dominated": any(_dominates(other, each) for other in everyone)}) for each in everyone
    ]
    fair = [each for each in models if _keeps_limit(spec, each)]
    best = min(fair, key=lambda each: ("direction_reversed" in each.warning_codes, _cost(spec, each)), default=None)
    if any(each.status in _UNFINISHED for each in models):
        best = None
    return SearchReport(
        spec=grid.as_applied(),
        criterion=spec.criterion,
        limit=round(1 - spec.min_ratio, _LIMIT_DECIMALS) if spec.criterion == "impact_ratio" else spec.tolerance,
        planned=grid.planned * spec.chosen_among,
        positive_label=setting and setting.positive_label,
        compared_on=setting and ("test" if setting.hold_back is None else "held_back"),
        compared_rows=setting and setting.rows,
        candidates=candidates,
        recommended=best and best.number,
        summary=" ".join(_summary(grid, setting, models, fair, best)),
        warnings=[*(setting.warnings if setting else []), *_warnings(grid, candidates)],
    )


def _dominates(one: Candidate, other: Candidate) -> bool:
    if one.bad_rate is None or one.disparity is None or other.bad_rate is None or other.disparity is None:
        return False
    no_worse = one.bad_rate <= other.bad_rate and one.disparity <= other.disparity
    return no_worse and (one.bad_rate < other.bad_rate or one.disparity < other.disparity)


def _keeps_limit(spec: Spec, model: Candidate) -> bool:
    """Its bound is within the search's own limit, whichever it was trained to, and it is of some use."""
    verdict = model.verdict
    if verdict is None or verdict.bound is None or verdict.status not in ("met", "conditional"):
        return False
    within = verdict.bound >= spec.min_ratio if spec.criterion == "impact_ratio" else verdict.bound <= spec.tolerance
    return within and model.bad_rate is not None and "near_constant" not in model.warning_codes


def _cost(spec: Spec, model: Candidate) -> float:
    """What the spec asks to be least. Where the approval rate is free, approving fewer would lower any bad rate."""
    bad_rate, approved = model.bad_rate or 0.0, model.selection_rate or 0.0
    return bad_rate if spec.selection_rate else approved * (spec.cost_ratio * bad_rate - (1 - bad_rate))


def _summary(
    grid: Grid, setting: Setting | None, models: Sequence[Candidate], fair: list[Candidate], best: Candidate | None
) -> Iterator[str]:
    if setting is None:
        yield "No model has been fitted."
        return
    done = sum(each.status == "succeeded" for each in models)
    count = f"{done} models were" if done == len(models) else f"{done} of {len(models)} models were"
    rows = "test rows" if setting.hold_back is None else "rows that were held back from all of them"
    yield f"{count} fitted, and compared on {setting.rows:,} {rows}."
    if any(each.status in _UNFINISHED for each in models):
        yield "The search is still running."
        return
    if setting.hold_back is None and setting.incumbent:
        yield "The old policy is measured on its own applicants."
    if best is None or best.verdict is None or best.bad_rate_range is None:
        yield "No model of any use is shown to keep the limit."
        return
    how = "" if best.verdict.status == "met" else ", under an assumption that the data cannot check"
    verb = "is" if len(fair) == 1 else "are"
    yield f"Allowing for the choice among them, {len(fair)} {verb} shown to keep the limit{how}."
    low, high = best.bad_rate_range
    yield (
        f"Recommended: {best.name}. It approves {best.selection_rate:.1%} of these rows, at a bad rate of {low:.1%} to "
        f"{high:.1%}."
    )
    if (change := best.bad_rate_over_plain) is not None:
        low, high = change.range or change.interval
        yield f"That is {100 * low:+.1f} to {100 * high:+.1f} points beside the plain model."


def _warnings(grid: Grid, candidates: list[Candidate]) -> Iterator[Caution]:
    if failed := [each for each in candidates if each.kind == "alternative" and each.status in ("failed", "cancelled")]:
        message = f"{len(failed)} of the alternatives failed or were cancelled, so the search is incomplete."
        yield Caution(code="search_incomplete", message=message, remedy="Each one's status and error say why.")
    rates = [each.selection_rate for each in candidates if each.selection_rate is not None]
    if rates and max(rates) - min(rates) > _SAME_RATE:
        yield Caution(
            code="approval_rates_differ",
            message=f"The candidates approve from {min(rates):.0%} to {max(rates):.0%}, and approving fewer lowers a "
            "bad rate. One may be dominated for that alone.",
            remedy="Set selection_rate, to the old policy's if there is one, to compare them at one rate.",
        )
    bases = {each.bad_rate_basis for each in candidates}
    if "training_only" in bases:
        message = "Nothing is known of the population. The bad rates and gaps are those of rows like the training rows."
        yield Caution(code="population_unknown", message=message, remedy="Give population rows, or every applicant.")
    if "assumed" in bases:
        yield Caution(
            code="bad_rates_assumed",
            message="The bad rates, and so their order, rest on an assumption about applicants who have no outcome.",
            remedy="Quote the ranges. Random approvals, or a test set of the population, would replace the assumption.",
        )
    tried = sum(each.kind != "incumbent" for each in candidates)
    if 1 < tried < grid.planned:
        message = "Fewer inputs widen the plain model's gap than search.drop_features asked for, so fewer were dropped."
        yield Caution(code="fewer_dropped", message=message)
