"""A review, a scorecard and a search for alternatives in the app, at a phone's width and with no JSON."""

import json
import re
import sqlite3

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.service.helpers import applicants, finish, submit, upload
from tests.service.pages.browsing import (
    PHONE,
    button,
    complains,
    downloaded,
    fits,
    follow,
    give,
    group,
    new_job,
    sent,
    shown_job,
    start_blank,
    tick,
    type_row,
    unfold,
    unfold_report,
    visit,
)

DEBT = "Too much debt for the income"
REVIEW = {
    "label": "repaid",
    "positive_label": "yes",
    "protected": ["sex", "age"],
    "unlabelled": "unselected",
    "bands": {"age": [50]},
    "reference": {"sex": "male", "age": "<50"},
    "monitor": ["region"],
    "min_group_share": 0.05,
    "criterion": "impact_ratio",
    "time": "applied",
    "weight": "stands_for",
    "ignore": ["p_female"],
    "learner": "scorecard",
    "points": {"base": 700, "pdo": 40},
    "special_values": {"years_employed": [-9]},
    "reason_codes": {DEBT: ["debt_ratio", "loan_amount"]},
    "selection_rate": 0.6,
    "name": "Cards 2024",
}


def book(seed=0):
    """All applicants of half a year, with a weight, a code among amounts, and each one's chance of being a woman."""
    everyone, rng = applicants(seed=seed).applicants, np.random.default_rng(seed)
    signal = rng.normal(2.5 * (everyone["sex"] == "female").to_numpy() - 1.25)
    return everyone.with_columns(
        applied=pl.date(2024, 1, 1) + pl.duration(days=pl.Series(rng.integers(0, 182, len(everyone)))),
        stands_for=pl.Series(rng.integers(1, 3, len(everyone))),
        years_employed=pl.when(pl.int_range(pl.len()) % 9 == 0).then(-9).otherwise("years_employed"),
        p_female=pl.Series(1 / (1 + np.exp(-2.5 * signal))).round(3),
    )


@pytest.fixture(scope="module")
def scorecard(sqlite_client):
    return finish(sqlite_client, submit(sqlite_client, **REVIEW, train=upload(sqlite_client, book())))


@pytest.fixture(autouse=True)
def on_a_phone(page):
    page.set_viewport_size(PHONE)


def add_line(page, adder, **answers):
    button(page, adder).click()
    line = page.locator(".lines", has=button(page, adder)).locator(".line").last
    for label, value in answers.items():
        field = line.get_by_label(label)
        field.select_option(value) if label == "Column" else field.fill(value)


def test_the_form_asks_for_a_review_and_a_scorecard_and_gives_them_back(page, url, scorecard):
    new_job(page, url, book())
    page.get_by_label("Date of application").select_option("applied")
    for summary in ("Leave out columns", "are codes", "your own words", "several applicants", "Measure other groups"):
        unfold(page, summary)
    tick(page, "Columns to leave out", "p_female")
    add_line(page, "Add special values", Column="years_employed", Values="−9")
    for column in REVIEW["reason_codes"][DEBT]:
        add_line(page, "Add a reason", Column=column, Wording=DEBT)
    page.get_by_label("Column of sampling weights").select_option("stands_for")
    tick(page, "Groups", "age")
    page.get_by_label("Cut age at").fill("50,5")
    button(page, "Start the job").click()
    complains(group(page, "Where to cut numbers into bands"), "“50,5” could be one number or two")
    page.get_by_label("Cut age at").fill("50")
    for column, value in REVIEW["reference"].items():
        page.get_by_label(f"Reference for {column}").select_option(value)
    tick(page, "Columns to watch", "region")
    page.get_by_label("Smallest share").fill("0.05")
    page.get_by_label("Criterion").select_option("impact_ratio")
    page.get_by_label("Model", exact=True).select_option("scorecard")
    typed = {"Base score": "700", "Points that double": "40", "Share to select": "0.6"}
    for label, value in typed.items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Name", exact=True).fill("Cards 2024")
    assert fits(page)
    spec = sent(page)
    assert spec == REVIEW | {"train": spec["train"]}

    visit(page, url, f"jobs/{scorecard['id']}")
    expect(page.locator("h1")).to_have_text("Cards 2024")
    assert fits(page)
    assert set(pl.read_csv(downloaded(page, "Comparisons as CSV"))["column"]) == {"sex", "age", "region"}
    follow(page, "Change and run again")
    expect(page.get_by_label("Wording", exact=True).first).to_be_visible()
    assert sent(page) == REVIEW | {key: scorecard["spec"][key] for key in ("train", "points")}
    give(page, "Training file", "by-quarter.csv", book().with_columns(applied=pl.lit("spring")))
    expect(page.get_by_text("“applied” was chosen under “Date of application”, but")).to_be_visible()


