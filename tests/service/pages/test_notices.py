"""What stands with the verdict: the columns that were left out, and effects that a lender must know of."""

from functools import cache

import polars as pl
import pytest

from fairshift import train
from fairshift.report import Caution
from fairshift.synthetic import loan_applicants
from fairshift_service.cli.summary import print_summary
from fairshift_service.pages import render_model_card, render_report
from tests.service.pages.rendered import part, text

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


def forms(record, capsys):
    """The page, the card and the terminal, each as its first screen and as a whole."""
    print_summary(record)
    terminal, page, card = " ".join(capsys.readouterr().out.split()), render_report(record), render_model_card(record)
    screens = text(part(page, "verdict")), card.partition("## Warnings")[0], terminal.partition("Each group against")[0]
    return zip(screens, (page, card, terminal), strict=True)


def test_the_first_screen_names_the_columns_left_out_and_holds_them_not_against_the_model(capsys):
    for screen, whole in forms(report(), capsys):
        named = screen.partition("Left out of the model: ")[2].partition(".")[0]
        assert set(named.split("; ")) == {"race", "title", "recovered"}
        assert [words for words in LEFT_OUT if words not in whole] == []
        assert "with a warning" not in screen
        assert "met, but" not in screen


@pytest.mark.parametrize("code", ["direction_reversed", "category_reversed"])
def test_warnings_about_directions_are_on_the_first_screen_once(code, capsys):
    warnings = [Caution(code=code, message=f"Message {each}.", remedy="Look.", column=each) for each in "ab"]
    for screen, _ in forms(report().model_copy(update={"warnings": [*report().warnings, *warnings]}), capsys):
        assert [screen.count(each.message) for each in warnings] == [1, 1]
