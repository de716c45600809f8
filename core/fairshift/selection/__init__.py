"""The weights that the training rows may have, for them to stand for the population."""
