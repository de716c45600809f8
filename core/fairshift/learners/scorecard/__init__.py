"""The scorecard: bins, the solver's linear model on them, and whole points."""

from fairshift.learners.scorecard.fit import fit_scorecard

__all__ = ["fit_scorecard"]
