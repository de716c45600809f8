"""A trained model: its stored form, its scores and their reasons. Nothing here imports the code that trains."""

from fairshift.model.model import Model, Scored

__all__ = ["Model", "Scored"]
