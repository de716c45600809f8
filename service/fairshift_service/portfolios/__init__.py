"""Portfolios: live policies that keep their decisions, take in outcomes, run a trial, and become training data."""
