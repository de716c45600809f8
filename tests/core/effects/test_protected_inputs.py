import numpy as np
import polars as pl
import pytest

from fairshift.features.characteristics import characteristic_of
from fairshift.reporting.cautions import about_inputs
from fairshift.spec import Spec
from fairshift.training.plan import load_tables

RNG, ROWS = np.random.default_rng(0), 3_000
FEMALE, JOINT, AGE = RNG.random(ROWS) < 0.45, RNG.random(ROWS) < 0.4, RNG.integers(20, 85, ROWS)
RACE = RNG.choice(["White", "Black", "Asian", "Other"], ROWS, p=[0.5, 0.15, 0.2, 0.15])
SEX = np.where(FEMALE, "Female", "Male")


def warned(protected, column, name="x", **options):
    frame = pl.DataFrame({"a": protected, name: column, "good": np.arange(ROWS) % 3 > 0}, nan_to_null=True)
    spec = Spec.parse({"label": "good", "protected": ["a"], "features": [name]} | options)
    data = load_tables(spec.resolve(has_population=False, has_test=False), frame, None, None)
    return {each.code: each for each in (*data.cautions, *about_inputs(data))}


@pytest.mark.parametrize(
    ("protected", "copy", "said"),
    [
        (SEX, 1 + FEMALE, "copies the protected 'a'."),
        (np.where(JOINT, "Joint", SEX), 1 + FEMALE, f"on {1 - JOINT.mean():.0%} of the rows"),
        (SEX, np.where(JOINT, 3, 1 + FEMALE), f"on {1 - JOINT.mean():.0%} of the rows"),
        (SEX, np.where(JOINT, "J", np.where(FEMALE, "K", "L")), "% of the rows"),
        (SEX, np.where(JOINT, np.nan, FEMALE), "% of the rows"),
        (np.where(JOINT, None, SEX).tolist(), 1 + FEMALE, "copies the protected 'a'."),
        (np.where(JOINT, "Joint", SEX), np.where(RNG.random(ROWS) < 0.15, 6, 1 + FEMALE), "% of the rows"),
        (np.where(JOINT, "Joint", RACE), np.unique(RACE, return_inverse=True)[1], "% of the rows"),
        (RACE, (RACE == "Black") * 1, "'a'"),
        (AGE >= 62, np.where(JOINT, np.nan, 2024 - AGE), "% of the rows"),
        (AGE >= 62, [f"band {(age + 10) // 20}" for age in AGE], "% of the rows"),
    ],
)
def test_a_copy_is_found_under_any_coding_and_on_a_part_of_the_rows(protected, copy, said):
    assert said in warned(protected, copy)["protected_proxy"].message


@pytest.mark.parametrize(
    "column",
    [
        RNG.normal(size=ROWS) + 2 * FEMALE,
        RNG.random(ROWS) < np.where(FEMALE, 0.8, 0.2),
        RNG.choice([f"branch {k}" for k in range(150)], ROWS),
        np.where(FEMALE & JOINT, "nurse", "other"),
    ],
)
def test_a_column_that_only_leans_to_a_group_is_no_copy(column):
    assert warned(SEX, column) == {}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("SEX applicantSex co-applicant_sex_1 Gender is_female CODE_GENDER", "sex"),
        ("derived_race applicant_ethnicity-1 is_black ethnicgroup", "race or ethnicity"),
        ("age AGE applicant_age_above_62 DOB DAYS_BIRTH account_holder_age SeniorCitizen", "age"),
        ("religion is_muslim Konfession faith", "religion"),
        ("marital-status MARRIAGE NAME_FAMILY_STATUS maritalstatus état_civil is_single", "marital status"),
        ("native_country country_of_birth CountryOfOrigin origin foreign-worker nationalité", "national origin"),
        ("mortgage average_wage Essex trace loan_age age_of_oldest_trade tract_median_age country", None),
        ("origination_channel lead_origin is_single_family black_list good_faith_estimate title international", None),
    ],
)
def test_a_name_is_read_word_by_word(names, expected):
    assert {(characteristic_of(name, {}) or [None])[0] for name in names.split()} == {expected}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("Male,Female,Joint,Sex Not Available", "sex"),
        ("M,F,U", "sex"),
        ("Mr,Mrs,Dr", "sex"),
        ("White,Black or African American,Asian", "race or ethnicity"),
        ("white,black", "race or ethnicity"),
        ("Catholic,Muslim,None", "religion"),
        ("Never-married,Divorced", "marital status"),
        ("Muslim,Other", "religion"),
        ("White,Non-White", "race or ethnicity"),
        ("United-States,Mexico,India,Laos", "national origin"),
        ("white,black,silver", None),
        ("Single,Joint", None),
        ("Georgia,New Mexico,Indiana,Texas", None),
        ("Handy man,Delivery man,Clerk", None),
        ("A,B,F,M", None),
        ("Single Family (1-4 Units),Single Family:Manufactured,Multifamily", None),
    ],
)
def test_values_give_a_characteristic_away_under_any_name(values, expected):
    assert characteristic_of("x", dict.fromkeys(values.split(","), 10)) == (expected and (expected, "values"))


