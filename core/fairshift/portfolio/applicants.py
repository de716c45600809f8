"""The groups of a portfolio's applicants, and whether its records can stand for everyone who applies."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from fairshift.audit.options import inherit, is_regrouped
from fairshift.audit_spec import ModelAuditSpec
from fairshift.errors import InputError
from fairshift.evaluation.drift import drift
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.evidence.prepare import read_evidence
from fairshift.features.levels import Factor, Levels
from fairshift.features.rows import EncodedRows
from fairshift.model import Model
from fairshift.numerics.arrays import Bools
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Caution
from fairshift.reporting.new_rows import about_audited_rows
from fairshift.spec import stored_options
from fairshift.tables import column_key

RECORDS = "the portfolio's records"


def columns_read(model: Model) -> list[str]:
    """Those of the records that a report reads."""
    spec = model.provenance.spec
    chances = [name for each in spec.get("group_probabilities", {}).values() for name in each.values()]
    return [*(each.name for each in model.inputs), *model.protected, *spec.get("monitor", []), *chances]


def without_strays(model: Model, records: pl.DataFrame) -> tuple[pl.DataFrame, list[Caution]]:
    """A kept record cannot be corrected, so a slip in a column of groups must not stop reports or training for good."""
    spec, warnings = model.provenance.spec, []
    known = Levels([value for values in model.document.groups for value in values if value])
    names = {*map(column_key, (*model.protected, *spec.get("monitor", [])))} - {*map(column_key, spec.get("bands", {}))}
    for cells in (each for each in records if column_key(each.name) in names):
        column = Factor.of(cells)
        strays = Levels([text for text, rows in column.counts.items() if rows < LEAST_ROWS and known.code(text) < 0])
        if len(rows := np.flatnonzero(strays.codes(column) >= 0)):
            records = records.with_columns(cells.clone().scatter(rows, None))
            warnings.append(Caution.of("stray_groups", column=cells.name, rows=len(rows)))
    return records, warnings


@dataclass(frozen=True, kw_only=True)
class Applicants:
    """The records in the groups of the present model. No decision waits for its protected columns, so the records may
    lack them, or hold what makes no groups."""

    model: Model
    options: ModelAuditSpec
    groups: Groups | None
    evidence: Evidence
    """Without the inputs."""
    warnings: list[Caution]

    @classmethod
    def of(cls, model: Model, records: pl.DataFrame) -> Self:
        records, warnings = without_strays(model, records)
        held = [column.name for column in records if column.count()]
        options, lacking = inherit(ModelAuditSpec(time=None, weight=None, approval_chance=None), _trained(model), held)
        read = columns_read(model)
        warnings += [Caution.of("column_absent.audited", column=name) for name in lacking if name in read]
        try:
            fitted = Groups.fit(options, model.protected, [records.select(held)], table=RECORDS)
            evidence = read_evidence(records.select(held), fitted, options, table=RECORDS)
            groups: Groups | None = fitted.with_shares(evidence, options.min_group_share)
        except InputError as error:
            none, groups = np.empty((len(records), 0), np.int32), None
            evidence = Evidence(
                rows=EncodedRows(slots=none, values=none.astype(float), width=0),
                groups=np.zeros(len(records), np.int32),
                attributes=none,
                labels=np.full(len(records), np.nan),
                is_open=np.zeros(len(records), bool),
            )
            warnings.append(Caution.of("no_groups", cause=error))
        return cls(model=model, options=options, groups=groups, evidence=evidence, warnings=warnings)

    def doubts(self, model: Model, rows: Bools, encoded: EncodedRows) -> list[Caution]:
        """What would keep an audit of these rows from `met`, such as their being only those whom an old policy
        approved. They were decided with `model`, which `encoded` them."""
        if self.groups is None:
            return []
        own = replace(self.evidence.take(rows), rows=encoded)
        shifts = drift(model.document.profile, model.encoder, encoded, None)
        regrouped = model is not self.model or is_regrouped(self.options, _trained(model))
        return about_audited_rows(model, own, self.groups, shifts, regrouped=regrouped)[0]

    @property
    def unmeasured(self) -> list[Caution]:
        """A stray value may be a real group, of which nothing can be claimed unless small ones are left uncovered."""
        protected = () if self.options.min_group_share else set(map(column_key, self.model.protected))
        return [
            each for each in self.warnings if each.code == "stray_groups" and column_key(each.column or "") in protected
        ]


def _trained(model: Model) -> dict[str, object]:
    return stored_options(model.provenance.spec) | {"protected": model.protected}
