"""Trained models, and the aliases that name them."""
