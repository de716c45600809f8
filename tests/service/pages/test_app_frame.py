"""What holds on every page of the app: keys, dead links, hostile names and phones."""

from playwright.sync_api import expect

from fairshift import Model
from tests.service.helpers import applicants, finish, submit, upload
from tests.service.pages.browsing import (
    PHONE,
    button,
    complains,
    describe,
    downloaded,
    fits,
    follow,
    give,
    shown_job,
    visit,
)
from tests.service.pages.reports import HOSTILE_SPEC, NAMES, VALUES, hostile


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
        "jobs/job_unknown": "is not here",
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


def test_forgetting_the_key_also_locks_what_the_browsers_own_prompt_opened(page, sqlite_deployment):
    server = sqlite_deployment.serve(workers=0, api_keys="secret")
    report = "jobs/job_unknown/report.html"  # 404 with the key, and 401 without

    def status(path):
        return page.evaluate("async (path) => (await fetch(path)).status", f"{server.url}/{path}")

    page.goto(server.url.replace("//", "//anyone:secret@") + "/openapi.json")  # as typing it at the prompt does
    visit(page, server.url, "nowhere")
    assert (status(report), status("jobs"), status("datasets")) == (404, 401, 401)
    follow(page, "Models")
    page.get_by_label("API key").fill("secret")
    page.get_by_label("API key").press("Enter")
    expect(page.get_by_role("heading", name="No models yet")).to_be_visible()
    button(page, "Forget key").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert (status(report), status("jobs")) == (401, 401)
    assert server.client.get("/jobs", auth=("a program", "secret")).status_code == 200
    over_plain_http = {"User-Agent": "Mozilla/5.0 Gecko/20100101 Firefox/140.0"}
    assert server.client.get("/jobs", auth=("", "secret"), headers=over_plain_http).status_code == 401


def test_a_link_to_something_deleted_says_so_and_leads_on(page, url, sqlite_client, sqlite_trained):
    job = finish(sqlite_client, submit(sqlite_client, **sqlite_trained["spec"]))
    sqlite_client.delete(f"/jobs/{job['id']}")
    visit(page, url, f"models/{job['model_id']}")
    expect(page.locator("main")).to_contain_text("Its job has been deleted")
    expect(page.get_by_role("link", name="Read the report")).to_have_count(0)
    visit(page, url, f"jobs/compare/{job['id']}/{sqlite_trained['id']}")
    expect(page.locator("main")).to_contain_text("has been deleted. Choose another")
    sqlite_client.delete(f"/models/{job['model_id']}")
    lists = {
        f"jobs/{job['id']}": "Jobs",
        f"jobs/new/{job['id']}": "Jobs",
        f"models/{job['model_id']}": "Models",
        "models/live/gone": "Models",
        "audits/audit_gone": "Audits",
        "data/ds_gone": "Data",
    }
    for view, title in lists.items():
        visit(page, url, view)
        expect(page.locator("main")).to_contain_text("It was deleted")
        page.get_by_role("link", name="See all").click()
        expect(page.locator("h1")).to_have_text(title)
