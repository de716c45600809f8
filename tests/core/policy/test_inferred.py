import json
import re

import polars as pl
import pytest

from fairshift.synthetic import as_seen, running_book
from tests.core.book.books import first
from tests.core.policy.lending import FATES, PLAIN, ROWS, RULES, TRUTH, fitted, loaded
from tests.core.support import approved

BANKRUPT = TRUTH.filter(pl.col("bankrupt") == "yes")


def stopping(condition, rows=ROWS):
    return as_seen(rows.with_columns(decision=pl.when(condition).then(pl.lit("declined")).otherwise("decision")), FATES)


def about(data, code):
    """The rules that the warnings of this code offer, as a user would paste them."""
    return [json.loads(re.search(r"\{.*\}", each.remedy)[0])["where"] for each in data.cautions if each.code == code]


@pytest.mark.parametrize("stated", [[], RULES[1:]], ids=["no rules", "another one"])
def test_a_value_that_was_never_approved_is_kept_out_and_named(stated):
    model = fitted(PLAIN | {"rules": stated})
    assert not approved(model, BANKRUPT).any()
    assert [(each.where, each.inferred) for each in model.policy.terms.rules][len(stated) :] == [
        ({"bankrupt": "yes"}, True)
    ]
    assert "constant_column" not in [each.code for each in model.document.warnings]


def test_it_can_be_stated_or_turned_off():
    assert about(loaded(PLAIN), "rule_inferred") == [{"bankrupt": "yes"}]
    assert about(loaded(PLAIN | {"rules": RULES[:1]}), "rule_inferred") == []
    assert approved(fitted(PLAIN | {"infer_rules": False}), BANKRUPT).mean() > 0.3


@pytest.mark.parametrize(
    ("written", "where"),
    [
        ((pl.col("bankrupt") == "yes").cast(pl.Int64), {"min": 1}),
        (pl.when(pl.col("bankrupt") == "no").then(pl.col("loan_amount") * 1.5).otherwise(-9), -9),
        (
            pl.when(pl.col("bankrupt") == "no").then(pl.col("loan_amount").cast(pl.String)).otherwise(pl.lit("No hit")),
            "No hit",
        ),
        (
            pl.when(pl.col("bankrupt") == "no")
            .then(pl.lit("no"))
            .otherwise(pl.format("chapter {}", pl.int_range(pl.len()) % 2)),
            ["chapter 0", "chapter 1"],
        ),
    ],
    ids=["a flag", "a code", "a word", "two values"],
)
def test_however_the_column_is_written(written, where):
    (found,) = about(loaded(PLAIN, ROWS.with_columns(bankrupt=written)), "rule_inferred")
    assert (sorted(found["bankrupt"]) if isinstance(where, list) else found["bankrupt"]) == where


def test_loans_that_cannot_be_told_among_the_population_only_suggest_it():
    spec = {
        "label": "ever_bad",
        "positive_label": False,
        "protected": ["sex"],
        "features": ["income", "debt_ratio", "bankrupt"],
    }
    data = loaded(spec, FATES.filter(pl.col("decision") == "approved"), TRUTH)
    assert (data.terms.rules, about(data, "rule_suggested")[0]) == ([], {"bankrupt": "yes"})


def test_one_exception_does_not_hide_a_flag():
    is_excepted = pl.int_range(1, pl.len() + 1) == first(
        pl.col("bankrupt") == "no", ROWS.with_columns(bankrupt=pl.when(pl.col("status").is_not_null()).then("bankrupt"))
    )
    rows = ROWS.with_columns(bankrupt=((pl.col("bankrupt") == "yes") | is_excepted).cast(pl.Int64))
    assert about(loaded(PLAIN, rows), "rule_inferred") == [{"bankrupt": {"min": 1}}]


def test_a_code_that_was_approved_is_in_no_rule():
    is_coded, place = pl.int_range(pl.len()) % 10 == 0, pl.int_range(pl.len())
    late = pl.when(pl.col("bankrupt") == "yes").then(3 + place % 2).when(is_coded).then(999).otherwise(place % 3)
    everyone = loaded(PLAIN, ROWS.with_columns(bankrupt=late)).population
    assert everyone.rows.ruled_out.tolist() == (ROWS["bankrupt"] == "yes").to_list()


def test_a_blank_is_only_suggested():
    data = loaded(
        PLAIN, ROWS.with_columns(bankrupt=pl.when(pl.col("bankrupt") == "no").then(pl.col("loan_amount") * 2))
    )
    assert (data.terms.rules, about(data, "rule_suggested")) == ([], [{"bankrupt": None}])


def test_a_cliff_in_a_number_is_suggested_at_a_round_threshold():
    data = loaded(PLAIN, stopping(pl.col("loan_amount") >= 20_000))
    assert about(data, "rule_suggested") == [{"loan_amount": {"min": 20_000}}]
    assert len(data.terms.rules) == 1


def test_a_cut_off_on_a_score_is_no_rule():
    data = loaded(running_book(100).spec, running_book(12_000).applications)
    assert [each.code for each in data.cautions if each.code.startswith("rule")] == []


def test_one_that_alone_would_break_the_limit_is_put_to_the_user():
    data = loaded(PLAIN, stopping(pl.col("employment") == "part-time"))
    assert about(data, "rule_not_applied") == [{"employment": "part-time"}]
    assert [each.where for each in data.terms.rules] == [{"bankrupt": "yes"}]
