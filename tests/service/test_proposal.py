"""What is proposed of a lender's file, whatever its headings and words; and what is left to ask."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairshift.evidence.siblings import probability_families
from fairshift.synthetic import loan_applicants, running_book
from fairshift.tables import read_table
from fairshift_service.datasets.proposal import propose
from tests.service.helpers import finish, submit, upload

BOOKS = Path(__file__).resolve().parents[3] / "shared" / "scenarios" / "books.py"
STATUSES = {"positive_label": ["Paid off"], "negative_label": ["Charged off"], "pending_label": ["Current"]}
ROLES = {
    "label": "status",
    "time": "applied_on",
    "ended": "ended_on",
    "incumbent": "decision",
    "incumbent_score": "old_score",
}
STATUS, ROW = pl.col("status"), pl.int_range(pl.len())


@cache
def book():
    return running_book(3_000).applications.with_columns(application_id=pl.format("A{}", ROW))


@pytest.fixture
def proposed(tmp_path):
    def read(frame, label=None):
        frame.write_csv(path := tmp_path / "applications.csv")
        return propose(read_table(path), label)

    return read


def test_a_running_book_is_described_whole_and_trains_as_proposed(sqlite_client):
    dataset = upload(sqlite_client, book())
    proposal = sqlite_client.get(f"/datasets/{dataset}/proposal").json()
    rate = round((book()["decision"] == "approved").mean(), 3)
    rest = {"protected": ["sex"], "unlabelled": "unselected", "selection_rate": rate, "ignore": ["application_id"]}
    assert proposal["spec"] == ROLES | STATUSES | rest
    assert proposal["reasons"].keys() == proposal["spec"].keys() - {"negative_label", "pending_label"}
    assert proposal["questions"].keys() == {"protected", "gain"}  # whether to compare by age, and the margin
    assert [proposal[key] for key in ("amount", "id_column", "approved")] == [
        "loan_amount",
        "application_id",
        ["approved"],
    ]
    finish(sqlite_client, submit(sqlite_client, train=dataset, **proposal["spec"]))
    unknown = sqlite_client.get(f"/datasets/{dataset}/proposal", params={"label": "nothing"})
    assert (unknown.status_code, unknown.json()["errors"][0]["field"]) == (422, "label")


def test_the_structure_gives_the_columns_without_any_known_word_but_never_which_is_good(proposed):
    coded = book().with_columns(
        STATUS.replace({"Paid off": "K1", "Charged off": "K2", "Current": "K3"}).fill_null("K4"),
        pl.col("decision").replace({"approved": "P", "declined": "Q"}),
        -pl.col("old_score"),
        born=pl.col("applied_on") - pl.duration(days=365 * pl.col("age")),
    )
    names = {name: f"c{place}" for place, name in enumerate(coded.columns)}
    proposal = proposed(coded.rename(names))
    assert {option: names[name] for option, name in ROLES.items()}.items() <= proposal.spec.items()
    assert (proposal.spec["pending_label"], proposal.spec["unselected_label"]) == (["K3"], ["K4"])
    assert not proposal.spec.keys() & {"positive_label", "negative_label"}
    assert "'K1', 'K2'" in proposal.questions["positive_label"]
    assert (proposal.approved, proposal.spec["protected"]) == (["P"], [names["sex"]])


@pytest.mark.parametrize("word", ["Settled", "Closed", "Not paid", "Paid late", "Paid 50%", "Default cured"])
def test_a_word_that_may_mean_either_is_asked_about(proposed, word):
    proposal = proposed(book().with_columns(STATUS.replace({"Paid off": word})))
    assert ("positive_label" in proposal.spec, proposal.spec["negative_label"]) == (False, ["Charged off"])
    assert repr(word) in proposal.questions["positive_label"]


def test_words_that_the_old_score_or_the_dates_contradict_are_not_believed(proposed):
    swapped = book().with_columns(STATUS.replace({"Paid off": "Charged off", "Charged off": "Paid off"}))
    proposal = proposed(swapped)
    assert not proposal.spec.keys() & {"positive_label", "negative_label"}
    assert "better old scores" in proposal.questions["positive_label"]
    undated = book().with_columns(
        status=pl.when(STATUS.eq("Current") & (ROW % 9 == 0)).then(pl.lit("Default")).otherwise(STATUS)
    )
    proposal = proposed(undated)
    assert STATUSES.items() <= proposal.spec.items()
    assert "'Default'" in proposal.questions["positive_label"]


@pytest.mark.parametrize(
    ("heading", "good"),
    [("default_flag", ["0"]), ("is_bad", ["0"]), ("repaid", ["1"]), ("no_default", None), ("target", None)],
)
def test_a_flag_is_sorted_only_by_a_heading_that_leaves_no_doubt(proposed, heading, good):
    loans = loan_applicants(1_000).train
    spec = proposed(loans.with_columns(pl.col("repaid").eq("yes").cast(pl.Int8)).rename({"repaid": heading})).spec
    assert (spec["label"], spec.get("positive_label"), "unlabelled" in spec) == (heading, good, False)


@pytest.mark.parametrize("no_loan", ["Declined", "NA"])
def test_a_status_for_no_loan_and_a_third_decision_are_found(proposed, no_loan):
    withdrew = STATUS.is_null() & (ROW % 10 == 0)
    frame = book().with_columns(
        STATUS.fill_null(no_loan), decision=pl.when(withdrew).then(pl.lit("withdrawn")).otherwise("decision")
    )
    spec, counts = proposed(frame).spec, dict(frame["decision"].value_counts().iter_rows())
    assert (spec["unselected_label"], spec["pending_decision"]) == ([no_loan], ["withdrawn"])
    assert spec["selection_rate"] == round(counts["approved"] / (counts["approved"] + counts["declined"]), 3)
    alone = proposed(frame.drop("decision")).spec
    assert (alone["unselected_label"], alone["unlabelled"], "incumbent" in alone) == ([no_loan], "unselected", False)


def test_look_alikes_get_no_role(proposed):
    is_loan, is_bad = STATUS.is_not_null(), STATUS.eq_missing("Charged off")
    frame = book().drop("decision", "old_score")
    frame = frame.with_columns(
        bankrupt=(~is_loan & (ROW % 5 == 0)),
        previous_loan=pl.when(ROW % 2 == 0).then(pl.lit("Paid")).otherwise(pl.lit("Default")),
        funded_on=pl.when(is_loan).then(pl.col("applied_on") + pl.duration(days=0)),
        gain=pl.when(is_bad).then(-500).otherwise(pl.col("loan_amount") / 10),
        loss=pl.when(is_bad).then("loan_amount").otherwise(0),
    )
    spec = proposed(frame).spec
    assert not spec.keys() & {"incumbent", "incumbent_score", "gain", "loss"}
    assert (spec["label"], spec["time"], spec["ended"]) == ("status", "applied_on", "ended_on")
    assert spec["ignore"] == ["application_id", "funded_on"]


def test_between_two_outcomes_the_user_chooses_and_the_rest_follows(proposed):
    frame = loan_applicants(1_000).train.with_columns(defaulted=ROW % 4 == 0)
    proposal = proposed(frame)
    assert ("label" in proposal.spec, "'repaid', 'defaulted'" in proposal.questions["label"]) == (False, True)
    assert proposed(frame, "defaulted").spec["positive_label"] == ["false"]


def test_declined_applicants_with_a_filler_for_an_outcome_are_pointed_out(proposed):
    frame = book().with_columns(defaulted=STATUS.eq_missing("Charged off")).drop("status", "ended_on")
    proposal = proposed(frame)
    assert "unlabelled" not in proposal.spec
    assert "will count as loans" in proposal.questions["unlabelled"]


@pytest.mark.parametrize("dropped", [["status"], ["status", "ended_on"]])
@pytest.mark.parametrize(("heading", "event"), [("default_flag", "Charged off"), ("repaid", "Paid off")])
def test_a_flag_whose_0_holds_the_open_loans_is_not_taken_for_an_outcome(proposed, heading, event, dropped):
    proposal = proposed(book().with_columns(STATUS.eq(event).cast(pl.Int8).alias(heading)).drop(dropped))
    assert (proposal.spec["label"], proposal.spec.keys() & STATUSES.keys()) == (heading, set())
    assert "marked '0' may include some that are still running" in proposal.questions["positive_label"]


def test_blanks_that_may_be_loans_are_not_taken_for_the_declined(proposed):
    frame = book().drop("decision")
    proposal = proposed(frame.with_columns(STATUS.fill_null("Declined").replace("Current", None)))
    assert not proposal.spec.keys() & {"unlabelled", "selection_rate"}
    assert f"{len(frame.filter(status='Current')):,} rows are empty" in proposal.questions["unlabelled"]
    loans = frame.drop_nulls("status").with_columns(pl.when(ROW % 20 > 0).then(pl.col("status", "ended_on")))
    assert not proposed(loans).spec.keys() & {"unlabelled", "selection_rate"}


@pytest.mark.parametrize(("heading", "values"), [("default", ["yes", "no"]), ("credit_rating", ["Bad", "Good"])])
def test_an_applicants_past_is_not_taken_for_the_outcome(proposed, heading, values):
    past = pl.when(ROW % 9 == 0).then(pl.lit(values[0])).otherwise(pl.lit(values[1])).alias(heading)
    frame = book().with_columns(past, STATUS.replace({"Paid off": "P", "Charged off": "W", "Current": "L"}))
    assert proposed(frame.drop("ended_on")).spec["label"] == "status"


@pytest.mark.parametrize("headings", [("annual_revenue", "max_loss"), ("expected_profit", "lgd")])
def test_an_applicants_accounts_and_a_percentage_are_no_gain_or_loss(proposed, headings):
    frame = book().with_columns(pl.col("income").fill_null(9).alias(headings[0]), (ROW % 50 + 20).alias(headings[1]))
    assert not proposed(frame).spec.keys() & {"gain", "loss"}


def test_an_expired_loan_may_have_been_repaid(proposed):
    loans = book().drop_nulls("status").drop("decision", "ended_on")
    proposal = proposed(loans.with_columns(STATUS.replace("Paid off", "Expired")), "status")
    assert "'Expired'" in proposal.questions["positive_label"]


def test_probabilities_are_siblings_by_their_sum_or_their_names():
    rng = np.random.default_rng(0)
    first, second = (rng.dirichlet(np.ones(4), 500).round(2) for _ in range(2))
    columns = dict(zip(["w", "x", "y", "z", "p_white", "p_black"], [*first.T, *second.T], strict=False))
    frame = pl.DataFrame(columns | {"used_3m": rng.random(500), "used_6m": rng.random(500)})
    assert sorted(probability_families(frame)) == [["p_white", "p_black"], ["w", "x", "y", "z"]]


@pytest.mark.skipif(not BOOKS.exists(), reason="The shared books are not here.")
@pytest.mark.parametrize("name", ["knock-outs", "private-score", "real", "real-young"])
def test_other_lenders_books(proposed, name):
    books = importlib.util.module_from_spec(found := importlib.util.spec_from_file_location("books", BOOKS))
    found.loader.exec_module(books)
    table = books.build(books.BOOKS[name], 1, 4_000)[0] if name in books.BOOKS else books.real(1, name != "real")[0]
    spec = proposed(pl.read_csv(table.to_csv(index=False).encode(), infer_schema=False)).spec
    statuses = {option: values for option, values in STATUSES.items() if values[0] in set(table.status)}
    assert (ROLES | statuses | {"gain": "gain", "loss": "loss"}).items() <= spec.items()
    assert (spec["protected"], spec["ignore"]) == (
        (["sex"], ["application_id"]) if "sex" in table else (["group"], ["rate"])
    )
