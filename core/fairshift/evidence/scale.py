"""A population whose column is in another unit or coding than the training data's."""

import numpy as np

from fairshift.errors import InputError
from fairshift.features.aliases import find_aliases
from fairshift.features.column import Kind
from fairshift.features.levels import UNSEEN, Factor, Levels
from fairshift.features.values import Values, amounts_in

# With fewer rows, a range or a set of categories can be narrow by chance.
_LEAST_ROWS = 50
# The training rows were selected from the population, so its range must hold most of them, however strict the policy.
_LEAST_TRAINING_COVERED = 0.1
# Even a strict policy approves more of the population than this.
LEAST_POPULATION_COVERED = 0.01
_CAUSES = (
    "Most likely the two were scaled or coded differently, as when a Pipeline transforms X and not X_population (pass "
    'transform_input=["X_population"]), or the units differ. Give both in the same form.'
)


def check_same_scale(name: str, kind: Kind, train: Values, population: Values, special: list[float]) -> None:
    """A date is exempt, because the population may well come from a later period."""
    if isinstance(train, Factor) and isinstance(population, Factor):
        counts = train.counts()
        codes = Levels(list(counts), aliases=find_aliases(counts)).codes(population)
        known, unseen = (codes >= 0).sum(), (codes == UNSEEN).sum()
        if unseen >= _LEAST_ROWS and known < LEAST_POPULATION_COVERED * unseen:
            raise unlike_population(f"almost none of its values in column {name!r} occurs in training", name)
    elif kind == "number":
        own, other = amounts_in(train, special), amounts_in(population, special)
        if min(len(own), len(other)) >= _LEAST_ROWS and (
            _share_within(own, other) < _LEAST_TRAINING_COVERED or _share_within(other, own) < LEAST_POPULATION_COVERED
        ):
            raise unlike_population(f"its numbers in column {name!r} lie in another range", name)


def unlike_population(reason: str, column: str | None = None) -> InputError:
    otherwise = f" If {column!r} truly differs, as a year would, leave it out of the inputs." if column else ""
    message = f"The population resembles almost no training row: {reason}. {_CAUSES}{otherwise}"
    return InputError("population_unlike_training", message, field="population")


def _share_within(numbers: np.ndarray, others: np.ndarray) -> float:
    return float(((numbers >= others.min()) & (numbers <= others.max())).mean())
