"""Every list and text of a spec has a limit, and long ones are worked on in bulk with the answers of short ones."""

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, Model, audit_model
from fairshift.alternatives.candidates import Grid
from fairshift.alternatives.options import SearchOptions, SearchSpec
from fairshift.audit_spec import ModelAuditSpec
from fairshift.evidence.tables import Tables
from fairshift.spec import Spec
from fairshift.tables import ReadOptions
from tests.core.model.test_model import rewritten
from tests.core.support import FEW, model_of, refusal

COLLECTIONS = [
    (spec, name)
    for spec in (Spec, DecisionAuditSpec, ModelAuditSpec, SearchOptions)
    for name, each in spec.declared().items()
    if each.shape in ("list", "values", "object") and name != "points"
]


def test_every_list_and_mapping_is_refused_by_name_past_its_limit():
    assert len(COLLECTIONS) > 35
    for spec, name in COLLECTIONS:
        most = spec.declared()[name].most
        for value in ["a"] * (most + 1), {"a": {"b": [1] * most}, "c": []}:
            error = refusal(spec.parse, {name: value})
            assert (error.key, error.field, error.values["most"]) == ("invalid_spec.too_many_values", name, most)


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"label": "x" * 1_001}, "label"),
        ({"reason_codes": {"x" * 501: ["income"]}}, "reason_codes"),
        ({"rules": [{"name": "a", "where": {"region": ["x" * 1_001]}}]}, "rules"),
        ({"gain": {"columns": ["x" * 1_001]}}, "gain"),
        ({"search": {"drop_features": [["x" * 1_001]]}}, "search"),
    ],
)
def test_a_long_text_is_refused_at_any_depth(options, field):
    error = refusal(SearchSpec.parse, FEW.spec | options)
    assert (error.key, error.field) == ("invalid_spec.text_too_long", field)
    assert len(error.message) < 100


@pytest.mark.parametrize("name", ["columns", "types", "missing", "words"])
def test_the_readers_lists_have_limits(name):
    for value in ",".join(["a:date"] * 10_001), ["x" * 1_001 + ":date"]:
        assert refusal(ReadOptions.parse, {name: value}).field == name


def test_what_was_stored_past_a_limit_still_opens_scores_and_is_audited():
    long = {"reason_codes": {"x" * 5_000: ["income"]}, "bands": {"age": list(range(2_000))}, "monitor": ["age"]}
    spec = Spec.restore(FEW.spec | long).resolve(has_population=True, has_test=False)
    grid = Grid.restore(Grid.of(spec, SearchOptions()).as_applied())
    assert grid.spec_of(grid.crossed([[]])[0]).reason_codes == long["reason_codes"]

    def lengthen(document):
        document["reason_codes"] = long["reason_codes"]
        document["provenance"]["spec"] |= {"monitor": ["age"], "bands": {"age": [40, *range(200, 2_200)]}}

    model = Model.from_bytes(rewritten(model_of({}, FEW), lengthen))
    assert "x" * 5_000 in {each.code for each in model.score(FEW.test.head(1), explain=True).reasons[0].contributions}
    assert "age" in audit_model(model, FEW.test).model_dump_json(include={"comparisons"})


def test_lists_at_their_limits_mean_what_short_ones_do():
    incomes, unseen = FEW.train["income"].unique().sort().to_list()[:40], [f"place {n}" for n in range(999)]
    rules = [{"name": f"far {n}", "where": {"region": [f"{n} {text}" for text in unseen]}} for n in range(4)]
    rules += [{"name": "listed", "where": {"income": [*incomes, *range(1, 900)]}}]
    model = model_of({"rules": rules, "special_values": {"credit_lines": [0, *range(100, 5_099)]}}, FEW)
    assert model.encoder.columns[model.encoder.names.index("credit_lines")].untrained_codes == list(range(100, 5_099))
    rows = FEW.train.head(200).with_columns(region=pl.Series(["2 Place 7", "north"] * 100))
    expected = [
        [name for name, met in {"far 2": place % 2 == 0, "listed": income in incomes}.items() if met]
        for place, income in enumerate(rows["income"])
    ]
    scored = model.score(rows)
    assert scored.rules == expected
    shouted = rows.rename(str.upper).to_dicts()
    singly = [model.score_records([row]) for row in shouted]
    assert [each.rules[0] for each in singly] == expected
    assert np.array_equal([each.scores[0] for each in singly], scored.scores)


def test_a_jobs_unused_columns_are_emptied_unless_they_may_be_its_groups():
    more = {"notes": pl.int_range(pl.len()).cast(pl.String), "gender": pl.col("sex")}
    train, population = (each.with_columns(**more) for each in (FEW.train, FEW.population))
    rule = {"name": "Many lines", "where": {"credit_lines": {"min": 9}}}
    spec = Spec.parse(FEW.spec | {"ignore": ["Notes", "gender", "credit_lines"], "rules": [rule]})

    def emptied(population):
        tables = Tables.of(spec, train, population)
        return [[cells.name for cells in each if not cells.count()] for each in (tables.train.frame, tables.population)]

    assert emptied(population.with_columns(extra=1)) == [["notes", "gender"], ["notes", "gender", "extra"]]
    assert emptied(population.drop("sex")) == [["notes"], ["notes"]]
