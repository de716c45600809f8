"""Reviews of a model, and its sign-off. Neither a review nor an override is ever changed or deleted."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import Forbidden
from fairshift_service.models.schemas import Override, Review, ReviewDecision, ReviewRequest, SignOff
from fairshift_service.storage.tables import ModelRow, OverrideRow, ReviewRow, new_id
from fairshift_service.web.roles import Actor


def describe(row: ReviewRow) -> Review:
    return Review.model_validate(row, from_attributes=True)


def add_review(session: Session, model: ModelRow, request: ReviewRequest, actor: Actor) -> ReviewRow:
    """Without keys nobody has a name, so no model is anyone's own."""
    if actor.name is not None and actor.name == model.summary.get("actor"):
        raise Forbidden("own_model", actor=actor.name)
    row = ReviewRow(id=new_id("review"), model_id=model.id, actor=actor.name, **request.model_dump())
    session.add(row)
    return row


def standing_reviews(session: Session, model_ids: Sequence[str]) -> list[ReviewRow]:
    """Each reviewer's latest review of each model. One reviewer's approval does not withdraw another's rejection."""
    rows = session.scalars(select(ReviewRow).where(ReviewRow.model_id.in_(model_ids)).order_by(ReviewRow.id))
    return list({(row.model_id, row.actor): row for row in rows}.values())


def review_decisions(session: Session, model_ids: Sequence[str]) -> dict[str, ReviewDecision]:
    """For each model that has reviews: `reject` while any rejection stands."""
    standing = standing_reviews(session, model_ids)
    decisions: dict[str, ReviewDecision] = {row.model_id: "approve" for row in standing}
    return decisions | {row.model_id: "reject" for row in standing if row.decision == "reject"}


def sign_off(session: Session, model_id: str, actor: str | None) -> SignOff:
    """`actor` trained or uploaded the model, which may have been deleted since."""
    reviews = session.scalars(select(ReviewRow).filter_by(model_id=model_id).order_by(ReviewRow.id)).all()
    overrides = session.scalars(select(OverrideRow).filter_by(model_id=model_id).order_by(OverrideRow.id)).all()
    return SignOff(
        actor=actor,
        review=review_decisions(session, [model_id]).get(model_id),
        reviews=[describe(row) for row in reviews],
        overrides=[Override.model_validate(row, from_attributes=True) for row in overrides],
    )