def test_a_scorecard_gives_points_a_risk_and_reasons_and_is_exported(page, url, sqlite_client, scorecard):
    model = sqlite_client.get(f"/models/{scorecard['model_id']}").json()
    row = book().select(each["name"] for each in model["inputs"]).row(0, named=True)
    row |= {"debt_ratio": 0.7, "income": 15_000, "years_employed": -9}
    wanted = sqlite_client.post("/predict", json={"model_id": model["id"], "records": [row], "explain": True}).json()
    visit(page, url, f"models/{model['id']}")
    expect(page.get_by_label("years_employed", exact=True)).to_have_accessible_description("Not amounts: -9")
    type_row(page, row)
    button(page, "Score the row").click()
    figures = page.locator(".result dd")
    cut_off = sqlite_client.get(f"/jobs/{scorecard['id']}/report").json()["scorecard"]["cut_off"]
    points = f"{wanted['points'][0]}Cut-off: {cut_off} or more"
    expect(figures).to_have_text([f"{wanted['scores'][0]:.3f}Cut-off: above 0.5", points, f"{wanted['risks'][0]:.1%}"])
    expect(page.locator(".result")).to_contain_text(model["risk"]["assumption"])
    reasons = page.get_by_role("list", name="Reasons for the refusal").get_by_role("listitem")
    expect(reasons).to_contain_text(
        [f"{each['points_lost']} point" for each in wanted["reasons"][0]["adverse_reasons"]]
    )
    expect(reasons.filter(has_text=DEBT)).to_contain_text("debt_ratio: 0.7")
    assert fits(page)

    assert {"column", "bin", "points"} <= set(pl.read_csv(downloaded(page, "Export")).columns)
    page.get_by_role("radio", name="SQL").check()
    page.get_by_label("Database").select_option("sqlite")
    page.get_by_label("Table of applicants", exact=True).fill("new")
    database = sqlite3.connect(":memory:")
    database.execute(f"create table new as select {', '.join(f'? as {name}' for name in row)}", list(row.values()))
    prediction, score, *_ = database.execute(downloaded(page, "Export").read_text(encoding="utf-8")).fetchone()
    page.get_by_role("radio", name="Checking query").check()
    expect(page.get_by_label("Table of applicants", exact=True)).to_be_hidden()
    assert database.execute(downloaded(page, "Export").read_text(encoding="utf-8")).fetchall() == []
    database.close()
    page.get_by_role("radio", name="Checking rows").check()
    assert json.loads(downloaded(page, "Export").read_text())["inputs"].keys() == row.keys()
    assert (prediction, score) == (wanted["predictions"][0], pytest.approx(wanted["scores"][0]))
    page.get_by_role("radio", name="ONNX").check()
    served = sqlite_client.get(f"/models/{model['id']}/export", params={"format": "onnx"})
    assert downloaded(page, "Export").read_bytes() == served.content


def test_a_models_audit_goes_by_period_and_may_ask_another_question(page, url, sqlite_client, scorecard):
    def run_the_audit():
        with page.expect_response(lambda reply: reply.request.method == "POST") as reply:
            button(page, "Run the audit").click()
        return reply.value.json()

    poorer = pl.when(pl.col("applied").dt.month() == 6).then(pl.col("income") / 3).otherwise("income")
    visit(page, url, f"models/{scorecard['model_id']}")
    give(page, "New rows", "later.csv", book(seed=1).with_columns(income=poorer))
    page.get_by_label("Everyone, or a fair sample").check()
    as_trained = run_the_audit()

    page.get_by_label("Ask another question").check()
    for column in REVIEW["protected"]:
        group(page, "Groups").get_by_role("checkbox", name=re.compile(f"^{column}")).uncheck()
    group(page, "Columns to watch").get_by_label("region").uncheck()
    tick(page, "Groups", "region")
    page.get_by_label("Date of application").select_option("")
    page.get_by_label("Criterion").select_option("demographic_parity")
    other = run_the_audit()
    assert ({each["column"] for each in other["comparisons"]}, other["timeline"]) == ({"region"}, None)
    assert other["criterion"] == "demographic_parity"
    rows = page.get_by_role("region", name="Audits").locator("tbody tr")
    expect(rows).to_contain_text([re.compile("another question.*Risk difference"), "Impact ratio"])
    expect(page.locator("#history .dot")).to_have_count(1)
    expect(page.locator(".notice")).to_contain_text(["another question", as_trained["verdict"]["summary"]])
    assert fits(page)

    visit(page, url, f"audits/{as_trained['id']}")
    unfold_report(page)
    women = next(each for each in as_trained["comparisons"] if each["group"] == "female")
    lines = page.get_by_role("region", name="sex", exact=True).locator("tbody tr")
    expect(lines).to_contain_text([re.compile("^maleReference"), re.compile(f"^female.*{women['impact_ratio']:.3f}")])
    assert len(pl.read_csv(downloaded(page, "Comparisons as CSV"))) == len(as_trained["comparisons"])
    periods = page.get_by_role("region", name="By month of applied").locator("tbody tr")
    expect(periods).to_have_count(6)
    expect(periods.filter(has_text="drifted")).to_contain_text(["2024-06"])
    expect(page.locator("main")).to_contain_text(f"The score: PSI {as_trained['score_psi']:.3f}")
    assert fits(page)


