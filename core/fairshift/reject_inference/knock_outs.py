"""Rules that the old policy kept and nobody stated.

No loan has a value that such a rule stops, so no outcome shows its risk, and a model would learn it as harmless. What
shows the rule is the old decisions: applicants with the value were never approved, although their other columns would
often have got them a loan.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fairshift.criteria import PARITY
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.inputs import fit_as_given
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.terms import read_terms
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.characteristics import characteristic_of
from fairshift.features.column import Column
from fairshift.features.encoder import ColumnEncoder
from fairshift.features.levels import MISSING, Factor, Levels
from fairshift.features.rows import stacked
from fairshift.features.terms import KnockOut
from fairshift.features.values import Values, Worded, column_in, joined, numbers_in
from fairshift.numerics.arrays import Bools, Floats, at_most
from fairshift.numerics.disclosure import roundest_number
from fairshift.numerics.logistic import fit_logistic, sigmoid
from fairshift.report import Caution
from fairshift.spec import Range, Rule, Wanted
from fairshift.wording import say

# Among more values, some are never approved by chance or for being few.
_MOST_VALUES = 12
# A rule shows where this many loans were to be expected, and for this share of the applicants, and there were none.
_LEAST_EXPECTED, _LEAST_CHANCE = 20, 0.1
# A few exceptions, up to this share of the applicants, still show nothing of the risk. A lottery of this many does.
_MOST_EXCEPTIONS, _ENOUGH_BY_LOT = 0.002, 20
# The score must be left this share of the applicants to decline, or it could do nothing for fairness.
_LEAST_ROOM = 0.1
_ROWS_TO_FIT = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class _Unapproved:
    """A value, or a tail of a column's amounts, that the old policy all but never approved."""

    name: str
    wanted: Wanted
    rows: Bools
    doubt: Literal["cliff", "blank"] | None = None
    """Why it is only suggested. In a column of many amounts the threshold is known only roughly, and a blank may come
    of having been declined before the column was filled in."""

    @property
    def rule(self) -> Rule:
        wanted = self.wanted[0] if isinstance(self.wanted, list) and len(self.wanted) == 1 else self.wanted
        rule = Rule(name="-", where={self.name: wanted})
        return rule.model_copy(update={"name": say("inferred_rule_name", conditions=rule.in_words())})


def infer_rules(data: TrainingData) -> TrainingData:
    """The same data with the rules that the old decisions show, and a warning about each."""
    everyone, spec = data.population, data.spec
    if everyone is None or not spec.infer_rules or "infer_rules" in spec.unread():
        return data
    # The rows are all applicants, followed by the loans if those cannot be told among them.
    apart, loans = everyone.approved is None, data.train
    approved = np.arange(len(everyone) + len(loans)) >= len(everyone) if apart else np.asarray(everyone.approved)
    is_open = np.append(~everyone.rows.ruled_out, np.ones(len(approved) - len(everyone), bool))
    if not (found := [each for each in _unapproved(data, approved) if (each.rows & is_open).sum() >= _LEAST_EXPECTED]):
        return _applied(data, [])
    parts = [everyone.rows, loans.rows] if apart else [everyone.with_old_score()]
    rest = np.flatnonzero(is_open & ~np.logical_or.reduce([each.rows for each in found]))
    others = at_most(rest, _ROWS_TO_FIT, np.random.default_rng(spec.seed))
    if not approved[others].any():
        return data
    fit = fit_logistic(stacked(parts, others).matrix, approved[others])
    margins = np.concatenate([fit.margins(part.matrix) for part in parts])
    # Where the loans stand beside all applicants, the odds of being one are the loans to expect for each applicant.
    expected, usual = (
        (np.exp(np.minimum(margins, 0)), min(len(loans) / len(everyone), 1)) if apart else (sigmoid(margins), 1.0)
    )
    shown: list[_Unapproved] = []
    for each in sorted(found, key=lambda each: (bool(each.doubt), -expected @ each.rows)):
        own = expected[each.rows & is_open & ~approved]
        if own.sum() >= max(_LEAST_EXPECTED, _LEAST_CHANCE * usual * len(own)):
            shown.append(each)
            is_open &= ~each.rows
    by_lot = np.zeros(len(approved), bool) if everyone.by_lot is None else everyone.by_lot & everyone.known
    tried = [each for each in shown if np.count_nonzero(each.rows & by_lot) >= _ENOUGH_BY_LOT]
    return _applied(_lifted(data, _joined(tried), by_lot), _joined([each for each in shown if each not in tried]))


