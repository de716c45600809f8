"""The crossed groups, such as older women, where the verdict takes each protected column by itself."""

from dataclasses import dataclass, replace

import numpy as np

from fairshift.evidence.groups import ANY, MAX_GROUPS, Groups
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.fairness.measures import WeightError
from fairshift.features.levels import MISSING
from fairshift.numerics.arrays import Ints, cross, first_rows
from fairshift.numerics.disclosure import LEAST_ROWS


@dataclass(frozen=True, kw_only=True)
class CrossedGroups:
    groups: Groups
    codes: Ints
    """Each row's group. A row that lacks a value, or whose group is not shown, has the number of groups."""
    weight_error: WeightError | None


def crossed_groups(separate: Groups, attributes: Ints | None, error: WeightError | None) -> CrossedGroups | None:
    """None unless several recorded attributes are taken separately. A group too small to steer is in no gap."""
    places = [place for place, each in enumerate(separate.attributes) if not each.monitored and not each.is_inferred]
    if attributes is None or not separate.are_separate or len(places) < 2:
        return None
    cells = cross([attributes[:, place] - MISSING for place in places])
    levels, rows = attributes[first_rows(cells)][:, places], np.bincount(cells)
    shown = (levels >= 0).all(1) & (rows >= LEAST_ROWS)
    shown[np.argsort(-rows * shown, kind="stable")[MAX_GROUPS:]] = False
    if shown.sum() < 2:
        return None
    members = np.full((shown.sum(), len(separate.attributes)), ANY)
    members[:, places] = levels[shown]
    if error is not None:  # each is taken to be as unsupported as the worst group that it is a part of
        within = (levels[shown][:, None] == separate.members[:, places]).any(2)
        error = replace(error, unsupported=(error.unsupported * within).max(1))
    unreferenced = [replace(each, reference=None) for each in separate.attributes]
    return CrossedGroups(
        groups=Groups(attributes=unreferenced, members=members, small=rows[shown] < MIN_ROWS),
        codes=np.where(shown, shown.cumsum() - 1, shown.sum())[cells],
        weight_error=error,
    )
