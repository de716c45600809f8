"""The solver's effects for a scorecard's bins, with no monotone column left in a zigzag.

Fairness may turn a column round, as in any learner, unless `monotone` holds it. But it may also turn the trend and
leave the steps, which no table of points should show.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairshift.learners.scorecard.design import BinDesign, BinLayout
from fairshift.numerics.arrays import Floats
from fairshift.solver.minimax import SolverResult
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, RowValues
from fairshift.solver.solve import solve

# A zigzag of less than this share of the margins' spread is no more than rounding changes, and is ironed out with that.
_SLIGHT_ZIGZAG = 0.03
# If holding the directions costs more than a third of a point of accuracy, another way is worth a further solve.
_NOTICEABLE_COST = 0.003


@dataclass(frozen=True, kw_only=True)
class SolvedBins:
    layout: BinLayout
    """With each monotone column held to the direction that it came out with."""
    train: BinDesign
    population: BinDesign | None
    result: SolverResult
    effects: Floats
    """Of each bin."""
    margins: Floats
    """Of the training rows, less the cut-off."""

    @property
    def zigzags(self) -> bool:
        ironed_out = self.layout.in_order(self.effects) - self.effects
        return bool(self.layout.shares @ ironed_out**2 > (_SLIGHT_ZIGZAG * self.margins.std()) ** 2)


def solve_bins(problem: LearningProblem, layout: BinLayout, refits: Callable[[], HeldOutMargins] | None) -> SolvedBins:
    read = problem.read_population
    population_bins = None if read is None else layout.indicators(read.rows)

    def solved(layout: BinLayout) -> SolvedBins:
        train = BinDesign(layout.train, layout.coding)
        population = None if population_bins is None else BinDesign(population_bins, layout.coding)
        model = LinearModel(
            design=train, population=population, labels=problem.targets, weights=problem.costs, signs=layout.signs
        )
        result = solve(problem, model, np.zeros(train.width), refits)
        effects = (layout.coding @ result.theta)[:-1]
        return SolvedBins(
            layout=layout.holding(effects),
            train=train,
            population=population,
            result=result,
            effects=effects,
            margins=train @ result.theta - result.cut_off,
        )

    def faults(each: SolvedBins, spare: float = 0.0) -> tuple[bool, float]:
        return not each.result.feasible, problem.cost(problem.deciding(RowValues(train=each.margins)).train > 0) + spare

    free = solved(layout)
    best = solved(free.layout) if free.zigzags else free
    if best.result.feasible and faults(best) <= faults(free, _NOTICEABLE_COST):
        return best
    # One coefficient for each column can neither zigzag nor strand the solver on a single step at the cut-off.
    return min(best, solved(layout.trends_only()), key=faults)
