"""The `paper:*` algorithms: Du and Wu's text taken to the letter. docs/paper.md lists what the text leaves open."""

from fairshift.paper.algorithms import fit_paper

__all__ = ["fit_paper"]
