"""From a column's cells to the numbers that a learner reads."""