def _lifted(data: TrainingData, tried: list[_Unapproved], by_lot: Bools) -> TrainingData:
    """Where a lot has shown a value's risk, the model learns that in place of a rule."""
    if not tried:
        return data
    everyone = data.applicants
    cautions = [
        Caution.of(
            "rule_tried_by_lot",
            column=each.name,
            bad_rate=1 - np.average(everyone.labels[own], weights=everyone.relative_weights[own]),
            **_about(each, everyone),
        )
        for each in tried
        if not each.doubt and (own := each.rows & by_lot).any()
    ]
    population = replace(everyone, past_rule=np.logical_or.reduce([each.rows for each in tried]))
    return replace(data, population=population, cautions=data.cautions + cautions)


def _unapproved(data: TrainingData, approved: Bools) -> Iterator[_Unapproved]:
    everyone, frame = data.applicants, data.applicants_frame
    for column in data.encoder.columns:
        if column.type == "date" or column.name == data.spec.incumbent_score or characteristic_of(column.name, {}):
            continue
        read = ColumnEncoder(column).read
        values = read(column_in(frame, column.name, field=column.name, table=TRAINING))
        if len(approved) > len(everyone):
            values = joined(values, read(data.column(column.name)))
        # To a rule, a number is a code only if it was declared one.
        declared = fit_as_given(data.frame[column.name], data.spec, data.rules, column).codes if column.codes else []
        for each in _values(column, declared, values, approved):
            if np.count_nonzero(each.rows & approved) <= _MOST_EXCEPTIONS * each.rows.sum():
                yield each


def _values(column: Column, declared: list[float], values: Values, approved: Bools) -> Iterator[_Unapproved]:
    """The tails of a number column, and each value of a column with few."""
    name, texts, is_blank = column.name, values.words if isinstance(values, Worded) else values, np.ones(1, bool)
    if not isinstance(values, Factor):
        numbers = numbers_in(values)
        distinct, is_blank = np.unique(numbers[~np.isnan(numbers)]), np.isnan(numbers)
        is_cliff = len(distinct) > _MOST_VALUES
        amounts = np.where(np.isin(numbers, column.codes if is_cliff else declared), np.nan, numbers)
        yield from _tails(name, amounts, approved, is_cliff=is_cliff)
        for number in (np.intersect1d(distinct, column.codes) if is_cliff else distinct).tolist():
            yield _Unapproved(
                name=name, wanted=[int(number) if number.is_integer() else number], rows=numbers == number
            )
    if isinstance(texts, Factor):
        named = [text for text, rows in texts.counts.items() if rows >= _LEAST_EXPECTED]
        codes = Levels(named).codes(texts)
        for code, text in enumerate(named if len(texts.counts) <= _MOST_VALUES else []):
            yield _Unapproved(name=name, wanted=[text], rows=codes == code)
        is_blank = is_blank & (codes == MISSING)
    yield _Unapproved(name=name, wanted=None, rows=is_blank, doubt="blank")


