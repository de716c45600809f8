"""Judging a model: its metrics, verdict, certificate, and what the reader should be warned of."""
