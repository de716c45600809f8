"""The app in Chromium, against a real server and worker."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect

from fairshift import Model
from fairshift.synthetic import loan_applicants
from tests.service.helpers import applicants, finish, ids, submit, upload, upload_applicants
from tests.service.pages.reports import HOSTILE_SPEC, NAMES, VALUES, behind_a_cut_off, hostile

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def url(sqlite_shared):
    return sqlite_shared.processes[0].url


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def as_file(name, content):
    text = content if isinstance(content, str) else content.write_csv()
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode()}


def give(page, field, name, frame):
    page.get_by_label(f"{field}: upload a file").set_input_files(as_file(name, frame))
    expect(page.get_by_role("group", name=field).get_by_role("status")).to_contain_text(f"{name} · ")


def describe(page, spec, knowledge):
    page.get_by_label("Outcome column").select_option(spec["label"])
    page.get_by_label("Favourable value").select_option(spec["positive_label"])
    page.get_by_role("group", name="Groups").get_by_label(spec["protected"][0]).check()
    page.get_by_role("radio", name=knowledge).check()


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()


def shown_job(page, client):
    page.locator("#verdict").wait_for()
    return client.get(f"/jobs/{page.url.rpartition('/')[2]}").json()


def complains(field, pattern):
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_have_accessible_description(re.compile(pattern))


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_from_files_to_a_report_and_a_comparison(page, url, sqlite_client):
    data = applicants()
    page.goto(url)
    follow(page, "New job")
    give(page, "Training file", "approved.csv", data.train)
    button(page, "Start the job").click()
    complains(page.get_by_label("Outcome column"), "This is needed")
    describe(page, data.spec, "I have a file of everyone")
    give(page, "Population file", "everyone.csv", data.population)
    give(page, "Test file", "test.csv", data.test)
    page.get_by_label("The test rows are an unbiased sample").check()
    page.get_by_label("Largest gap").fill("5")
    button(page, "Start the job").click()
    complains(page.get_by_label("Largest gap"), "less than or equal to 1")
    expect(page.get_by_label("Largest gap")).to_be_focused()
    page.get_by_label("Largest gap").fill("0.1")
    page.get_by_text("More options").click()
    page.get_by_label("Other options").fill('{"monotone": {"income": "increasing"}}')
    button(page, "Start the job").click()

    first = shown_job(page, sqlite_client)
    wanted = {"tolerance": 0.1, "test_is_population": True, "monotone": {"income": "increasing"}, **data.spec}
    tables = {name: first["spec"][name] for name in ("train", "population", "test")}
    by_api = submit(sqlite_client, **wanted, **tables)
    sqlite_client.post(f"/jobs/{by_api['id']}/cancel")
    assert first["spec"] == by_api["spec"]  # so the form's defaults are the service's
    report = sqlite_client.get(f"/jobs/{first['id']}/report").json()
    expect(page.locator("#verdict")).to_contain_text(report["verdict"]["summary"])

    follow(page, "Change and run again")
    page.get_by_label("Largest gap").fill("0.15")
    button(page, "Do without this file").click()
    button(page, "Start the job").click()
    second = shown_job(page, sqlite_client)
    assert second["spec"].pop("test", None) is None
    assert second["spec"] | tables == first["spec"] | {"tolerance": 0.15, "test_is_population": False}

    follow(page, "Compare")
    page.get_by_label("Second job").select_option(first["id"])
    expect(page.get_by_role("region", name="Options that differ").locator("td")).to_have_text(
        ["tolerance", "0.15", "0.1", "test_is_population", "false", "true"]
    )
    expect(page.get_by_role("region", name="Verdicts").get_by_role("link")).to_have_count(2)
    gap = page.get_by_role("row", name="Risk difference Population rows").locator("td").last
    expect(gap).to_contain_text(f"{report['population']['risk_difference']:.3f}")


def with_statuses(frame):
    """Two good values, two bad ones, and loans that are still open."""
    good, third = pl.col("repaid") == "yes", pl.int_range(pl.len()) % 3 == 0
    status = (
        pl.when(pl.col("repaid").is_null()).then(None)
        .when(pl.int_range(pl.len()) % 10 == 0).then(pl.lit("Current"))
        .when(good).then(pl.when(third).then(pl.lit("Settled")).otherwise(pl.lit("Paid")))
        .otherwise(pl.when(third).then(pl.lit("In default")).otherwise(pl.lit("Written off")))
    )  # fmt: skip
    return frame.with_columns(status=status).drop("repaid")


MEANINGS = {"Paid": "Good", "Settled": "Good", "Written off": "Bad", "In default": "Bad", "Current": "Still open"}
LISTS = {
    "positive_label": ["Paid", "Settled"],
    "negative_label": ["Written off", "In default"],
    "pending_label": ["Current"],
}


def say_meanings(page):
    for value, meaning in MEANINGS.items():
        page.get_by_role("combobox", name=f"{value} (").select_option(label=meaning)


def test_a_lender_describes_statuses_and_the_old_policy_without_json(page, url, sqlite_client):
    odds, lottery = page.get_by_label("How much riskier"), page.get_by_label("Column that marks approvals by lot")
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/#/jobs/new")
    give(page, "Training file", "applicants.csv", with_statuses(behind_a_cut_off()))
    page.get_by_label("Outcome column").select_option("status")
    page.get_by_role("group", name="Groups").get_by_label("sex").check()
    page.get_by_role("radio", name="This file holds everyone").check()
    button(page, "Start the job").click()
    complains(page.get_by_role("group", name="What each outcome means"), "Say what “Paid” means")
    say_meanings(page)
    page.get_by_label("Column with the old decision").select_option("approved")
    page.get_by_label("Share to select").fill("0.5")
    odds.fill("0.5")
    button(page, "Start the job").click()
    complains(odds, "greater than or equal to 1")
    odds.fill("2")
    assert fits(page)
    button(page, "Start the job").click()
    first = shown_job(page, sqlite_client)
    assert (LISTS | {"declined_odds": 2, "incumbent": "approved"}).items() <= first["spec"].items()

    follow(page, "Change and run again")
    expect(odds).to_have_value("2")
    lottery.select_option("by_lot")
    expect(odds).to_be_hidden()
    button(page, "Start the job").click()
    second = shown_job(page, sqlite_client)
    assert second["spec"] | {"declined_odds": 2} == first["spec"] | {"random_approval": "by_lot"}
    report = sqlite_client.get(f"/jobs/{second['id']}/report").json()
    assert report["bad_rate"]["basis"] == "random_approvals"
    assert not {"approved", "by_lot"} & set(report["data"]["features"])
    expect(page.locator("#trade")).to_contain_text(report["against_incumbent"]["summary"])
    assert fits(page)

    follow(page, "Compare")
    page.get_by_label("Second job").select_option(first["id"])
    expect(page.get_by_role("region", name="Options that differ").locator("td")).to_have_text(
        ["random_approval", '"by_lot"', "–", "declined_odds", "–", "2"]
    )
    measured, assumed = report["bad_rate"], sqlite_client.get(f"/jobs/{first['id']}/report").json()["bad_rate"]
    expect(page.get_by_role("row", name=re.compile("^Bad rate")).locator("td")).to_have_text(
        [
            "Bad rate",
            "{estimate:.1%} ({low:.1%} to {high:.1%})".format(**measured),
            "{low:.1%} to {high:.1%}{estimate:.1%} as assumed".format(**assumed),
        ]
    )
    expect(page.locator("main")).to_contain_text("different odds for the declined")

    page.goto(f"{url}/#/jobs/new/{second['id']}")
    expect(lottery).to_have_value("by_lot")
    page.get_by_role("radio", name="I have only the sample").check()
    for column in ("approved", "by_lot"):
        expect(page.get_by_role("group", name="Columns to leave out").get_by_label(column)).to_be_checked()


def test_a_model_that_may_lose_much_more_is_green_nowhere_and_can_be_run_again(page, url, sqlite_client):
    data = loan_applicants(4_000, policy="cut_off")
    spec = data.spec | {"unlabelled": "unselected", "selection_rate": 0.5, "tolerance": 0.08}
    risky = finish(sqlite_client, submit(sqlite_client, **spec, train=upload(sqlite_client, data.applicants)))
    sound = finish(sqlite_client, submit(sqlite_client, **upload_applicants(sqlite_client), tolerance=0.1))
    model = sqlite_client.get(f"/models/{risky['model_id']}").json()
    assert (model["verdict"]["status"], "may_be_worse_than_incumbent" in model["warning_codes"]) == ("met", True)
    for view in (f"jobs/{risky['id']}", f"models/{model['id']}"):
        page.goto(f"{url}/#/{view}")
        page.reload()
        expect(page.locator(".verdict h2")).to_contain_text("but the model may make many more bad loans")
        expect(page.locator(".met")).to_have_count(0)
    for view in ("jobs", "models", f"jobs/compare/{sound['id']}/{risky['id']}"):
        page.goto(f"{url}/#/{view}")
        page.reload()
        for place, (words, colour) in enumerate({"Met": "met", "Met, with a warning": "conditional"}.items()):
            expect(page.locator(".badge").nth(place)).to_have_text(words)
            expect(page.locator(".badge").nth(place)).to_have_class(f"badge {colour}")

    # Its stored spec holds declined_odds, which the service refuses beside population_shares.
    shares = [[{"where": {"sex": "female"}, "share": 0.45}, {"where": {"sex": "male"}, "share": 0.55}]]
    page.goto(f"{url}/#/jobs/new/{risky['id']}")
    expect(page.get_by_label("How much riskier")).to_have_attribute("placeholder", "3")
    page.get_by_role("radio", name="I have only the sample").check()
    page.get_by_label("Leave out the rows that have no outcome").check()
    page.get_by_text("More options").click()
    page.get_by_label("Other options").fill(json.dumps({"population_shares": shares}))
    button(page, "Start the job").click()
    assert (risky["spec"]["declined_odds"], shown_job(page, sqlite_client)["spec"].get("declined_odds")) == (3, None)


def test_an_audit_gives_the_figures_of_the_loans_that_have_an_outcome(page, url, sqlite_client, sqlite_trained):
    rows = with_statuses(behind_a_cut_off())
    page.goto(f"{url}/#/audits/new")
    give(page, "File of decisions", "book.csv", rows)
    page.get_by_label("Decision column").select_option("approved")
    page.get_by_label("Favourable decision").select_option("true")
    page.get_by_label("Outcome column").select_option("status")
    say_meanings(page)
    page.get_by_role("checkbox", name="sex").check()
    page.get_by_role("radio", name="Everyone").check()
    button(page, "Run the audit").click()
    ended = rows.filter("approved", pl.col("status") != "Current")["status"]
    bad_rate = ended.is_in(LISTS["negative_label"]).mean()
    expect(page.locator("main")).to_contain_text(f"Bad rate of the loans with an outcome{bad_rate:.1%}")
    expect(page.locator("main")).to_contain_text("These rows are a selection")

    dataset = upload(sqlite_client, behind_a_cut_off())
    audit = sqlite_client.post(f"/models/{sqlite_trained['model_id']}/audits", json={"dataset": dataset}).json()
    page.goto(f"{url}/#/audits/{audit['id']}")
    expect(page.locator("main")).to_contain_text(f"AUC on the loans with an outcome{audit['with_outcomes']['auc']:.3f}")


def test_a_cell_that_the_model_doubts_is_marked(page, url, sqlite_trained):
    page.goto(f"{url}/#/models/{sqlite_trained['model_id']}")
    for name, value in applicants().population.drop("sex").row(0, named=True).items():
        field = page.get_by_label(name, exact=True)
        field.select_option(value) if isinstance(value, str) else field.fill(str(value))
    age, income = page.get_by_label("age", exact=True), page.get_by_label("income")
    age.fill("410")
    income.fill("")
    button(page, "Score the row").click()
    expect(age).to_have_accessible_description("Far outside the training range")
    expect(income).to_have_accessible_description("Never empty in training")
    expect(page.locator(".doubted")).to_have_count(2)
    age.fill("41")
    button(page, "Score the row").click()
    expect(page.locator(".doubted label")).to_have_text(["income"])


def test_how_a_file_was_read_can_be_seen_and_overridden(page, url, sqlite_client):
    page.goto(f"{url}/#/jobs/new")
    field = page.get_by_role("group", name="Training file")
    page.get_by_label("Training file: upload").set_input_files(as_file("empty.csv", ""))
    complains(field, "empty")

    before = set(ids(sqlite_client, "/datasets"))
    give(
        page, "Training file", "export.csv", "Loans in 2026\n\nzip, code;paid;sex\n" + "10115;yes;f\n80331;no;m\n" * 20
    )
    expect(field.locator(".warnings")).to_contain_text(re.compile("skipped", re.IGNORECASE))
    field.get_by_text("How it was read").click()
    field.get_by_label("Type of zip, code").select_option("category")
    button(page, "Start the job").click()
    complains(field, "Read again")

    field.get_by_label("Encoding").fill("klingon")
    button(field, "Read again").click()
    complains(field.get_by_label("Encoding"), "text encoding")
    field.get_by_label("Encoding").fill("")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        button(field, "Read again").click()
    (kept,) = set(ids(sqlite_client, "/datasets")) - before
    assert sqlite_client.get(f"/datasets/{kept}").json()["columns"][0]["type"] == "category"

    page.goto(f"{url}/#/data/{kept}")
    page.once("dialog", lambda question: question.accept())
    button(page, "Delete").click()
    page.wait_for_url("**/#/data")
    assert sqlite_client.get(f"/datasets/{kept}").status_code == 404


def test_a_model_scores_a_row_and_a_file_and_plots_its_audits(page, url, sqlite_client):
    model = finish(sqlite_client, submit(sqlite_client, **upload_applicants(sqlite_client), tolerance=0.1))["model_id"]
    rows = applicants().population
    row = rows.drop("sex").row(0, named=True)
    wanted = sqlite_client.post(
        "/predict", json={"model_id": model, "records": rows.to_dicts()[:50], "explain": True}
    ).json()
    page.goto(f"{url}/#/models/{model}")
    for name, value in row.items():
        field = page.get_by_label(name, exact=True)
        field.select_option(value) if isinstance(value, str) else field.fill(str(value))
    page.get_by_label("income").fill("a lot")
    button(page, "Score the row").click()
    complains(page.get_by_label("income"), "number")
    page.get_by_label("income").fill(str(row["income"]))
    button(page, "Score the row").click()
    expect(page.locator(".result")).to_contain_text(
        f"repaid: {wanted['predictions'][0]} · score {wanted['scores'][0]:.3f}"
    )
    expect(page.locator(".result .name")).to_have_text(
        [each["column"] for each in wanted["reasons"][0]["contributions"]]
    )

    page.get_by_label("File to score").set_input_files(as_file("new.csv", rows.drop("income")))
    button(page, "Score and download").click()
    complains(page.get_by_label("File to score"), "income")
    page.get_by_label("File to score").set_input_files(as_file("new.csv", rows.head(50).with_row_index("id")))
    page.get_by_label("Column to copy").fill("id")
    scored = pl.read_csv(downloaded(page, "Score and download"))
    assert (scored["id"].to_list(), scored["prediction"].to_list()) == (list(range(50)), wanted["predictions"])

    poorer = pl.when(pl.col("sex") == "female").then(pl.col("debt_ratio") + 0.3).otherwise("debt_ratio")
    for count, (name, frame) in enumerate(
        {"may.csv": rows, "june.csv": rows.with_columns(debt_ratio=poorer)}.items(), 1
    ):
        give(page, "New rows", name, frame)
        page.get_by_label("Everyone, or a fair sample").check()
        button(page, "Run the audit").click()
        expect(page.locator(".timeline circle")).to_have_count(count)
    may, june = (dot.bounding_box() for dot in page.locator(".timeline circle").all())
    assert may["x"] < june["x"]
    assert june["y"] < page.locator(".timeline .limit").bounding_box()["y"] < may["y"]
    expect(page.locator(".notice .badge")).to_have_text("Not met")
    page.get_by_role("link", name="Latest audit").click()
    expect(page.get_by_role("row", name="debt_ratio")).to_contain_text("Large")


def test_decisions_from_elsewhere_are_audited_by_keyboard_alone(page, url, sqlite_client):
    decisions = pl.DataFrame(
        {"result": ["accept"] * 500 + ["decline"] * 300, "sex": ["m"] * 350 + ["f"] * 400 + ["m"] * 50}
    )

    def reach(target, *keys):
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("(element) => element === document.activeElement"):
                break
            page.keyboard.press("Tab")
        assert target.evaluate("(element) => element.matches(':focus-visible')")
        for key in keys:
            page.keyboard.press(key)

    page.goto(f"{url}/#/audits")
    reach(page.get_by_role("link", name="Audit decisions"), "Enter")
    expect(page.get_by_role("heading", name="Audit decisions")).to_be_focused()
    with page.expect_file_chooser() as chooser:
        reach(page.get_by_label("File of decisions: upload"), "Space")
    chooser.value.set_files(as_file("scorecard.csv", decisions))
    reach(page.get_by_label("Decision column"), "r")
    reach(page.get_by_label("Favourable decision"), "a")
    reach(page.get_by_role("checkbox", name="sex"), "Space")
    reach(page.get_by_role("radio", name="Everyone"), "Space")
    reach(button(page, "Run the audit"), "Enter")
    expect(page.locator(".verdict")).to_contain_text("Verdict: Not met")
    expect(page.locator(".key-figures")).to_contain_text("0.500")  # 350 of 400 men, and 150 of 400 women


def test_hostile_names_stay_text_and_every_view_fits_a_phone(page, url, sqlite_client):
    def check(*names):
        for name in names:
            expect(page.locator("main")).to_contain_text(name)
        assert page.locator("main img, main script").count() == 0
        assert fits(page)

    page.set_viewport_size(PHONE)
    page.goto(f"{url}/#/jobs/new")
    give(page, "Training file", "<img src=x>.csv", hostile(applicants().applicants))
    page.get_by_text("How it was read").first.click()
    describe(page, HOSTILE_SPEC, "This file holds everyone")
    check(NAMES["sex"], VALUES["female"])
    button(page, "Start the job").click()
    job = shown_job(page, sqlite_client)
    assert job["spec"]["unlabelled"] == "unselected"
    check(NAMES["repaid"], VALUES["female"])
    dataset = upload(sqlite_client, hostile(applicants().test))
    audit = sqlite_client.post(f"/models/{job['model_id']}/audits", json={"dataset": dataset}).json()
    follow(page, "Use the model")
    button(page, "Score the row").click()
    expect(page.locator(".result")).to_contain_text(NAMES["income"])
    check(NAMES["age"], VALUES["yes"])
    other = finish(sqlite_client, submit(sqlite_client, train=dataset, clusters=5, **HOSTILE_SPEC))
    views = {
        "jobs": "Each job trains",
        "models": "Verdict at training",
        f"audits/{audit['id']}": VALUES["female"],
        "data": "<img src=x>.csv",
        f"jobs/compare/{job['id']}/{other['id']}": "differ in their data",
        "jobs/job_unknown": "cannot be shown",
    }
    for view, words in views.items():
        page.goto(f"{url}/#/{view}")
        check(words)


def test_with_keys_on_a_job_is_cancelled_run_again_and_downloaded(page, sqlite_deployment):
    server = sqlite_deployment.serve(workers=0, api_keys="secret", scoring_keys="only-scores")
    page.goto(server.url)
    key = page.get_by_label("API key")
    for wrong, complaint in (("猜", "refused this key"), ("only-scores", "may only score")):
        key.fill(wrong)
        key.press("Enter")
        complains(key, complaint)
    key.fill("secret")
    key.press("Enter")
    follow(page, "Upload a file")
    give(page, "Training file", "approved.csv", applicants().train)
    describe(page, applicants().spec, "I have only the sample")
    button(page, "Start the job").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    button(page, "Cancel the job").click()
    expect(page.get_by_role("heading", name="The job was cancelled")).to_be_visible()

    follow(page, "Change and run again")
    button(page, "Start the job").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("Trying again")
    page.context.set_offline(False)
    sqlite_deployment.worker()
    expect(page.locator("#verdict")).to_contain_text("What it rests on: training rows only")
    assert "What it rests on" in downloaded(page, "Download the report").read_text(encoding="utf-8")
    assert downloaded(page, "Model card").read_text(encoding="utf-8").startswith("# Model card: repaid by sex")
    follow(page, "Use the model")
    assert Model.load(downloaded(page, "Download")).label == "repaid"

    button(page, "Forget key").click()
    expect(key).to_be_visible()