def _tails(name: str, amounts: Floats, approved: Bools, *, is_cliff: bool) -> Iterator[_Unapproved]:
    has_one = ~np.isnan(amounts)
    _, index, counts = np.unique(amounts[has_one], return_inverse=True, return_counts=True)
    ranked, loans = np.sort(amounts[has_one]), np.bincount(index, approved[has_one])
    for side, inward in ("max", slice(None)), ("min", slice(None, None, -1)):
        rows = counts[inward].cumsum()
        size = rows[loans[inward].cumsum() <= _MOST_EXCEPTIONS * rows].max(initial=0)
        if _LEAST_EXPECTED <= size <= len(ranked) - _LEAST_EXPECTED:
            end = size if side == "max" else len(ranked) - size
            # A round number with several rows on each side of it, so that it is nobody's own.
            low, high = ranked[[end - _LEAST_EXPECTED, end + _LEAST_EXPECTED - 1]].tolist()
            edge = roundest_number(math.nextafter(low, -math.inf) if is_cliff else low, high)
            at = ranked[end] if is_cliff else edge
            own = amounts < at if side == "max" else amounts >= at
            yield _Unapproved(name=name, wanted=Range(**{side: edge}), rows=own, doubt="cliff" if is_cliff else None)


def _joined(shown: list[_Unapproved]) -> list[_Unapproved]:
    """A column's values make one rule."""
    found: dict[tuple[str, int], _Unapproved] = {}
    for place, each in enumerate(shown):
        key = each.name, -1 if isinstance(each.wanted, list) else place
        if (first := found.get(key)) and isinstance(first.wanted, list) and isinstance(each.wanted, list):
            found[key] = replace(first, wanted=first.wanted + each.wanted, rows=first.rows | each.rows)
        else:
            found[key] = each
    return list(found.values())


def _applied(data: TrainingData, shown: list[_Unapproved]) -> TrainingData:
    """A rule that would by itself break the limit, or leave the score no room, is put to the user instead."""
    spec, everyone, rules, cautions = data.spec, data.applicants, list[KnockOut](), []
    criterion, weights = PARITY if spec.fairness.outcomes else spec.fairness, everyone.relative_weights
    measure = (
        FairnessMeasure(criterion, data.groups.membership(everyone), weights=weights)
        if shown and everyone.has_groups
        else None
    )
    stopped = np.zeros(len(everyone), bool)
    for each in shown:
        rule, rows, about = each.rule, each.rows[: len(everyone)], _about(each, everyone)
        together = stopped | rows
        gap = max(measure.compare(~own).disparity() or 0.0 for own in (rows, together)) if measure else 0.0
        left = np.average(~(together | everyone.rows.ruled_out), weights=weights)
        if doubt := "apart" if everyone.approved is None else each.doubt:
            cautions.append(Caution.of("rule_suggested", column=each.name, doubt=doubt, **about))
        elif gap > spec.limit or left < (spec.selection_rate or 0) + _LEAST_ROOM:
            cautions.append(
                Caution.of("rule_not_applied", column=each.name, gap=gap if gap > spec.limit else None, **about)
            )
        else:
            stopped = together
            rules.append(KnockOut(name=rule.name, where=rule.where, inferred=True))
            cautions.append(Caution.of("rule_inferred", column=each.name, **about))
    # That no loan shows what a column does is said already, or does not matter, where a rule is on it.
    ruled = {name for rule in (*spec.rules, *rules) for name in rule.where}
    earlier = [each for each in data.cautions if each.code != "constant_column" or each.column not in ruled]
    return replace(read_terms(data, rules) if rules else data, cautions=earlier + cautions)


def _about(found: _Unapproved, everyone: Evidence) -> dict[str, Any]:
    """What every warning about a rule says."""
    rows = found.rows[: len(everyone)]
    return {
        "conditions": found.rule.in_words(),
        "rows": rows.sum(),
        "by_lot": 0 if everyone.by_lot is None else np.count_nonzero(rows & everyone.by_lot & everyone.known),
        "written": json.dumps(found.rule.model_dump(exclude_defaults=True), ensure_ascii=False),
    }
