"""An option is declared once: every check and interface follows from the spec, also for options that it lacks today."""

import re
from datetime import date
from typing import Annotated, Literal, get_args

import polars as pl
import pytest
import typer
from pydantic import StrictInt
from typer.testing import CliRunner
from typer_di import create_di_wrapper

from fairshift import InputError, search, train
from fairshift.alternatives.candidates import Grid
from fairshift.alternatives.options import SearchOptions, SearchSpec
from fairshift.audit.options import inherit
from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec
from fairshift.evidence.roles import columns_with_roles, match_columns
from fairshift.options import Column, Columns, Options, When, option
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift_service.cli.flags import flags_of, group
from fairshift_service.cli.spec import MAPPINGS
from tests.core.support import FEW, refusal
from tests.reference import options as table_of_options


class Extra(Options):
    closed: Column | None = option(
        "Date of closing", "rows", None, columns=Columns("exclusive", "date"), when=[When("time")]
    )
    """A column with the day on which each loan ended."""
    extracted: date | None = option("Day of the count", "rows", None, inherited=False)
    """The day that the outcomes are known for."""
    months: StrictInt | None = option("Months", "rows", None, ge=1)
    """How long a loan is followed."""
    aim: Literal["low_risk", "profit"] = option("Aim", "model", "low_risk")
    """What the model is to achieve."""
    capped: list[str] = option("Columns to cap", "inputs", [], columns=Columns("input", "number"))
    """Inputs whose largest values are cut."""


class WiderSpec(Extra, Spec):
    pass


class WiderAudit(Extra, ModelAuditSpec):
    pass


DAY = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 300)
DATED = FEW.train.with_columns(applied=DAY, closed_on=DAY.reverse())
ASKED = FEW.spec | {"time": "applied", "closed": "Closed On", "extracted": "2025-01-31", "months": 12}


def resolved(options):
    return WiderSpec.parse(options).resolve(has_population=False, has_test=False)


@pytest.mark.parametrize("spec", [Spec, DecisionAuditSpec, ModelAuditSpec, SearchOptions])
def test_every_field_is_declared_with_a_label_and_help(spec):
    assert {name for name, each in spec.declared().items() if each.title and each.help} == set(spec.model_fields)


def test_conditions_and_clashes_name_options_that_exist():
    # `declared` passes over those that a spec lacks, so a slip of the pen would go unseen.
    fields = [*Spec.model_fields.values(), *DecisionAuditSpec.model_fields.values()]
    options = [each for field in fields for each in field.metadata if hasattr(each, "when")]
    named = {when.option for each in options for when in each.when}
    named |= {name for each in options if each.columns for name in each.columns.apart_from}
    assert {"algorithm", "monitor"} <= named <= set(Spec.model_fields)


def test_the_command_lines_help_shows_how_to_write_each_object():
    helps = {each.name: get_args(each.annotation)[1].help for each in flags_of(Spec)}
    objects = {name for name, each in Spec.declared().items() if each.shape == "object"}
    assert set(MAPPINGS) < objects
    assert [name for name in objects if not re.search("Write [A-Za-z]+:|Give a JSON file", helps[name])] == []


def test_a_new_option_has_a_line_in_the_manual():
    assert "|`closed`||A column with the day on which each loan ended.|" in table_of_options(WiderSpec)


def test_a_new_options_column_is_found_recorded_and_no_input():
    model = fit_tables(WiderSpec.parse(ASKED), DATED).model
    assert {column.name for column in model.inputs} == set(FEW.train.columns) - {"sex", "repaid"}
    assert (model.provenance.spec["closed"], model.provenance.spec["extracted"]) == ("closed_on", "2025-01-31")


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"closed": "closed_at"}, "closed", "Did you mean 'closed_on'"),
        ({"closed": "applied"}, "closed", "named in both `time` and `closed`"),
        ({"features": ["closed_on"]}, "features", "named in both `closed` and `features`"),
        ({"capped": ["income"], "ignore": ["income"]}, "capped", "named in both `ignore` and `capped`"),
        ({"time": None}, "closed", "`closed` does not apply without `time`. Leave it out."),
    ],
)
def test_a_new_option_is_checked(options, field, words):
    error = refusal(lambda: match_columns(resolved(ASKED | options), DATED.columns))
    assert (error.field, words in error.message) == (field, True)


def test_an_audit_inherits_a_new_option_as_far_as_it_can():
    def inherited(columns, **given):
        spec, lacking = inherit(WiderAudit.parse(given), resolved(ASKED).as_applied(), columns)
        return spec.closed, spec.months, spec.extracted, lacking

    assert inherited(["sex", "applied", "closed_on"]) == ("Closed On", 12, None, [])
    assert inherited(["sex", "applied"], months=6) == (None, 6, None, ["Closed On"])
    assert inherited(["sex", "closed_on"]) == (None, 12, None, ["applied"])


def test_a_search_drops_an_input_from_a_new_option_too():
    grid = Grid.of(resolved(FEW.spec | {"capped": ["income", "age"]}), SearchOptions())
    spec = grid.spec_of(grid.crossed([["income"]])[0])
    assert (spec.capped, spec.ignore) == (["age"], ["income"])


def test_a_new_option_has_a_flag():
    app, seen = typer.Typer(), []

    @app.command()
    @create_di_wrapper
    def command(flags: Annotated[dict, group(flags_of(WiderSpec))]):
        seen.append(WiderSpec.parse(flags))

    line = "--label y --protected a --closed c --extracted 2025-01-31 --months 12 --aim profit --capped x --capped z"
    assert CliRunner().invoke(app, line.split()).exit_code == 0
    new = {"closed": "c", "extracted": date(2025, 1, 31), "months": 12, "aim": "profit", "capped": ["x", "z"]}
    assert seen[0].given() == {"label": "y", "protected": ["a"]} | new
    (aim,) = (each for each in typer.main.get_command(app).params if each.name == "aim")
    assert (aim.help, aim.rich_help_panel) == ("What the model is to achieve. One of low_risk, profit.", "The model")


def test_columns_of_probabilities_are_no_inputs_however_they_are_spelled():
    spec = Spec.parse({"label": "y", "protected": ["race"], "group_probabilities": {"race": {"Black": "P Black"}}})
    assert "p_black" in columns_with_roles(match_columns(spec, ["y", "income", "p_black"]))


def test_a_spec_is_read_as_the_dict_that_it_was_made_from():
    with pytest.raises(InputError, match="no field 'search'"):
        train(SearchSpec.parse(FEW.spec | {"search": {"learners": ["mlp"]}}), FEW.train)
    unchecked = Spec.parse(FEW.spec).model_copy(update={"tolerance": 7})
    assert [refusal(run, unchecked, FEW.train).field for run in (train, search)] == ["tolerance"] * 2