def test_the_origin_of_a_car_or_of_an_application_is_no_national_origin():
    assert characteristic_of("vehicle_made_in", {"Germany": 10, "Japan": 10}) is None
    assert characteristic_of("origin", {"web": 10, "branch": 10}) is None


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("home_country", "India,Poland,UK,Nigeria", "national origin"),
        ("passport", "British,Polish,Other", "national origin"),
        ("product", "UK car loan,UK personal loan", None),
        ("region", "North England,South England,Wales", None),
        ("region", "England,UK,Wales", None),
        ("employer", "British Gas,British Airways,NHS", None),
        ("relationship_status", "New customer,Existing customer", None),
        ("relationship_status", "Single,Couple", "marital status"),
    ],
)
def test_an_origin_needs_two_whole_countries_and_a_relationship_may_be_with_the_lender(name, values, expected):
    assert (characteristic_of(name, dict.fromkeys(values.split(","), 10)) or [None])[0] == expected


def test_m_and_f_are_no_sexes_where_the_name_says_what_else_they_are():
    assert characteristic_of("pay_frequency", {"M": 10, "F": 10}) is None


def test_an_attribute_that_is_not_protected_is_named_as_an_input():
    assert "records sex, to judge by its values" in warned(RACE, SEX)["protected_input"].message
    assert warned(RACE, AGE, "Borrower age")["protected_input"].column == "Borrower age"


@pytest.mark.parametrize("names", [["p_black", "p_white", "p_other"], ["x", "y", "z"]])
def test_the_siblings_of_a_named_probability_are_no_inputs_unless_they_are_allowed(names):
    def loaded(**options):
        spec = Spec.parse({"label": "good", "protected": ["race"], **chosen, **options})
        return load_tables(spec.resolve(has_population=False, has_test=False), frame, None, None)

    rng, chosen = np.random.default_rng(1), {"group_probabilities": {"race": {"Black": names[0]}}}
    frame = pl.DataFrame(rng.dirichlet([1, 1, 1], ROWS).round(3), names).with_columns(
        utilisation=rng.random(ROWS), good=np.arange(ROWS) % 3 > 0
    )
    assert loaded().encoder.names == ["utilisation"]
    said = [each.message for each in loaded().cautions if each.code == "protected_proxy_left_out"]
    assert f"Column '{names[1]}' is a probability of 'race', as '{names[0]}' is, so it was left out." in said
    assert set(loaded(allow_inputs=[names[1]]).encoder.names) == {"utilisation", names[1]}


def test_a_date_as_an_input_suggests_time_and_a_date_of_birth_is_an_age():
    dates = pl.Series(19_000 + AGE).cast(pl.Date)
    assert "name it in `time`" in warned(SEX, dates, "applied")["date_input"].remedy
    assert list(warned(SEX, dates, "date_of_birth")) == ["protected_input"]
