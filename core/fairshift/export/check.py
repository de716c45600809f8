"""Made-up applicants with the library's answers, on which a user can try an export in their own engine.

Every cell is worked out from the model file, or drawn at random. So the rows tell no more of the training data than
that file does.
"""

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle, zip_longest
from random import Random
from typing import Any

from fairshift.errors import InputError
from fairshift.export.inputs import Input
from fairshift.features.terms import Condition
from fairshift.policy.policy import Policy
from fairshift.policy.trees import TreeEnsemble
from fairshift.report import LabelValue
from fairshift.tables.dates import date_of, day_number

TOLERANCE = 1e-8
"""For a score or a risk. Sums in another order differ by far less, and single precision by more."""
# The rows stand in a query, which must stay short. In a wide model each row tries several columns at once.
_ROWS, _MOST_CELLS = (60, 240), 5_000
# Of one column's categories, and of its edges.
_MOST_TRIED = 8
# Ordinary amounts lie this many standard deviations from the mean. They have more digits than a lender's figures do.
_DEVIATIONS, _DIGITS = 2, 8
# The model knows nothing of the size of a column that only rules or money read.
_ANY_AMOUNT = 1.0, 10_000.0
# An edge is tried from this far below, relatively, which single precision does not tell from the edge.
_NEAR = 1e-9
_DAYS = day_number(date.min), day_number(date.max)
_UNSEEN = "Made-up välue"
_BLANK_TEXTS = "", " ", "N/A", "NaN"
# The library refuses each of these, and some database makes a number or a date of it.
_UNREADABLE = {
    "number": ("-nan", "inf", "-Infinity", "1e999", "1_000", "0x10", "12o0", "1.2.3"),
    "date": ("2023-02-29", "0000-00-00", "2024-01-01 x", "infinity"),
}

Cell = str | float | bool | date | None


@dataclass(frozen=True, kw_only=True)
class Case:
    cells: dict[str, Cell]
    answers: dict[str, LabelValue | None]
    """All None for a row that the library refuses."""


