"""A population file that has the protected column otherwise than the training file."""

import numpy as np
import polars as pl
import pytest

from fairshift import train
from fairshift.training.job import check
from tests.core.support import FEW, refusal

SEX, IS_FEMALE, EVEN = pl.col("sex"), pl.col("sex") == "female", pl.int_range(pl.len()) % 2 == 0


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("gender", SEX),
        ("gender", 1 + IS_FEMALE.cast(int)),
        ("is_female", IS_FEMALE),
        ("Applicant Sex", SEX.str.head(1)),
        ("q7", SEX.str.to_uppercase()),
        ("q7", SEX.str.head(1).str.to_uppercase()),
    ],
)
def test_the_protected_column_under_another_name_is_refused_with_that_name(name, values):
    error = refusal(check, FEW.spec, FEW.train, FEW.population.with_columns(values.alias(name)).drop("sex"))
    assert (error.code, error.field, repr(name) in error.message) == ("renamed_column", "population", True)


@pytest.mark.parametrize(
    ("own", "other"), [("region", "area"), ("region", "region_code"), ("age", "years_since_birth")]
)
def test_any_attribute_is_told_by_its_values_or_its_name(own, other):
    spec = FEW.spec | {"protected": ["sex", own], "bands": {"age": [40]} if own == "age" else {}}
    assert repr(other) in refusal(check, spec, FEW.train, FEW.population.rename({own: other})).message


def test_a_second_copy_of_it_in_the_training_file_is_known_in_the_population():
    tables = FEW.train.with_columns(gender=SEX), FEW.population.rename({"sex": "gender"})
    assert "'gender'" in refusal(check, FEW.spec, *tables).message


def test_a_population_that_truly_lacks_it_gives_a_conditional_verdict():
    partner = {"partner_sex": pl.when(EVEN).then(pl.lit("male")).otherwise(pl.lit("female"))}
    loans = FEW.train.with_columns(**partner, sex=IS_FEMALE.cast(int))
    population = FEW.population.with_columns(**partner, online=EVEN.cast(int)).drop("sex")
    assert train(FEW.spec | {"tolerance": 0.5}, loans, population).report.verdict.status == "conditional"


@pytest.mark.parametrize("protected", [["sex"], ["sex", "housing"]])
def test_the_protected_column_in_another_coding_is_refused(protected):
    error = refusal(check, FEW.spec | {"protected": protected}, FEW.train, FEW.population.with_columns(SEX.str.head(1)))
    assert (error.code, "'sex'" in error.message) == ("unseen_group", True)


@pytest.mark.parametrize("other", ["vehicle_age", "age_of_employer", "spouse_age"])
def test_the_age_of_something_else_is_not_the_protected_one(other):
    spec = FEW.spec | {"protected": ["age"], "bands": {"age": [40]}, "ignore": ["sex"], "tolerance": 0.5}
    assert train(spec, FEW.train, FEW.population.rename({"age": other})).report.verdict.status == "conditional"


def test_one_value_in_common_does_not_hide_another_coding():
    tables = (
        table.with_columns(race=pl.Series(np.resize(values, len(table))))
        for table, values in ((FEW.train, ["White", "Black", "Other"]), (FEW.population, ["W", "B", "Other"]))
    )
    error = refusal(check, FEW.spec | {"protected": ["sex", "race"]}, *tables)
    assert (error.code, "'race'" in error.message) == ("unseen_group", True)
