"""Trained models, their exports, and the aliases that name them."""
