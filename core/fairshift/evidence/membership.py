"""Which groups each row is in, for certain or by chance, and which groups are compared.

Where a row's group is known only by the chances b, the groups' approval rates p are estimated by regressing the
decisions on the chances: p = (BᵀWB)⁻¹·BᵀW·d. That is right if the chances are calibrated and, within a group, unrelated
to the decision. It is a weighted mean of the decisions, as a counted rate is, but some of its weights are negative.
They are called *loadings* here. For a recorded group they are 1 for its members and 0 for everyone else.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.numerics.arrays import Bools, Floats, Ints, divide

# Published chances are rounded, so a row's may miss 1 by this much without there being a further group.
ROUNDING = 0.02
# A direction in which the chances vary by less than this share of their size is rounding, and identifies nothing.
_LEAST_VARIANCE = 1e-7


@dataclass(frozen=True, kw_only=True)
class Division:
    """The rows, divided by one attribute into the groups numbered from `first`."""

    first: int
    count: int
    codes: Ints
    """Each row's group less `first`, or its likeliest; `count` where it is unknown."""
    chances: Floats | None = None
    """Shape (rows, count), for groups that are inferred. What a row's lack of 1 belongs to groups without a name."""

    @property
    def groups(self) -> slice:
        return slice(self.first, self.first + self.count)

    @cached_property
    def regressors(self) -> Floats:
        """Each row's chance of each group and, last, of an unnamed one. All are 0 where the group is unknown."""
        if self.chances is None:
            return np.eye(self.count + 1)[self.codes] * (self.codes < self.count)[:, None]
        rest = (1 - self.chances.sum(1)) * (self.codes < self.count)
        chances = np.column_stack([self.chances, np.where(rest > ROUNDING, rest, 0.0)])
        return divide(chances, chances.sum(1, keepdims=True))

    def to_loadings(self, weights: Floats) -> Floats:
        """The matrix that turns regressors into loadings. A group that they cannot tell from the others gets none."""
        if self.chances is None:
            return np.eye(self.count + 1, self.count)
        gram = self.regressors.T @ (self.regressors * weights[:, None])
        inverse = np.linalg.pinv(gram, _LEAST_VARIANCE, hermitian=True)
        identified = np.isclose(np.diag(inverse @ gram), 1)
        return np.asarray((inverse * gram.sum(0) * identified)[:, : self.count])

    def layers(self, weights: Floats) -> tuple[Ints, Floats, Floats]:
        """The group, the chance and the loading, each of shape (layers, rows). A recorded attribute needs one layer,
        as a row is in one group; an inferred one needs a layer for each group."""
        if self.chances is None:
            known = (self.codes < self.count)[None].astype(float)
            return self.first + np.minimum(self.codes, self.count - 1)[None], known, known
        groups = np.repeat(self.first + np.arange(self.count)[:, None], len(self.codes), axis=1)
        return groups, self.regressors.T[: self.count], (self.regressors @ self.to_loadings(weights)).T

    def confusion(self, weights: Floats) -> Floats:
        """Entry (g, k): the mean chance of group k among the members of group g, if the chances are calibrated."""
        gram = self.regressors.T @ (self.regressors * weights[:, None])
        return divide(gram, gram.sum(1, keepdims=True))[: self.count, : self.count]


@dataclass(frozen=True, kw_only=True)
class Membership:
    divisions: list[Division]
    compared: Bools
    """Entry (a, b): group a's rate must not be too far above group b's."""

    @classmethod
    def of(cls, codes: Ints, count: int, pairs: list[tuple[int, int]] | None = None) -> "Membership":
        """One recorded attribute. `pairs` are (higher, lower); by default all groups are compared both ways."""
        compared = ~np.eye(count, dtype=bool)
        if pairs is not None:
            compared[:] = False
            compared[tuple(np.array(pairs, int).reshape(-1, 2).T)] = True
        return cls(divisions=[Division(first=0, count=count, codes=codes)], compared=compared)

    def __len__(self) -> int:
        return len(self.divisions[0].codes)

    @property
    def count(self) -> int:
        return len(self.compared)

    @cached_property
    def covered(self) -> Bools:
        """The groups that are in some comparison."""
        return np.asarray(self.compared.any(0) | self.compared.any(1))

    @cached_property
    def inferred(self) -> Bools:
        return np.concatenate([np.full(each.count, each.chances is not None) for each in self.divisions])

    @cached_property
    def rows(self) -> Floats:
        """How many rows each group has, or is expected to have."""
        return self.totals(np.ones(len(self)))

    def totals(self, values: Floats | Bools) -> Floats:
        """Each group's sum of a number for each row, with a row counted by its chance of being in the group."""
        return np.concatenate(
            [
                np.bincount(each.codes, values, each.count + 1)[: each.count].astype(float)
                if each.chances is None
                else (values @ each.regressors)[: each.count]
                for each in self.divisions
            ]
        )
