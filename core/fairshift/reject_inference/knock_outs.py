"""Rules that the old policy kept and nobody stated.

No loan has a value that such a rule stops, so no outcome shows its risk, and a model would learn it as harmless. What
shows the rule is the old decisions: applicants with the value were never approved, although their other columns would
often have got them a loan.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshift.criteria import PARITY
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.terms import read_terms
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.characteristics import characteristic_of
from fairshift.features.column import Column
from fairshift.features.encoder import ColumnEncoder
from fairshift.features.levels import Factor, Levels
from fairshift.features.terms import KnockOut
from fairshift.features.values import Values, column_in, joined, numbers_in
from fairshift.numerics.arrays import Bools, Floats, at_most
from fairshift.numerics.disclosure import LEAST_ROWS, roundest_number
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


@dataclass(frozen=True, kw_only=True)
class _Unapproved:
    """A value, or a tail of a column's amounts, that the old policy all but never approved."""

    name: str
    wanted: Wanted
    rows: Bools
    is_cliff: bool = False
    """In a column of many amounts, where the threshold is only known roughly."""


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
    matrix = (
        sparse.vstack([everyone.rows.matrix, loans.rows.matrix], format="csr")
        if apart
        else everyone.with_old_score().matrix
    )
    rest = np.flatnonzero(is_open & ~np.logical_or.reduce([each.rows for each in found]))
    others = at_most(rest, _ROWS_TO_FIT, np.random.default_rng(spec.seed))
    if not approved[others].any():
        return data
    margins = fit_logistic(matrix[others], approved[others]).margins(matrix)
    # Where the loans stand beside all applicants, the odds of being one are the loans to expect for each applicant.
    expected, usual = (
        (np.exp(np.minimum(margins, 0)), min(len(loans) / len(everyone), 1)) if apart else (sigmoid(margins), 1.0)
    )
    shown: list[_Unapproved] = []
    for each in sorted(found, key=lambda each: (each.is_cliff, -expected @ each.rows)):
        own = expected[each.rows & is_open & ~approved]
        if own.sum() >= max(_LEAST_EXPECTED, _LEAST_CHANCE * usual * len(own)):
            shown.append(each)
            is_open &= ~each.rows
    return _applied(data, _joined(shown))


def _unapproved(data: TrainingData, approved: Bools) -> Iterator[_Unapproved]:
    everyone, frame = data.applicants, data.applicants_frame
    by_lot = np.zeros(len(approved), bool) if everyone.by_lot is None else everyone.by_lot
    for column in data.encoder.columns:
        if column.type == "date" or column.name == data.spec.incumbent_score or characteristic_of(column.name, {}):
            continue
        read = ColumnEncoder(column).read
        values = read(column_in(frame, column.name, field=column.name, table=TRAINING))
        if len(approved) > len(everyone):
            values = joined(values, read(data.column(column.name)))
        for each in _values(column, values, approved):
            exceptions = np.count_nonzero(each.rows & approved)
            if exceptions <= _MOST_EXCEPTIONS * each.rows.sum() and (each.rows & by_lot).sum() < _ENOUGH_BY_LOT:
                yield each


def _values(column: Column, values: Values, approved: Bools) -> Iterator[_Unapproved]:
    name = column.name
    if isinstance(values, Factor):
        texts = [text for text, rows in values.counts.items() if rows >= LEAST_ROWS]
        codes = Levels(texts).codes(values)
        for code, text in enumerate([None, *texts] if len(texts) <= _MOST_VALUES else [None], -1):
            yield _Unapproved(name=name, wanted=[text], rows=codes == code)
        return
    numbers = numbers_in(values)
    if not column.words:
        yield _Unapproved(name=name, wanted=[None], rows=np.isnan(numbers))
    amounts: Floats = np.where(np.isin(numbers, column.codes), np.nan, numbers)
    ranked = np.sort(amounts[~np.isnan(amounts)])
    of_loans, is_cliff = amounts[approved & ~np.isnan(amounts)], np.count_nonzero(np.diff(ranked)) >= _MOST_VALUES
    if not len(of_loans):
        return
    for side, end in (
        ("min", ranked.searchsorted(of_loans.max(), "right")),
        ("max", ranked.searchsorted(of_loans.min())),
    ):
        if LEAST_ROWS <= end <= len(ranked) - LEAST_ROWS:
            # A round number with several rows on each side of it, so that it is nobody's own.
            edge = roundest_number(
                ranked[end - LEAST_ROWS] - is_cliff * np.spacing(abs(ranked[end - LEAST_ROWS])),
                ranked[end + LEAST_ROWS - 1],
            )
            rows = amounts > of_loans.max() if side == "min" else amounts < of_loans.min()
            yield _Unapproved(name=name, wanted=Range(**{side: edge}), rows=rows, is_cliff=bool(is_cliff))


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
        wanted = each.wanted[0] if isinstance(each.wanted, list) and len(each.wanted) == 1 else each.wanted
        rule = Rule(name="-", where={each.name: wanted})
        rule = rule.model_copy(update={"name": say("inferred_rule_name", conditions=rule.in_words())})
        rows = each.rows[: len(everyone)]
        together = stopped | rows
        gap = max(measure.compare(~own).disparity() or 0.0 for own in (rows, together)) if measure else 0.0
        left = np.average(~(together | everyone.rows.ruled_out), weights=weights)
        written = json.dumps(rule.model_dump(exclude_defaults=True), ensure_ascii=False)
        about = {"conditions": rule.in_words(), "rows": rows.sum(), "written": written}
        if each.is_cliff:
            cautions.append(Caution.of("rule_suggested", column=each.name, **about))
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
