"""Checks of fairness and drift on new rows."""