class MadeUp:
    """`inputs` are the score's and then the terms'. `score` is `Model.score_records`."""

    def __init__(
        self, policy: Policy, inputs: Sequence[Input], score: Callable[[Sequence[Mapping[str, Any]]], Any]
    ) -> None:
        self._policy, self._all, self._score, self._random = policy, inputs, score, Random(0)
        by_name: dict[str, Input] = {}
        self.inputs = [given for given in inputs if by_name.setdefault(given.name, given) is given]
        """Each column once."""
        self._most_rows = min(max(_MOST_CELLS // len(self.inputs), _ROWS[0]), _ROWS[1])
        self._answers = ["prediction", "score", "risk"]
        self._answers += ["points"] if policy.scorecard else []
        self._answers += ["rule"] if policy.terms.rules else []
        tried = [list(self._awkward(given)) for given in inputs]
        changes = [*self._meeting_rules(), *(each for turn in zip_longest(*tried) for each in turn if each)]
        rows = [self._ordinary() for _ in range(min(max(len(changes), _ROWS[0]), self._most_rows))]
        for row, change in zip(cycle(rows), changes):
            # A cell that is refused, such as a blank gain, would hide the row's others.
            if len(rows) >= len(changes) or self._case(row | change).answers["score"] is not None:
                row |= change
        self.cases = list(map(self._case, rows))
        """Rows whose numbers and dates have their own types."""

    def text_cases(self) -> list[Case]:
        """Further rows, with awkward text where a number or a date belongs."""
        changes = []
        for kind, unreadable in _UNREADABLE.items():
            own = [given for given in self.inputs if given.column.type == kind]
            plain = (" 12 ", "+1.5E1", ".5", "7.\t") if kind == "number" else ("2024-01-01 23:59:59", " 2024-02-01 ")
            for given, text in zip(cycle(own), (*_BLANK_TEXTS, *plain, *unreadable)):
                # Where training had words too rare to name, the library takes any word for a blank; no export does.
                if not (given.column.other_words and text in unreadable):
                    changes.append({given.name: text})
        return [self._case(self._ordinary() | change) for change in changes]

    def _case(self, cells: Mapping[str, Cell]) -> Case:
        try:
            scored = self._score([cells])
        except InputError:
            return Case(cells=dict(cells), answers=dict.fromkeys(self._answers))
        rules = scored.rules and scored.rules[0]
        lists = {"prediction": scored.predictions, "score": scored.scores, "risk": scored.risks}
        lists |= {"points": scored.points, "rule": rules}
        return Case(cells=dict(cells), answers={name: (lists[name] or [None])[0] for name in self._answers})

    def _ordinary(self) -> dict[str, Cell]:
        return {given.name: self._ordinary_cell(given) for given in self.inputs}

    def _ordinary_cell(self, given: Input) -> Cell:
        column = given.column
        if column.type == "category":
            return self._random.choice(column.categories or [_UNSEEN])
        if column.aliases:
            return float(self._random.randrange(2))
        low, high = _ANY_AMOUNT
        if given.place < len(self._policy.encoder.columns):
            ends = max(column.low, -_DEVIATIONS), min(column.high, _DEVIATIONS)
            low, high = (end * column.scale + column.center for end in ends)
        elif edges := self._edges(given):
            low, high = min(edges) - abs(min(edges)) / 2 - 1, max(edges) + abs(max(edges)) / 2 + 1
        if given.percent_limit:
            low, high = min(low, given.percent_limit / 2), min(high, given.percent_limit)
        amount = _typed(given, float(f"{self._random.uniform(low, high):.{_DIGITS}g}"))
        return amount.replace(day=1) if isinstance(amount, date) else amount

    def _awkward(self, given: Input) -> Iterator[dict[str, Cell]]:
        column = given.column
        cells: list[Cell] = [None]
        if column.type == "category":
            cells += [_UNSEEN, "", "N/A"]
        else:
            cells += [_typed(given, number) for number in (*given.by_number, *given.listed_range[:1])]
            for edge in self._some(self._edges(given)):
                step = 1 if column.type == "date" else _NEAR * (abs(edge) or 1)
                cells += [_typed(given, edge), _typed(given, edge - step)]
            if given.place < len(self._policy.encoder.columns):  # beyond the bounds
                cells += [_typed(given, float(f"{2 * end * column.scale + column.center:.2g}")) for end in (-50, 50)]
        slot_of = given.by_lower_text.get
        if column.type == "category" and slot_of("true", given.other) == slot_of("1"):  # a database writes either
            cells += [True, False]
        cells += self._some(list(given.category_by_number))
        # Only the library matches other spellings of a name with full-width letters.
        names = [name for name in (*column.categories, *column.words) if unicodedata.is_normalized("NFKC", name)]
        for name in self._some([each for each in names if not each.isascii()]) or self._some(names)[:2]:
            decomposed = unicodedata.normalize("NFD", name)
            plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
            cells += [name, name.upper(), f" {name.lower()}  ", decomposed]
            cells += [plain] if column.type == "category" else []
        return ({given.name: cell} for cell in dict.fromkeys(cells))

    def _edges(self, given: Input) -> list[float]:
        """The amounts at which the policy's answer jumps."""
        policy, column = self._policy, given.column
        if (place := given.place - len(policy.encoder.columns)) >= 0:
            ranges = [each.ranges for rule in policy.terms.conditions for each in rule if each.place == place]
            return sorted({end for own in ranges for ends in own for end in ends if math.isfinite(end)})
        if policy.scorecard:
            return policy.scorecard.columns[given.place].edges
        trees = policy.predictor.trees if isinstance(policy.predictor, TreeEnsemble) else []
        splits = (split for tree in trees for split in zip(tree.split_feature, tree.threshold, strict=True))
        amounts = {threshold * column.scale + column.center for slot, threshold in splits if slot == given.start}
        if column.type == "date":
            return sorted({math.floor(amount) + 1 for amount in amounts})
        return sorted(amount + _NEAR * abs(amount) / 2 for amount in amounts)

    def _meeting_rules(self) -> Iterator[dict[str, Cell]]:
        of_terms = self._all[len(self._policy.encoder.columns) :]
        for conditions in self._policy.terms.conditions:
            yield {of_terms[each.place].name: _meeting(of_terms[each.place], each) for each in conditions}

    def _some(self, values: Sequence[Any]) -> list[Any]:
        return self._random.sample(values, min(len(values), _MOST_TRIED))


def _meeting(given: Input, condition: Condition) -> Cell:
    if condition.ranges:
        low, high = condition.ranges[0]
        return _typed(given, low if math.isfinite(low) else high - 1)
    column = given.column
    by_slot: list[Cell] = [*column.categories] if column.type == "category" else [None, None]
    by_slot += [*(_typed(given, code) for code in column.codes), *column.words]
    return dict(enumerate(by_slot, given.start)).get(condition.slots[0])


def _typed(given: Input, amount: float) -> float | date:
    if given.column.type != "date":
        return float(amount)
    return date_of(math.floor(min(max(amount, _DAYS[0]), _DAYS[1])))
