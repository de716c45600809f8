"""The hurdle of a policy for profit: the expected profit of the last loan that the selection rate has room for."""

import numpy as np

from fairshift.numerics.arrays import NEVER, at_most, cut_for_rate
from fairshift.numerics.logistic import fit_logistic, sigmoid
from fairshift.policy.hurdle import Hurdle
from fairshift.solver.problem import LearningProblem

# The hurdle needs the chances only roughly: the score is fitted afterwards, and its own cut-off sets the rate.
_ROWS_TO_FIT = 20_000


def choose_hurdle(problem: LearningProblem, fine: float = 0.0, ceiling: float = 0.0) -> Hurdle:
    """`fine` is the multiplier of a ceiling on the bad rate, in mean stakes."""
    train, rated = problem.train.lifelong, problem.population or problem.train
    weights = problem.row_weights if problem.population is None else rated.relative_weights
    money = np.asarray(rated.rows.money)
    # The ceiling is on the bad rate at the horizon, and the money is lost at any age.
    ceiling *= (1 - train.labels.mean()) / (1 - problem.train.labels.mean())
    fine *= float(np.average(np.abs(money).sum(1), weights=weights))
    on_gain, on_loss = -fine * min(ceiling, 1), fine * max(1 - ceiling, 0)
    if problem.selection_rate is not None:
        some = at_most(np.arange(len(train)), _ROWS_TO_FIT, np.random.default_rng(problem.seed))
        fit = fit_logistic(train.rows.take(some).matrix, train.labels[some], weights=problem.row_weights[some])
        good = sigmoid(fit.margins(rated.rows.matrix))
        profits = good * (money[:, 0] - on_gain) - (1 - good) * (money[:, 1] + on_loss)
        hurdle = cut_for_rate(np.where(rated.rows.ruled_out, NEVER, profits), weights, problem.selection_rate)
        on_gain, on_loss = on_gain + hurdle, on_loss + hurdle
    cut_offs = Hurdle(on_gain=on_gain, on_loss=on_loss).cut_offs(money)
    payable = cut_offs[np.isfinite(cut_offs)] if np.isfinite(cut_offs).any() else np.zeros(1)
    # Rounded, so that it is not one applicant's own. Where all have the same, none is then above the usual.
    usual = round(float(np.median(payable)), 2) if np.ptp(payable) else float(payable[0])
    return Hurdle(on_gain=on_gain, on_loss=on_loss, usual=usual)
