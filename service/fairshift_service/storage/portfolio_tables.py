"""The portfolios' tables. Dates are days since 1970. A change here needs a migration."""

from datetime import datetime
from typing import Any, Self

from sqlalchemy import JSON, ForeignKey, ForeignKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from fairshift_service.storage.tables import Base, Json, Resource, now


def _of_portfolio(*, primary_key: bool = True) -> Mapped[str]:
    return mapped_column(ForeignKey("portfolios.name", ondelete="CASCADE"), primary_key=primary_key)


class PortfolioRow(Base):
    __tablename__ = "portfolios"

    name: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    updated_at: Mapped[datetime]
    actor: Mapped[str | None]
    settings: Mapped[Json]
    change_id: Mapped[str]
    """Of the change that gave the settings."""
    target: Mapped[str]
    """A model's id or an alias."""
    model_id: Mapped[str | None] = mapped_column(ForeignKey("models.id"))
    """The target if it is an id, which keeps that model from being deleted."""
    secret: Mapped[bytes]
    """The key of the lot. No route gives it out."""
    revision: Mapped[int]
    """Rises with every change to the settings, the decisions or the outcomes."""
    job_id: Mapped[str | None]
    """The latest job for its report."""


class PortfolioChangeRow(Resource):
    """One entry of a portfolio's history. It outlives the portfolio."""

    __tablename__ = "portfolio_changes"

    portfolio: Mapped[str] = mapped_column(index=True)
    action: Mapped[str]
    actor: Mapped[str | None]
    settings: Mapped[Json | None]
    model_id: Mapped[str | None]
    requires_review: Mapped[bool]
    override: Mapped[str | None]
    overridden: Mapped[list[str]] = mapped_column(JSON)


class PortfolioModelRow(Base):
    """A model that has decided in a portfolio, and what its trial has spent. The foreign key keeps the model."""

    __tablename__ = "portfolio_models"

    portfolio: Mapped[str] = _of_portfolio()
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), primary_key=True)
    decisions: Mapped[int]
    trial_loans: Mapped[int]
    trial_loss: Mapped[float]
    """Expected."""
    margin: Mapped[float | None]
    """Of its trial, as that last ran. A later trial's does not change this one's answer."""
    stopped_at_budget: Mapped[float]
    """The largest budget that its trial has run out of, or 0."""

    @classmethod
    def unused(cls, portfolio: str, model_id: str) -> Self:
        counts = {"decisions": 0, "trial_loans": 0, "trial_loss": 0.0, "stopped_at_budget": 0.0}
        return cls(portfolio=portfolio, model_id=model_id, **counts)


class DecisionRow(Base):
    """It never changes."""

    __tablename__ = "decisions"

    portfolio: Mapped[str] = _of_portfolio()
    key: Mapped[str] = mapped_column(primary_key=True)
    """The applicant's id, in the form that all its spellings share."""
    applicant_id: Mapped[str]
    created_at: Mapped[datetime]
    day: Mapped[int]
    model_id: Mapped[str]
    action: Mapped[str]
    by: Mapped[str]
    model_action: Mapped[str]
    score: Mapped[float]
    risk: Mapped[float | None]
    loss: Mapped[float | None]
    approval_chance: Mapped[float]
    in_shadow: Mapped[bool]
    in_trial: Mapped[bool]
    """It was made while a lot was being drawn."""
    drawable: Mapped[bool]
    """It was a decline that a lot may turn."""
    adverse_reasons: Mapped[bytes]
    row_warnings: Mapped[bytes]
    record: Mapped[bytes]
    """These three are JSON, kept as bytes so that they come back exactly."""


class OutcomeRow(Base):
    __tablename__ = "outcomes"
    __table_args__ = (
        ForeignKeyConstraint(["portfolio", "key"], ["decisions.portfolio", "decisions.key"], ondelete="CASCADE"),
    )

    portfolio: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str | None]
    ended: Mapped[int | None]
    known: Mapped[int | None]
    """The day of the extract that gave these two."""
    final: Mapped[str | None]
    decided: Mapped[int | None]
    """The day of the extract that gave the final decision."""


class PortfolioReportRow(Base):
    __tablename__ = "portfolio_reports"

    portfolio: Mapped[str] = _of_portfolio()
    created_at: Mapped[datetime]
    revision: Mapped[int]
    model_id: Mapped[str]
    alarms: Mapped[list[Any]] = mapped_column(JSON)
    report: Mapped[Json | None]


class PortfolioDatasetRow(Base):
    """A data set that was made from a portfolio, and so may hold an applicant who is later erased."""

    __tablename__ = "portfolio_datasets"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True)
    portfolio: Mapped[str] = _of_portfolio(primary_key=False)
