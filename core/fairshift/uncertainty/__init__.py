"""Uncertainty sets: what the selection weights of the training rows may be."""
