"""Whom some knock-out rules would stop, before there is a job."""

import numpy as np
from pydantic import ConfigDict, Field

from fairshift.evidence.attributes import has_column
from fairshift.evidence.roles import POPULATION, TRAINING
from fairshift.evidence.tables import read_weights
from fairshift.evidence.terms import rules_met
from fairshift.numerics.arrays import Bools
from fairshift.options import Column, option
from fairshift.report import Record
from fairshift.spec import EXCLUSIVE, MOST_ATTRIBUTES
from fairshift_service.errors import Invalid
from fairshift_service.jobs.schemas import EXAMPLE_SPEC, JobSpec
from fairshift_service.jobs.training import job_tables
from fairshift_service.storage.database import Database
from fairshift_service.web.bodies import parse_json

_EXAMPLE = {"train": EXAMPLE_SPEC["train"], "rules": [{"name": "Much debt", "where": {"debt_ratio": {"min": 0.6}}}]}


class DraftSpec(JobSpec):
    """A job's spec with `rules`. It may still lack its `label` and `protected`."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    label: Column | None = option("Outcome column", "outcome", None, columns=EXCLUSIVE)  # type: ignore[assignment]
    protected: list[str] = option("Groups", "groups", [], columns=EXCLUSIVE, most=MOST_ATTRIBUTES)


class Stopped(Record):
    rows: int
    share: float
    """Of the applicants, by their sampling weights."""


class RuleCounts(Record):
    applicants: int
    """The rows of `population` if it is given, and else those of `train`; without any of weight 0."""
    rules: list[Stopped] = Field(description="In the spec's order. An applicant who meets several counts under each.")
    together: Stopped


def parse_draft(data: bytes) -> DraftSpec:
    return DraftSpec.parse(parse_json(data))


def count_rules(database: Database, spec: DraftSpec) -> RuleCounts:
    if not spec.rules:
        raise Invalid("invalid_spec.no_rules_to_count", field="rules")
    with job_tables(database, spec.dataset_ids, spec).counted(spec) as tables:
        met, weights = rules_met(spec, tables), None
        frame, table = (tables.train.frame, TRAINING) if tables.population is None else (tables.population, POPULATION)
        if spec.weight and has_column(frame, spec.weight):
            weights = read_weights(frame, spec.weight, table=table)

    def stopped(rows: Bools) -> Stopped:
        return Stopped(rows=rows.sum(), share=np.average(rows, weights=weights))

    return RuleCounts(applicants=len(met), rules=list(map(stopped, met.T)), together=stopped(np.asarray(met.any(1))))
