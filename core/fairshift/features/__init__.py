"""From tables to numbers: the inputs, labels and groups of each set of rows."""
