"""What stands with the verdict: the columns that were left out, and effects that a lender must know of."""

from functools import cache

import polars as pl
import pytest

from fairshift import train
from fairshift.report import Caution
from fairshift.synthetic import loan_applicants
from fairshift_service.cli.summary import print_summary
from fairshift_service.pages import render_model_card, render_report

LEFT_OUT = ["records race or ethnicity", "all but copies the protected", "gives the outcome away"]


@cache
def report():
    loans = loan_applicants(3_000)
    table = loans.train.with_columns(
        race=pl.int_range(pl.len()) % 3,
        title=pl.col("sex").replace({"male": "Mr", "female": "Ms"}),
        recovered=(pl.col("repaid") == "no") * pl.col("loan_amount"),
    )
    return train(loans.spec | {"tolerance": 0.5}, table, loans.population).report


def first_screens(record, capsys):
    print_summary(record)
    terminal = " ".join(capsys.readouterr().out.split()).partition("Each group against")[0]
    page = render_report(record).partition('<section id="verdict"')[2].partition("</section>")[0]
    return page, render_model_card(record).partition("## Warnings")[0], terminal


def test_the_first_screen_says_why_each_column_was_left_out_and_holds_it_not_against_the_model(capsys):
    for screen in first_screens(report(), capsys):
        assert [words for words in ("Left out of the model", *LEFT_OUT, "allow_inputs") if words not in screen] == []
        assert "with a warning" not in screen
        assert "met, but" not in screen


@pytest.mark.parametrize("code", ["direction_reversed", "category_reversed", "monotone_cost"])
def test_warnings_about_directions_are_on_the_first_screen_once(code, capsys):
    warnings = [Caution(code=code, message=f"Message {each}.", remedy="Look.", column=each) for each in "ab"]
    record = report().model_copy(update={"warnings": [*report().warnings, *warnings]})
    for screen in (*first_screens(record, capsys), render_report(record)):
        assert [screen.count(each.message) for each in warnings] == [1, 1]
