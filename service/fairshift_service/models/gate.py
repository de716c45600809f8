"""The gate that a model passes before it decides on anyone: behind an alias, or in a portfolio."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift.report import Caution
from fairshift.tables import column_key
from fairshift_service.errors import Blocked, say
from fairshift_service.models.reviews import standing_reviews
from fairshift_service.models.store import open_findings
from fairshift_service.storage.tables import SHARED, AuditRow, ModelRow, OverrideRow, new_id
from fairshift_service.web.roles import Actor


def admit(
    session: Session,
    model_id: str,
    live_id: str | None,
    *,
    actor: Actor,
    override: str | None,
    requires_review: bool,
    place: str,
    is_rollback: bool = False,
) -> list[Caution]:
    """Let a model take the place of the live one, as part of the caller's transaction. Returns what was overridden.

    Raises `Blocked`, with every cause, unless there is none or the `override`, a reason, passes them all. An override
    is kept with the model, for its sign-off. `place` says there what the model was put behind, as in "alias cards".
    A rollback is the way out of trouble, so only a rejection holds it up.
    """
    model = ModelRow.find(session, model_id, lock=SHARED)
    if is_rollback:
        causes = list(_of_reviews(session, model.id, requires_review=False))
    else:
        causes = find_causes(session, model, live_id, requires_review=requires_review)
    if causes and not (override and may_override(actor, causes)):
        raise Blocked("blocked", causes=causes, may_override=may_override(actor, causes))
    if override:
        kept = [cause.model_dump(mode="json") for cause in causes]
        given = {"model_id": model.id, "place": place, "actor": actor.name, "reason": override}
        session.add(OverrideRow(id=new_id("override"), causes=kept, **given))
    return causes


def find_causes(session: Session, row: ModelRow, live_id: str | None, *, requires_review: bool) -> list[Caution]:
    """All that holds the model back."""
    model, causes = Model.from_bytes(row.file), []
    if model.verdict.status == "not_met":
        causes.append(_cause("verdict_not_met", summary=model.verdict.summary))
    originals = _originals(session, row)
    for audit in open_findings(session, [row.id, *originals], AuditRow.fails_limit).values():
        causes.append(_cause("audit_not_met", audit=audit, summary=audit.result["verdict"]["summary"]))
    if inferred := [rule.in_words() for rule in model.policy.terms.rules if rule.inferred]:
        causes.append(_cause("unconfirmed_rule", rules=inferred))
    if live_id is not None:
        sent = {column_key(column.name) for column in Model.from_bytes(ModelRow.find(session, live_id).file).inputs}
        if new := [column.name for column in model.inputs if column_key(column.name) not in sent]:
            causes.append(_cause("new_columns", columns=new))
    for original in originals:
        causes += _of_reviews(session, original, requires_review=False)
    return [*causes, *_of_reviews(session, row.id, requires_review=requires_review)]


def _originals(session: Session, row: ModelRow) -> list[str]:
    """The trained models of which an uploaded one is a copy. What was found against them holds against it too."""
    if not row.summary.get("uploaded"):
        return []
    same = ModelRow.job_id.is_not(None), func.length(ModelRow.file) == len(row.file), ModelRow.file == row.file
    return list(session.scalars(select(ModelRow.id).where(*same)))


def may_override(actor: Actor, causes: list[Caution]) -> bool:
    """Nothing stands in for a required approval, and only an admin may overrule a reviewer."""
    codes = {cause.code for cause in causes}
    return "review_required" not in codes and (actor.role == "admin" or "review_rejected" not in codes)


def _of_reviews(session: Session, model_id: str, *, requires_review: bool) -> Iterator[Caution]:
    reviews = standing_reviews(session, [model_id])
    for review in reviews:
        if review.decision == "reject":
            yield _cause("review_rejected", review=review)
    if requires_review and not any(review.decision == "approve" for review in reviews):
        yield _cause("review_required")


def _cause(code: str, **values: Any) -> Caution:
    return Caution(code=code, message=say(f"{code}.message", **values), remedy=say(f"{code}.remedy"))
