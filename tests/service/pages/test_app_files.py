"""Uploading in the app, and correcting how a file was read."""

import re
import zipfile

import polars as pl
from playwright.sync_api import expect

from tests.service.helpers import applicants, ids
from tests.service.pages.browsing import as_file, button, complains, downloaded, give, group, unfold, visit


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


def test_a_corrected_type_stays_when_reading_again_fails(page, url, sqlite_client):
    visit(page, url, "jobs/new")
    give(page, "Training file", "codes.csv", "zip,paid,sex\n" + "10115,yes,f\n80331,no,m\n" * 20)
    field = group(page, "Training file")
    unfold(field, "How it was read")
    field.get_by_label("Type of zip").select_option("category")
    field.get_by_label("Type of paid").select_option("date")
    button(field, "Read again").click()
    complains(field, "paid")
    expect(field.get_by_label("Type of zip")).to_have_value("category")
    field.get_by_label("Type of paid").select_option("automatic")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        button(field, "Read again").click()
    newest = sqlite_client.get("/datasets").json()["items"][0]
    assert (newest["name"], newest["columns"][0]["type"]) == ("codes.csv", "category")


def test_a_refused_file_is_read_once_it_is_mended_on_disk(page, url, sqlite_trained, tmp_path):
    path, rows = tmp_path / "loans.csv", applicants().population.head(30)
    path.write_text("")
    visit(page, url, "jobs/new")
    field = group(page, "Training file")
    page.get_by_label("Training file: upload").set_input_files(path)
    complains(field, "empty")
    rows.write_csv(path)
    unfold(field, "How it was read")
    button(field, "Read again").click()
    expect(field.get_by_role("status")).to_contain_text("30 rows")

    rows.drop("income").write_csv(path)
    visit(page, url, f"models/{sqlite_trained['model_id']}")
    page.get_by_label("File to score").set_input_files(path)
    button(page, "Score and download").click()
    complains(page.get_by_label("File to score"), "income")
    rows.write_csv(path)
    assert len(pl.read_csv(downloaded(page, "Score and download"))) == 30
    path.unlink()
    button(page, "Score and download").click()
    complains(page.get_by_label("File to score"), "cannot be read.*choose it again")


def test_a_zipped_stata_file_is_read_and_another_format_is_refused_by_name(page, url, tmp_path):
    applicants().train.head(40).to_pandas().to_stata(tmp_path / "loans.dta", write_index=False)
    with zipfile.ZipFile(tmp_path / "loans.zip", "w") as archive:
        archive.write(tmp_path / "loans.dta", "loans.dta")
    visit(page, url, "jobs/new")
    field, upload = group(page, "Training file"), page.get_by_label("Training file: upload")
    upload.set_input_files(as_file("loans.arff", "@relation loans\n@attribute age numeric\n@data\n30\n"))
    complains(field, "ARFF")
    upload.set_input_files(tmp_path / "loans.zip")
    expect(field.get_by_role("status")).to_contain_text("40 rows, 13 columns")