def test_groups_that_are_known_by_probability_are_at_best_conditional(page, url, sqlite_client):
    frame = book().drop("sex", "applied", "stands_for")
    visit(page, url, "jobs/new")
    give(page, "Training file", "inferred.csv", frame.with_columns(p_male=1 - pl.col("p_female")))
    start_blank(page)
    page.get_by_label("Outcome column").select_option("repaid")
    page.get_by_label("Favourable value").select_option("yes")
    page.get_by_role("radio", name="This file holds everyone").check()
    unfold(page, "known only by probability")
    add_line(page, "Add a group", Attribute="sex", Group="female", Column="p_female")
    add_line(page, "Add a group", Group="male")
    button(page, "Start the job").click()
    complains(group(page, "Columns of probabilities"), "Line 2 needs “Column with its probability”")
    page.get_by_label("Column with its probability").last.select_option("p_male")
    page.get_by_label("Reference for sex").select_option("male")
    page.get_by_label("Largest gap").fill("0.15")
    assert fits(page)
    button(page, "Start the job").click()
    job = shown_job(page, sqlite_client)
    assert job["spec"]["group_probabilities"] == {"sex": {"female": "p_female", "male": "p_male"}}
    assert (job["spec"]["reference"], job["verdict"]["status"]) == ({"sex": "male"}, "conditional")


def test_a_search_shows_its_progress_and_any_candidate_can_go_live(page, url, sqlite_client, sqlite_trained):
    visit(page, url, f"jobs/{sqlite_trained['id']}")
    follow(page, "Search for alternatives")
    tick(page, "Kinds of model to try", "logistic")
    page.get_by_label("Limits to try").fill("10%")
    page.get_by_label("Columns to try without").select_option("1")
    button(page, "Start the search").click()
    complains(page.get_by_label("Limits to try"), "Write 10% as a share")
    page.get_by_label("Limits to try").fill("0.1")
    page.get_by_label("Share to select").fill("0.5")
    assert fits(page)
    button(page, "Start the search").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("region", name="Candidates")).to_contain_text("Finished")
    expect(page.locator("#outcome")).to_be_visible()
    assert fits(page)

    search = sqlite_client.get(f"/searches/{page.url.rpartition('/')[2]}").json()
    (without,) = (each for each in search["candidates"] if each["dropped"])
    assert without["name"] in downloaded(page, "Download the report").read_text(encoding="utf-8")
    page.get_by_label("Candidate", exact=True).select_option(str(without["number"]))
    assert (without["verdict"]["status"], without["keeps_limit"]) == ("met", False)  # at 0.1, and not at 0.05
    expect(page.get_by_role("status").locator(".badge")).to_have_text("No pass at 0.05")
    assert fits(page)
    # The same candidate, had it been trained to a stricter limit than the search's, and missed only that.
    without["verdict"] |= {"status": "inconclusive", "limit": 0.025}
    without["keeps_limit"] = True
    page.route(f"{url}/searches/{search['id']}", lambda route: route.fulfill(json=search))
    page.reload()
    page.get_by_label("Candidate", exact=True).select_option(str(without["number"]))
    expect(page.get_by_role("status").locator(".badge")).to_have_text("Keeps 0.05, but not its own 0.025")
    page.unroute_all()
    follow(page, "Use the model")
    expect(page.get_by_role("link", name="a search for alternatives")).to_be_visible()
    page.on("dialog", lambda question: question.accept())
    page.get_by_label("Live name").fill("alternative")
    button(page, "Put live").click()
    expect(page.locator("h1")).to_have_text("Live: alternative")
    assert sqlite_client.get("/aliases/alternative").json()["model_id"] == without["model_id"]
    assert fits(page)

    visit(page, url, "searches")
    expect(page.locator("tbody tr").first).to_contain_text("Finished")
    visit(page, url, f"searches/new/searches/{search['id']}")
    assert sent(page, "Start the search")["search"] == {"learners": ["logistic"], "limits": [0.1], "drop_features": 1}
