"""Warnings about the way in which a model's inputs move its score."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from fairshift.evaluation.effects import Reversal
from fairshift.report import Caution, Effect
from fairshift.spec import Spec

_VALUES_NAMED = 3


def about_effects(effects: list[Effect], spec: Spec) -> Iterator[Caution]:
    for effect in (each for each in effects if each.reversed):
        name, rises = effect.name, effect.direction == "increasing"
        if effect.value is None:
            seen = f"a higher {name!r} clearly goes with {'better' if rises else 'worse'} outcomes"
        else:
            seen = f"the value {effect.value!r} of {name!r} clearly goes with better outcomes than {effect.against!r}"
        if effect.held:
            remedy = "monotone asks for this direction. Check that it is the one that you meant."
        elif spec.algorithm.startswith("paper:"):
            remedy = "Use rflearn1 or rflearn2 to hold the directions, or leave the column out."
        else:
            remedy = "monotone frees this column. Unless you can defend that, leave monotone out."
        yield Caution(
            code="direction_reversed",
            message=f"In the training rows, other inputs being equal, {seen}. This model scores it "
            f"{'lower' if rises else 'higher'}, so its reasons would blame applicants for what speaks for them.",
            remedy=remedy,
            column=name,
        )


def about_categories(reversals: Iterable[Reversal], spec: Spec) -> Iterator[Caution]:
    """Only a category's clearest pair is held, so fairness may lean on its other values."""
    earns = "earns points over" if spec.learner == "scorecard" else "scores above"
    for column, found in groupby(reversals, lambda each: each.column):
        pairs = [f"{each.favoured!r} {earns} {each.other!r}" for each in found]
        others = f", and so do {len(pairs) - _VALUES_NAMED} more values" if len(pairs) > _VALUES_NAMED else ""
        yield Caution(
            code="category_reversed",
            message=f"In {column!r}, {'; '.join(pairs[:_VALUES_NAMED])}{others}, although loans with "
            f"{'that value' if len(pairs) == 1 else 'those values'} clearly did worse.",
            remedy="Applicants' reasons will say so. If you cannot defend it, leave the column out.",
            column=column,
        )


def about_holding(lost: float | None, column: str | None, regained: float, spec: Spec) -> Caution:
    """`lost` and `regained` are shares. `lost` is None where the limit is reached only by turning a column round."""
    measure = "bad rate" if spec.selection_rate else "accuracy" if spec.cost_ratio == 1 else "cost-weighted accuracy"
    if lost is None:
        message, mends = "The limit cannot be reached while every input keeps its direction.", "would reach it"
    else:
        message = f"Keeping every input's direction costs about {100 * lost:.1f} points of {measure}."
        mends = f"would win back {100 * regained:.1f}"
    if column is None:
        remedy = "No one column would mend it. Loosen the limit, or find inputs that differ less between the groups."
        return Caution(code="monotone_cost", message=message, remedy=remedy)
    freed = json.dumps(dict(spec.directions, **dict.fromkeys([*spec.freed, column], "free")), ensure_ascii=False)
    return Caution(
        code="monotone_cost",
        message=f"{message} Freeing {column!r} {mends}, by scoring it against its outcomes.",
        remedy=f"Only if you can give applicants that reason, set monotone to {freed}.",
        column=column,
    )
