"""Warnings about the way in which a model's inputs move its score."""

from collections.abc import Iterator

from fairshift.report import Caution, Effect
from fairshift.spec import Spec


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
            remedy = 'Use rflearn1 or rflearn2 with monotone: "auto", or leave the column out.'
        else:
            remedy = 'Set monotone to "auto", which keeps every clear direction, or leave the column out.'
        yield Caution(
            code="direction_reversed",
            message=f"In the training rows, other inputs being equal, {seen}. This model scores it "
            f"{'lower' if rises else 'higher'}, so its reasons would blame applicants for what speaks for them.",
            remedy=remedy,
            column=name,
        )
