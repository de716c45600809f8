"""The points file is the model, and is safe to open."""

import csv
import io
import re
from datetime import date, timedelta

import polars as pl
import pytest

from tests.core.export import lender
from tests.core.export.targets import by_adding_points
from tests.core.export.test_scores import TARGETS, assert_same


def rows_on_every_edge():
    """Each edge of each column, and a value just below it."""
    rows, usual = [], lender.new_rows().row(0, named=True)
    for column in lender.model("scorecard").points_table().columns:
        for edge in (bin_.low for bin_ in column.bins if bin_.low is not None):
            if column.type == "date":
                cells = date.fromisoformat(edge), date.fromisoformat(edge) - timedelta(1)
            else:
                cells = [
                    type(usual[column.name])(each) if column.name == "ltv" else each for each in (edge, edge - 1e-6)
                ]
            rows += [usual | {column.name: cell} for cell in cells]
    return pl.DataFrame(rows, infer_schema_length=None)


@pytest.mark.parametrize("rows", [lender.new_rows, rows_on_every_edge])
def test_adding_up_the_points_gives_every_decision(rows):
    model = lender.model("scorecard")
    scored = model.score(rows())
    points, favourable = by_adding_points(model.export("scorecard"), rows())
    assert points == scored.points
    assert favourable == [prediction == "yes" for prediction in scored.predictions]


def test_some_of_those_rows_lie_on_the_cut_off():
    model = lender.model("scorecard")
    assert {model.scorecard.cut_off, model.scorecard.cut_off - 1} <= set(model.score(lender.new_rows()).points)


@pytest.mark.parametrize("target", TARGETS)
def test_an_edge_belongs_to_the_same_bin_everywhere(run):
    model, rows = lender.model("scorecard"), rows_on_every_edge()
    assert len(rows) > 20
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula(separator):
    text = lender.model("scorecard").export("scorecard")
    cells = [cell.strip() for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
    assert "=cmd()" in text
    assert [cell for cell in cells if re.match("[=+@-]", cell) and not re.fullmatch("-[0-9.]+", cell)] == []
