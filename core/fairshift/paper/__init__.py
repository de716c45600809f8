"""The `paper:*` algorithms: Du and Wu's text taken to the letter. They do not hold the gap within a limit.

All are logistic regressions. `learner` has the loss with its penalty on the covariance C between group and margin, and
`adversary` the weights. `paper:lr` has neither, `paper:fairlr` the penalty alone, and `paper:wen` weights alone, from
Gaussian kernels. `paper:rflearn1` and `paper:rflearn2` have both, and with a `-` their C is unweighted. The defaults of
β, σ, δ, ρ and the clusters are the paper's. Whatever has a C takes two groups only.

The verdict, the certificate and the baselines are worked out as for any model, so `tolerance` moves the verdict and not
the model. `solver.feasible` says only that the bound on C was kept. The penalty is zero at C = σ, so it never brings a
larger C all the way down: where no weight can move C, such a fit is infeasible by construction.

Where the text is silent:

- The group is no input, since the margin is defined on the other attributes. The intercept is part of the margin in C.
- a = 1 is the group with the larger share of favourable labels. The penalty is not symmetric, and a biased sample can
  make the disfavoured group the text's "majority".
- A missing number is 0, with a column that marks it.
- The turns start at the estimated weights, and the last model is kept. Where Eq. 10 has no solution, the adversary
  takes the weights that come nearest, since a stop would leave nothing to compare.
- Lemma 1's D must hold the training rows, so it is both tables together where the population does not.
- The chance m/n ± ε is held between half the least m/n and 1. Whenever D holds a unique row ε is above 1, so that
  choice sets the whole box, and δ has no effect.
- |r − 1| ≤ ρ holds for each cluster by itself. The text calls it a Wasserstein ball but gives no metric, and it must
  stay a linear programme.
"""

from fairshift.paper.algorithms import fit_paper

__all__ = ["fit_paper"]
