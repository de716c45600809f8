"""Who may review and override, and what the report and the model card say of it."""

import subprocess
import sys

from tests.service.api.support import KEY, bearer, new_key, problem
from tests.service.gated import spec_of, stored, unfair_rows, with_knock_out
from tests.service.helpers import finish, form, upload


def test_each_role_does_its_part_and_the_card_tells_who(sqlite_deployment):
    client = sqlite_deployment.serve(api_keys=KEY).client
    roles = {"lead": "admin", "modelling": "developer", "model-risk": "reviewer", "fair-lending": "reviewer"}
    lead, modelling, risk, fair_lending = (new_key(client, name, role) for name, role in roles.items())
    client.headers.update(bearer(KEY))
    job = finish(client, client.post("/jobs", files=form(spec_of("fair"), train=with_knock_out()), headers=lead).json())
    model = f"/models/{job['model_id']}"

    def review(who, decision, comment=""):
        return client.post(f"{model}/reviews", json={"decision": decision, "comment": comment}, headers=who)

    def put(who, **more):
        return client.put("/aliases/cards", json={"model_id": job["model_id"], **more}, headers=who)

    problem(review(lead, "approve"), 403, "own_model")
    problem(review(modelling, "approve"), 403)
    assert review(risk, "reject", "See [this](x) | <b>note</b>").json()["actor"] == "model-risk"
    review(fair_lending, "approve").raise_for_status()
    assert "model-risk" in problem(put(modelling, override="Soon"), 409, "blocked")["detail"]
    check = {"url": "/aliases/cards/check", "params": {"model_id": job["model_id"]}}
    assert [client.get(**check, headers=who).json()["may_override"] for who in (modelling, lead)] == [False, True]
    put(lead, override="The board decided", requires_review=True).raise_for_status()
    problem(put(modelling, requires_review=False), 403, "admin_only")
    client.delete("/aliases/cards", headers=modelling).raise_for_status()
    moves = client.get("/aliases/cards/history").json()["items"]
    assert [(move["actor"], move["requires_review"]) for move in moves] == [("modelling", True), ("lead", True)]

    failing = client.post(f"{model}/audits", json={"dataset": upload(client, unfair_rows())}).json()
    problem(client.delete(f"/audits/{failing['id']}", headers=modelling), 403, "admin_only")
    client.delete(f"/audits/{failing['id']}", headers=lead).raise_for_status()

    def sign_off():
        return client.get(f"/jobs/{job['id']}/model-card.md").text.partition("## Sign-off")[2].partition("\n## ")[0]

    for words in (
        "Trained by lead, on training file train.csv (fingerprint ",
        "Rejected by model-risk on 20",
        r"| model-risk | Rejected | See \[this\](x) \| &lt;b>note&lt;/b> |",
        "| lead | alias cards | The board decided | 'model-risk' rejected it",
    ):
        assert words in sign_off()
    review(risk, "approve").raise_for_status()
    client.delete(model).raise_for_status()
    assert "Approved by model-risk on 20" in sign_off()
    page, report = client.get(f"/jobs/{job['id']}/report.html").text, client.get(f"/jobs/{job['id']}/report").json()
    assert all(words in page for words in ("The board decided", "&lt;b&gt;note"))
    assert (report["actor"], report["review"], len(report["reviews"])) == ("lead", "approve", 3)
    assert [cause["code"] for cause in report["overrides"][0]["causes"]] == ["review_rejected"]


def test_the_commands(api, sqlite_shared):
    def run(*arguments, status=0):
        command = [sys.executable, "-m", "fairshift_service", *arguments, "--url", str(api.base_url)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    unfair = stored(sqlite_shared, "unfair")
    move = ["alias", "by-command", unfair, "--requires-review", "--override", "A test"]
    assert "requires a review" in run(*move, status=1)
    assert run("review", unfair, "--approve", "--comment", "Fine") == run("review", unfair)
    assert "It requires a review." in run(*move)
    assert "--override" in run("alias", "by-command", "--remove", "--override", "No use", status=1)
    assert unfair in run("alias", "by-command", "--remove", "--if-model-id", "another", status=1)
    run("alias", "by-command", "--remove", "--if-model-id", unfair)
    assert run("alias", "by-command").splitlines()[1].endswith(f"{unfair}  Override: A test")
