"""Decisions from a stored model: JSON records, whole files and the Open Inference Protocol."""
