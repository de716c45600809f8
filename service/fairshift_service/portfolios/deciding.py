"""What a portfolio makes of each record, short of the lot, which is drawn when the decision is stored."""

import hmac
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, get_args

import orjson

from fairshift.errors import InputError
from fairshift.evidence.labels import as_list
from fairshift.model import Model
from fairshift.report import AdverseReason, InputColumn, LabelValue
from fairshift.spec import Product
from fairshift.tables import category_key, category_of, days_of, number_of
from fairshift.tables.cells import CellError
from fairshift.tables.dates import day_number
from fairshift_service.errors import Invalid, TooLarge
from fairshift_service.portfolios.records import Cells, cell, key_of, old_action, optional_cell, read_id, text_of
from fairshift_service.portfolios.schemas import Action, PortfolioSettings, RowWarningCode
from fairshift_service.portfolios.store import can_count_losses
from fairshift_service.storage.tables import Json, now

_MOST_RECORD_BYTES = 2**18  # twice that of the widest table that the reader takes by default
# An application's date outside these years is a slip, or a system's stand-in for "none".
_FIRST_DAY, _LAST_DAY = (day_number(date(year, 1, 1)) for year in (1950, 2200))


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A decision before the lot."""

    row: int
    fields: Json
    """Those of a `DecisionRow`."""
    draw: float | None = None
    """For an applicant whom the trial would take: their number in the lot, from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class Decider:
    """A portfolio's settings as they stood, with its model. It pickles."""

    name: str
    change_id: str
    """Of those settings. Nothing is stored once they have changed."""
    secret: bytes
    settings: PortfolioSettings
    model_id: str
    model: Model

    @cached_property
    def columns(self) -> tuple[list[InputColumn], list[InputColumn]]:
        """Those that each record needs, and those that are read as dates or money if it has them."""
        settings, spec = self.settings, self.model.provenance.spec
        texts = [settings.id_column, *([settings.incumbent.column] if settings.incumbent else [])]
        optional = [InputColumn(name=spec["time"], type="date")] if spec.get("time") else []
        for money in filter(None, (self._money("gain"), self._money("loss"))):
            optional += [InputColumn(name=name, type="number") for name in money.columns]
        return [*(InputColumn(name=name, type="category") for name in texts), *self.model.inputs], optional

    def identify(self, records: Sequence[Cells], first_row: int) -> list[Draft]:
        """Only enough to find the stored answers."""
        drafts, column = [], self.settings.id_column
        for row, record in enumerate(records, first_row):
            applicant_id = read_id(cell(record, column, row), column, row)
            if len(kept := orjson.dumps(record)) > _MOST_RECORD_BYTES:
                raise TooLarge("record_too_large", row=row, limit=_MOST_RECORD_BYTES)
            fields = {"portfolio": self.name, "key": key_of(applicant_id), "applicant_id": applicant_id, "record": kept}
            drafts.append(Draft(row=row, fields=fields))
        return drafts

    def decide(self, records: Sequence[Cells], drafts: Sequence[Draft]) -> list[Draft]:
        """`drafts` are what `identify` gave for these records, of which there is at least one."""
        scored = self.model.score_records(records, first_row=drafts[0].row)
        warnings: dict[int, list[Json]] = {}
        for each in scored.row_warnings:
            warnings.setdefault(each.row, []).append({"column": each.column, "code": each.code})
        is_live, created_at = self.settings.incumbent is None, now()
        reasons = self._reasons([record for record, score in zip(records, scored.scores, strict=True) if score <= 0.5])
        decided = []
        for place, (draft, record, score) in enumerate(zip(drafts, records, scored.scores, strict=True)):
            row, rules = draft.row, scored.rules[place] if scored.rules else []
            is_doubted = any(each["code"] in self._refer_on for each in warnings.get(row, ()))
            own: Action = "decline" if rules else "refer" if is_doubted else "approve" if score > 0.5 else "decline"
            action = own if is_live else self._old_decision(record, row)
            drawable = action == "decline" and not is_doubted and self._stated_rules.isdisjoint(rules)
            trial = self.settings.trial
            in_lot = drawable and trial is not None and (trial.among == "declined" or own == "approve")
            fields = draft.fields | {
                "created_at": created_at,
                "day": self._day(record, row, created_at.date()),
                "model_id": self.model_id,
                "action": action,
                "by": ("rule" if rules else "model") if is_live else "incumbent",
                "model_action": own,
                "score": score,
                "risk": scored.risks and scored.risks[place],
                "loss": self._loss(record, row, is_needed=in_lot and self._has_budget),
                "approval_chance": float(action == "approve"),
                "in_shadow": not is_live,
                "in_trial": False,
                "drawable": drawable,
                "adverse_reasons": orjson.dumps(next(reasons) if is_live and score <= 0.5 else []),
                "row_warnings": orjson.dumps(warnings.get(row, [])),
            }
            decided.append(Draft(row=row, fields=fields, draw=self._draw(draft.fields["key"]) if in_lot else None))
        return decided

    def _reasons(self, declined: list[Cells]) -> Iterator[list[Json]]:
        """Worked out only if they are asked for, since they take several times as long as a score."""
        for each in adverse_reasons(self.model, declined):
            yield [reason.model_dump() for reason in each]

    def _draw(self, key: str) -> float:
        """A keyed hash: the same at every retry, and not to be foreseen by a caller who can choose the id."""
        return int.from_bytes(hmac.digest(self.secret, key.encode(), "sha256")[:6]) / 2**48

    def _old_decision(self, record: Cells, row: int) -> Action:
        assert self.settings.incumbent is not None
        column = self.settings.incumbent.column
        text = text_of(cell(record, column, row), column, row)
        if category_key(text or "") in self.undecided:
            return "refer"
        if (action := old_action(text, self.approvals)) is None:
            raise Invalid("invalid_decision.old", field=column, row=row, approved=self.settings.incumbent.values)
        return action

    def _day(self, record: Cells, row: int, today: date) -> int:
        name = self.model.provenance.spec.get("time")
        try:
            day = days_of(optional_cell(record, name, self.model, row)) if name else math.nan
        except CellError as error:
            raise error.at(name or "", row) from None
        if day < _FIRST_DAY or day >= _LAST_DAY:
            raise InputError("invalid_date.unreal_time", field=name, row=row, table="the records", name=name)
        return day_number(today) if math.isnan(day) else int(day)

    def _loss(self, record: Cells, row: int, *, is_needed: bool) -> float | None:
        """A record is refused for it only where a budget must count it."""
        if (product := self._loss_product) is None:
            return None
        loss = product.times
        for name in product.columns:
            try:
                loss *= number_of(optional_cell(record, name, self.model, row))
            except CellError:
                loss = math.nan
        if is_needed and not 0 <= loss < math.inf:
            raise Invalid("invalid_money.for_budget", field=product.columns[0], row=row, names=product.columns)
        return loss if 0 <= loss < math.inf else None

    def _money(self, option: str) -> Product | None:
        given: Any = self.model.provenance.spec.get(option)
        return (
            None if given is None else Product.model_validate(given) if isinstance(given, dict) else Product.of(given)
        )

    @cached_property
    def approvals(self) -> frozenset[str]:
        """The keys of the old policy's values for an approval."""
        return _keys(self.settings.incumbent.values if self.settings.incumbent else [])

    @cached_property
    def undecided(self) -> frozenset[str]:
        """Those of the values that were no decision in the model's training. A lot must not draw them."""
        return _keys(as_list(self.model.provenance.spec.get("pending_decision"))) - self.approvals

    @cached_property
    def _loss_product(self) -> Product | None:
        return self._money("loss")

    @cached_property
    def _has_budget(self) -> bool:
        trial = self.settings.trial
        return trial is not None and trial.budget is not None and not trial.paused and can_count_losses(self.model)

    @cached_property
    def _stated_rules(self) -> frozenset[str]:
        """A lot may pass an inferred rule, since only loans can show whether it is right."""
        return frozenset(rule.name for rule in self.model.policy.terms.rules if not rule.inferred)

    @cached_property
    def _refer_on(self) -> frozenset[str]:
        return frozenset(get_args(RowWarningCode) if self.settings.refer_on is None else self.settings.refer_on)


def _keys(values: Sequence[LabelValue]) -> frozenset[str]:
    return frozenset(category_key(category_of(value) or "") for value in values)


def adverse_reasons(model: Model, records: Sequence[Cells]) -> list[list[AdverseReason]]:
    return [each.adverse_reasons for each in model.score_records(records, explain=True).reasons or []]
