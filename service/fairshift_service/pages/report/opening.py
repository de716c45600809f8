"""The top of the report: the verdict, what it rests on, and its figures."""

from dataclasses import dataclass
from typing import NamedTuple

from fairshift_service.pages.report.evidence import Evidence
from fairshift_service.pages.wording import BASES, METRICS, STATUSES, Term, against, level, percent


class KeyFigure(NamedTuple):
    name: str
    value: str
    note: str


@dataclass(frozen=True)
class Opening:
    status: str
    tone: str
    """The status whose colour to wear."""
    headline: str
    basis: Term
    figures: list[KeyFigure]


def opening(evidence: Evidence) -> Opening:
    verdict, tested = evidence.report.verdict, evidence.for_accuracy
    status, basis = STATUSES[verdict.status], BASES[verdict.basis]
    hollow = verdict.status == "met" and "near_constant" in evidence.warned
    side, limit = ("Lower", "at least") if evidence.is_ratio else ("Upper", "at most")
    plain = f"; plain model {percent(tested.models['plain'].accuracy)}" if "plain" in tested.models else ""
    return Opening(
        status.name,
        "conditional" if hollow else verdict.status,
        status.meaning + ", but nearly everyone gets the same decision" * hollow,
        basis,
        [
            KeyFigure(METRICS[verdict.metric].name, against(verdict.estimate, verdict.limit), basis.name.lower()),
            KeyFigure(
                f"{side} bound", against(verdict.bound, verdict.limit), f"{level(verdict.confidence)} confidence"
            ),
            KeyFigure("Limit", f"{verdict.limit:g}", f"the bound must be {limit} this"),
            KeyFigure("Accuracy", percent(tested.own.accuracy), f"{tested.name.lower()}{plain}"),
        ],
    )
