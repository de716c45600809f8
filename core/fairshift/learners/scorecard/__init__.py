"""The scorecard: bins, the solver's linear model on them, and whole points."""
