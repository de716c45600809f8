"""What every learner is: a function from a problem to a stored predictor."""

from dataclasses import dataclass
from typing import Protocol

from fairshift.numerics.arrays import Floats
from fairshift.policy.predictors import Predictor
from fairshift.selection.cells import Cells
from fairshift.solver.minimax import SolverResult
from fairshift.solver.problem import LearningProblem


@dataclass(frozen=True, kw_only=True)
class Solution:
    predictor: Predictor
    result: SolverResult
    multipliers: Floats | None = None
    """Of the constraints, for a learner that is fitted to costs."""
    cells: Cells | None = None
    """The uncertainty set, where the algorithm used one of its own in place of the problem's."""


class Learner(Protocol):
    def __call__(self, problem: LearningProblem, warm: Solution | None = None) -> Solution:
        """`warm` is this learner's solution of a neighbouring problem on the same columns."""
