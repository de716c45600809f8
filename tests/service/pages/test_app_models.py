"""Using a model in the app."""

import re

import polars as pl
from playwright.sync_api import expect

from tests.service.helpers import applicants, finish, submit, upload, upload_applicants
from tests.service.pages.browsing import answer, as_file, button, complains, downloaded, give, type_row, unfold, visit


def test_a_cell_that_the_model_doubts_is_marked(page, url, sqlite_trained):
    page.goto(f"{url}/#/models/{sqlite_trained['model_id']}")
    type_row(page, applicants().population.drop("sex").row(0, named=True))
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


def test_a_model_scores_a_row_and_a_file_and_plots_its_audits(page, url, sqlite_client):
    model = finish(sqlite_client, submit(sqlite_client, **upload_applicants(sqlite_client), tolerance=0.1))["model_id"]
    rows = applicants().population
    row = rows.drop("sex").row(0, named=True)
    wanted = sqlite_client.post(
        "/predict", json={"model_id": model, "records": rows.to_dicts()[:50], "explain": True}
    ).json()
    page.goto(f"{url}/#/models/{model}")
    type_row(page, row)
    page.get_by_label("income").fill("a lot")
    button(page, "Score the row").click()
    complains(page.get_by_label("income"), "number")
    page.get_by_label("income").fill(str(row["income"]))
    button(page, "Score the row").click()
    expect(page.locator(".result")).to_contain_text(
        f"repaid: {wanted['predictions'][0]}Score{wanted['scores'][0]:.3f}Cut-off: above 0.5"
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
        expect(page.locator("#history .dot")).to_have_count(count)
    may, june = (dot.bounding_box() for dot in page.locator("#history .dot").all())
    assert may["x"] < june["x"]
    assert june["y"] < page.locator("#history .limit").bounding_box()["y"] < may["y"]
    expect(page.locator("#history .dot").last).to_have_class("dot not_met")
    expect(page.locator(".notice", has_text="Latest audit").locator(".badge")).to_have_text("Not met")
    at_training = page.locator("#verdict .badge")
    expect(at_training).to_contain_text("At training")
    expect(at_training).to_have_css("color", "rgb(88, 97, 116)")  # a later verdict takes its colour off
    page.get_by_role("link", name="Latest audit").click()
    unfold(page, "Drift")
    expect(page.get_by_role("row", name="debt_ratio")).to_contain_text("Large")


def test_a_decision_does_not_stand_beside_other_values(page, url, sqlite_trained):
    visit(page, url, f"models/{sqlite_trained['model_id']}")
    type_row(page, applicants().population.drop("sex").row(0, named=True))
    decision = page.locator(".decision")
    for edit in (
        lambda: page.get_by_label("income").press("1"),
        lambda: page.get_by_label("housing").select_option(""),
    ):
        button(page, "Score the row").click()
        expect(decision).to_be_visible()
        edit()
        expect(decision).to_have_count(0)

    held = []
    page.route("**/predict", lambda route: held.append(route))
    with page.expect_request("**/predict"):
        button(page, "Score the row").click()
    page.get_by_label("income").fill("1000")
    held[0].continue_()
    expect(button(page, "Score the row")).to_be_enabled()
    expect(decision).to_have_count(0)


def test_a_named_model_goes_live_and_is_rolled_back(page, url, sqlite_client, sqlite_trained):
    def put_live(job):
        visit(page, url, f"models/{job['model_id']}")
        page.get_by_label("Live name").fill("cards")
        question = answer(page, "Put live")
        expect(page.get_by_role("heading", name="Live: cards")).to_be_visible()
        return question

    def live_model():
        return sqlite_client.get("/aliases/cards").json()["model_id"]

    spec = {"train": upload(sqlite_client, applicants().train), "clusters": 5, **applicants().spec}
    spring, autumn = (finish(sqlite_client, submit(sqlite_client, **spec, name=name)) for name in ("Spring", "Autumn"))
    assert "Its verdict at training is" in put_live(spring)  # nothing is known of the population
    assert "takes the place of “Spring”" in put_live(autumn)
    assert live_model() == autumn["model_id"]

    richer = applicants(seed=1).test.with_columns(pl.col("income") * 2)
    audit = sqlite_client.post("/models/cards/audits", json={"dataset": upload(sqlite_client, richer)}).json()
    visit(page, url, "models")
    row = page.get_by_role("region", name="Live", exact=True).get_by_role("row", name="Autumn")
    expect(row).to_contain_text(re.compile("Live: cards.*favourable: yes.*Drift.*most drift: income"))
    expect(row.locator(f"a[href$='{audit['id']}']")).to_be_visible()
    visit(page, url, "jobs")
    expect(page.get_by_role("row", name="Autumn")).to_contain_text("Live: cards")
    visit(page, url, "audits")
    expect(page.get_by_role("link", name="Autumn on new rows")).to_be_visible()

    visit(page, url, f"models/{spring['model_id']}")
    assert "A rollback of “cards” would return to this model" in answer(page, "Delete", accept=False)
    visit(page, url, "models/live/cards")
    assert "back to “Spring”" in answer(page, "Roll back")
    moves = page.get_by_role("region", name="History").locator("tbody tr")
    expect(moves).to_contain_text(
        [re.compile(each) for each in ("Spring.*Rolled back", "Autumn.*Put live", "Spring.*Put live")]
    )
    assert live_model() == spring["model_id"]
    answer(page, "Take out of use")
    page.wait_for_url("**/#/models")
    assert sqlite_client.get("/aliases/cards").status_code == 404
